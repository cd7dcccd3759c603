package config

import (
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/policy/stamp"
)

// inputs records the files and variables that a config was made from, to tell cheaply whether it still holds.
type inputs struct {
	origin    api.Origin
	variables map[string]bool
	files     map[string]stamp.Stamp
	// unsettled means that a change could go unseen, so the config is made again next time.
	unsettled bool
}

func newInputs(origin api.Origin) *inputs {
	return &inputs{origin: origin, variables: map[string]bool{}, files: map[string]stamp.Stamp{}}
}

// watch must be called before a path is read.
func (in *inputs) watch(path string) {
	if _, watched := in.files[path]; watched {
		return
	}
	in.files[path] = stamp.Of(path)
	in.unsettled = in.unsettled || !in.files[path].Settled()
}

func (in *inputs) variable(name string) (string, bool) {
	in.variables[name] = true
	return in.origin.Lookup(name)
}

func (in *inputs) sameFiles() bool {
	for path, then := range in.files {
		if stamp.Of(path) != then {
			return false
		}
	}
	return !in.unsettled
}

// seal forgets the variables that were not read.
func (in *inputs) seal() {
	in.origin.Env = slices.DeleteFunc(slices.Clone(in.origin.Env), func(pair string) bool { return !in.reads(pair) })
}

func (in *inputs) reads(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return in.variables[name]
}

func (in *inputs) sameVariables(origin api.Origin) bool {
	expected := in.origin.Env
	for _, pair := range origin.Env {
		if len(expected) > 0 && pair == expected[0] {
			expected = expected[1:]
		} else if in.reads(pair) {
			return false
		}
	}
	return len(expected) == 0
}
