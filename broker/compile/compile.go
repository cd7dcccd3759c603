// Package compile turns scripts into JavaScript without parsing them in the broker. Hostile source can
// overflow a parser's stack, which Go cannot survive, so the work is done by helper processes that hold
// nothing, are kept warm, and whose death fails one run.
package compile

import (
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"path"
	"sync"

	"github.com/go-sourcemap/sourcemap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/compile/translate"
)

// Request is a script to compile. With no Name it is called script.ts.
type Request = translate.Input

// Program is a compiled script. It may be shared between runs.
type Program struct {
	// Code is one expression, (async function(__mcpx){…}), whose call resolves to the script's value.
	Code string
	// Source is the script with no fence around it, for a type checker.
	Source string

	names     translate.Names
	size      int
	sourceMap func() (*sourcemap.Consumer, error)
}

// AsWritten is a script for a runtime that compiles it itself.
func AsWritten(name, source string) *Program {
	return &Program{Code: decode(source), names: translate.Names{name}}
}

// Name is the script's clean relative path.
func (p *Program) Name() string { return p.names[0] }

// Locate gives the author's file and line for a place in Code. Lines and columns count from 1,
// as in a stack trace. ok is false for code that the author did not write.
func (p *Program) Locate(line, column int) (file string, authorLine int, ok bool) {
	if p.sourceMap == nil {
		return p.Name(), line, line > 0
	}
	sourceMap, err := p.sourceMap()
	if err != nil {
		return "", 0, false
	}
	source, _, authorLine, _, _ := sourceMap.Source(line, max(column-1, 0))
	if file, ok = p.names.Of(source); !ok {
		return "", 0, false
	}
	return file, authorLine, true
}

// MissingFiles says that the script imports files that the request did not have. Send it again with
// each of Paths in Files or in Absent. It wraps the failure to report if there are no files to be had.
type MissingFiles struct {
	Paths []string
	*api.Failure
}

func (e *MissingFiles) Unwrap() error { return e.Failure }

// Compiler compiles scripts, for many goroutines at once.
type Compiler struct {
	helpers *pool
	cache   cache
}

// New gives a Compiler whose helpers are the given command, which calls Serve. It starts none yet.
func New(program string, args ...string) *Compiler {
	return &Compiler{helpers: newPool(program, args)}
}

// Close ends the helpers.
func (c *Compiler) Close() { c.helpers.close() }

// Compile compiles a script. Its error is a *MissingFiles, an *api.Failure, or the cause of ctx's end.
func (c *Compiler) Compile(ctx context.Context, principal string, req Request) (*Program, error) {
	req, err := normalise(req)
	if err != nil {
		return nil, err
	}
	question, err := json.Marshal(req)
	if err != nil {
		return nil, err
	}
	key := keyFor(principal, question)
	if program := c.cache.get(key); program != nil {
		return program, nil
	}
	out, err := c.helpers.ask(ctx, principal, question)
	switch {
	case err != nil:
		return nil, err
	case len(out.Missing) > 0:
		return nil, &MissingFiles{Paths: out.Missing, Failure: out.Failure}
	case out.Failure != nil:
		return nil, out.Failure
	}
	program := &Program{
		Code: out.Code, Source: cmp.Or(out.Source, req.Source), names: out.Names, size: len(out.Code) + len(req.Source) + len(out.Map),
		sourceMap: sync.OnceValues(func() (*sourcemap.Consumer, error) { return sourcemap.Parse("", []byte(out.Map)) }),
	}
	c.cache.put(key, program)
	return program, nil
}

func normalise(req Request) (Request, error) {
	req.Name = path.Clean(cmp.Or(req.Name, "script.ts"))
	if !fs.ValidPath(req.Name) {
		req.Name = path.Base(req.Name)
	}
	files := make(map[string]string, len(req.Files))
	for name, content := range req.Files {
		if !fs.ValidPath(name) {
			return req, api.Failf(api.KindUsage, "%q is not a clean relative path", name).WithHint("name a script's files like lib/util.ts")
		}
		files[name] = decode(content)
	}
	req.Source, req.Files = decode(req.Source), files
	return req, nil
}

func decode(saved string) string {
	text, _, _ := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), saved) // it replaces what it cannot read
	return text
}
