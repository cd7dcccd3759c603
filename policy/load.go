package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mcpx.dev/mcpx/policy/lock"
)

// AdminDir is where the admin's files are.
const AdminDir = "/etc/mcpx"

// maxRunFiles bounds the policies that one request may bring.
const maxRunFiles = 16

// Loader makes policies, and remembers them while their sources stay the same. It is safe for
// parallel use.
type Loader struct {
	AdminDir string // empty: no admin layer
	// System is set for the system broker. It reads only AdminDir, keeps callers' vars from the
	// admin's rules, and makes the default of a limit its ceiling unless the admin sets one.
	System bool

	disk     memo[string, *stored]
	files    memo[partKey, *file]
	locks    memo[digest, lock.Pins]
	policies memo[digest, *Policy]
}

// Request says which layers govern a command.
type Request struct {
	UserDir string // the user's ~/.config/mcpx; may be empty
	Dir     string // the working directory, from which project files and locks are found upward; may be empty

	Files  []File   // --policy and MCPX_POLICY: a layer each
	Allow  []string // --allow: one layer
	Script string   // the script's source, for its mcpx:allow lines
	Vars   map[string]string
}

// File is a policy that arrives as bytes.
type File struct {
	Name string `json:"name"`
	Text []byte `json:"text"`
	Lock bool   `json:"lock,omitempty"` // it is a lock file
}

type digest = [sha256.Size]byte

// A part is a source that has not been parsed yet.
type part struct {
	partKey
	text []byte
}

type partKey struct {
	form  form
	level Level
	name  string
	sum   digest
}

type form int

const (
	yamlForm form = iota
	listForm
	lockForm
)

func formOf(isLock bool) form {
	if isLock {
		return lockForm
	}
	return yamlForm
}

func newPart(form form, level Level, name string, text []byte) part {
	return part{partKey{form, level, name, sha256.Sum256(text)}, text}
}

// Load gives the policy in force. A fault in any file is an *Error, and nothing may run.
func (l *Loader) Load(request Request) (*Policy, error) {
	if len(request.Files) > maxRunFiles {
		return nil, &Error{File: "--policy", Message: fmt.Sprintf("a run takes at most %d policy files", maxRunFiles)}
	}
	parts, err := l.find(request)
	if err != nil {
		return nil, err
	}
	for _, f := range request.Files {
		parts = append(parts, newPart(formOf(f.Lock), PerRun, f.Name, f.Text))
	}
	if len(request.Allow) > 0 {
		parts = append(parts, newPart(listForm, PerRun, "--allow", []byte(strings.Join(request.Allow, "\n")+"\n")))
	}
	if patterns, ok := declared(request.Script); ok {
		parts = append(parts, newPart(listForm, PerRun, ScriptSource, []byte(patterns)))
	}
	return l.build(parts, request.Vars)
}

// Alone makes a policy of some files and nothing else, to check or test them before they are
// installed. They form one layer, with an admin's rights.
func Alone(files []File, vars map[string]string) (*Policy, error) {
	var parts []part
	for _, f := range files {
		parts = append(parts, newPart(yamlForm, Admin, f.Name, f.Text))
	}
	return new(Loader).build(parts, vars)
}

func (l *Loader) build(parts []part, vars map[string]string) (*Policy, error) {
	identity := make([]byte, 0, 1024)
	weight := 0
	for _, p := range parts {
		identity = fmt.Appendf(identity, "%d %d %q %x\n", p.form, p.level, p.name, p.sum)
		weight += len(p.text)
	}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		identity = fmt.Appendf(identity, "%q=%q\n", name, vars[name])
	}
	sum := sha256.Sum256(identity)
	if p, ok := l.policies.get(sum); ok {
		return p, nil
	}
	var files []*file
	var locks []Source
	var pins []lock.Pins
	for _, p := range parts {
		if p.form == lockForm {
			pinned, err := l.parseLock(p)
			if err != nil {
				return nil, err
			}
			locks, pins = append(locks, Source{Level: p.level, Name: p.name}), append(pins, pinned)
			continue
		}
		f, err := l.parse(p)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	p, err := assemble(files, vars, l.System)
	if err != nil {
		return nil, err
	}
	p.Hash, p.Locks, p.pins = hex.EncodeToString(sum[:]), locks, pins
	const gatesWeight = 64 << 10 // what a policy's own memo is likely to grow to
	l.policies.put(sum, p, weight+len(identity)+gatesWeight)
	return p, nil
}

func (l *Loader) parse(p part) (*file, error) {
	if f, ok := l.files.get(p.partKey); ok {
		return f, nil
	}
	parse := parseFile
	if p.form == listForm {
		parse = allowList
	}
	f, err := parse(Source{Level: p.level, Name: p.name, Text: p.text})
	if err == nil {
		const compiledGrowth = 16
		l.files.put(p.partKey, f, compiledGrowth*len(p.text))
	}
	return f, err
}

func (l *Loader) parseLock(p part) (lock.Pins, error) {
	if pins, ok := l.locks.get(p.sum); ok {
		return pins, nil
	}
	pins, err := lock.Parse(p.text)
	if err != nil {
		return nil, &Error{File: p.name, Message: err.Error(), hint: "restore it, or remove it and run `mcpx lock`"}
	}
	l.locks.put(p.sum, pins, len(p.text))
	return pins, nil
}
