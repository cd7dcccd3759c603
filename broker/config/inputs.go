package config

import (
	"slices"
	"strings"
	"syscall"
	"time"

	"mcpx.dev/mcpx/broker/api"
)

// inputs records the files and variables that a config was made from, to tell cheaply whether it still holds.
type inputs struct {
	origin    api.Origin
	variables map[string]bool
	files     map[string]stamp
	// unsettled means that a change could go unseen, so the config is made again next time.
	unsettled bool
}

// stamp changes whenever a file does. It is zero for a missing one.
type stamp struct {
	inode         uint64
	size, changed int64
}

func newInputs(origin api.Origin) *inputs {
	return &inputs{origin: origin, variables: map[string]bool{}, files: map[string]stamp{}}
}

func stampOf(path string) stamp {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil {
		return stamp{}
	}
	return stamp{stat.Ino, stat.Size, changeTime(&stat)}
}

// watch must be called before a path is read.
func (in *inputs) watch(path string) {
	if _, watched := in.files[path]; watched {
		return
	}
	now := stampOf(path)
	in.files[path] = now
	// A second edit within one tick of the file system's clock would leave the same stamp.
	tick := 20 * time.Millisecond
	if now.changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	if time.Since(time.Unix(0, now.changed)).Abs() < tick {
		in.unsettled = true
	}
}

func (in *inputs) variable(name string) (string, bool) {
	in.variables[name] = true
	return in.origin.Lookup(name)
}

func (in *inputs) sameFiles() bool {
	for path, then := range in.files {
		if stampOf(path) != then {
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
