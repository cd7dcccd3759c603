package translate

import (
	"maps"
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/api"
)

// printed is a script as esbuild printed it.
type printed struct {
	prelude    string // stands for the lines of esbuild's output before body
	body       string
	statements []statement       // the script's own, without those of files that it imports
	exports    map[string]string // exported name ► local name
}

// complete makes the script a function that returns its value. It adds text only at the ends of
// lines, so that the source map stays true.
func (p *printed) complete(export string) (string, *api.Failure) {
	last, endsInExpression := p.lastExpression()
	entry := p.exports["default"]
	switch {
	case export != "":
		if entry = p.named(export); entry == "" {
			return "", p.noSuchExport(export)
		}
		if endsInExpression && slices.Contains(last.calls, p.resolve(entry)) {
			entry = ""
		}
	case entry != "":
		if p.calls(p.resolve(entry)) {
			entry = ""
		}
	case !endsInExpression:
		entry = p.loneFunction()
	}

	body := p.body
	if entry != "" {
		body += "return __mcpx.finish(" + entry + ");"
	} else if endsInExpression {
		opening, expression := "return(", strings.TrimPrefix(last.text, asExpression)
		if name := strings.TrimSuffix(expression, ";"); isFunctionLiteral(expression) || name == firstWord(name) && p.defines(name) && !p.calls(name) {
			opening = "return __mcpx.finish(("
		}
		closing := strings.Repeat(")", strings.Count(opening, "("))
		body = body[:last.previousEnd] + opening + body[last.previousEnd:last.end-1] + closing + body[last.end-1:]
	}
	return header + p.prelude + body + footer, nil
}

// lastStatement passes over function declarations, which are hoisted.
func (p *printed) lastStatement() (statement, bool) {
	for _, s := range slices.Backward(p.statements) {
		if s.function() == "" && s.text != ";" {
			return s, true
		}
	}
	return statement{}, false
}

func (p *printed) lastExpression() (statement, bool) {
	last, ok := p.lastStatement()
	return last, ok && last.isExpression()
}

// named finds what --export names. A script with no exports may name any function of its own.
func (p *printed) named(export string) string {
	if len(p.exports) == 0 && p.defines(export) {
		return export
	}
	return p.exports[export]
}

func (p *printed) noSuchExport(export string) *api.Failure {
	failure := failAt(0, "the script does not export %q", export)
	if len(p.exports) == 0 {
		return failure.WithHint("write: export function %s(args) { … }", export)
	}
	return failure.WithHint("it exports %s", strings.Join(slices.Sorted(maps.Keys(p.exports)), ", "))
}

func (p *printed) defines(name string) bool {
	return slices.ContainsFunc(p.statements, func(s statement) bool { return s.defines() == name })
}

// resolve follows `export default main`, which esbuild prints as a second variable.
func (p *printed) resolve(local string) string {
	for _, s := range p.statements {
		if name, value := s.variable(); name == local && value == firstWord(value)+";" {
			return firstWord(value)
		}
	}
	return local
}

// calls reports whether running the script's statements can lead to a call of the named function.
func (p *printed) calls(function string) bool {
	var reached []string
	bodies := map[string][]string{}
	for _, s := range p.statements {
		if name := s.defines(); name != "" {
			bodies[name] = s.calls
		} else {
			reached = append(reached, s.calls...)
		}
	}
	for i := 0; i < len(reached); i++ {
		if reached[i] == function {
			return true
		}
		reached = append(reached, bodies[reached[i]]...)
		delete(bodies, reached[i])
	}
	return false
}

// loneFunction finds the entry point of a script that only declares things: its one function that
// no other calls, or else a main that nothing calls. Beside a declaration that may do the script's
// work, a function of another name is more likely a leftover, and is not run.
func (p *printed) loneFunction() string {
	var functions []string
	called := map[string]bool{}
	onlyFunctions := true
	for _, s := range p.statements {
		name := s.defines()
		for _, callee := range s.calls {
			called[callee] = called[callee] || callee != name
		}
		if name != "" {
			functions = append(functions, name)
		} else if variable, _ := s.variable(); strings.HasPrefix(variable, "import_") || s.text == ";" {
			continue
		} else if slices.Contains([]string{"const", "let", "var", "class"}, firstWord(s.text)) {
			onlyFunctions = false
		} else {
			return ""
		}
	}
	functions = slices.DeleteFunc(functions, func(name string) bool { return called[name] })
	switch {
	case slices.Contains(functions, "main"):
		return "main"
	case onlyFunctions && len(functions) == 1:
		return functions[0]
	}
	return ""
}
