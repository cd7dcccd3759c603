package images

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpx.dev/mcpx/isolate"
)

// libraries finds what the dynamic linker would load for a program, without running either as ldd does.
// Only shared objects are ever taken, so a program cannot name some other file to have it shown.
type libraries struct {
	machine elf.Machine
	system  []string // directories
	taken   map[string]bool
	mounts  []isolate.Mount
}

// object is what an ELF file says about linking.
type object struct {
	elf.FileHeader
	path, interpreter string
	needed, search    []string
}

var errNotELF = errors.New("it is a script or a wrapper, or not a Linux program")

// Libraries gives what a host program needs beside itself: nothing, if it is static.
func Libraries(program string) ([]isolate.Mount, error) {
	l, err := link(program)
	if err != nil {
		return nil, err
	}
	return l.mounts, nil
}

func link(program string) (*libraries, error) {
	main, err := readObject(program)
	if err != nil {
		return nil, err
	}
	l := &libraries{machine: main.Machine, taken: map[string]bool{}}
	if main.interpreter == "" {
		return l, nil
	}
	name := filepath.Base(main.interpreter)
	interpreter, ok := l.sharedObject(main.interpreter)
	if !ok || !strings.HasPrefix(name, "ld") {
		return nil, fmt.Errorf("its dynamic linker %q is missing", main.interpreter)
	}
	l.taken[name] = true
	l.mounts = append(l.mounts, isolate.Mount{Source: interpreter.path, Target: filepath.Clean(main.interpreter)})
	for _, file := range append(glob("/etc/ld.so.conf.d", "*.conf"), "/etc/ld.so.conf") {
		l.system = append(l.system, words(file)...)
	}
	l.system = append(l.system, filepath.Dir(interpreter.path), "/lib64", "/usr/lib64", "/lib", "/usr/lib")
	if err := l.addNeeds(main, nil); err != nil {
		return nil, err
	}
	_ = l.add("libgcc_s.so.1", main.search) // glibc loads it, if it can, to end a thread
	return l, nil
}

func (l *libraries) addNeeds(o *object, inherited []string) error {
	for _, name := range o.needed {
		if err := l.add(filepath.Base(name), slices.Concat(o.search, inherited)); err != nil {
			return err
		}
	}
	return nil
}

func (l *libraries) add(name string, search []string) error {
	if l.taken[name] {
		return nil
	}
	for _, dir := range slices.Concat(search, l.system) {
		if library, ok := l.sharedObject(filepath.Join(dir, name)); ok {
			l.taken[name] = true
			l.mounts = append(l.mounts, isolate.Mount{Source: library.path, Target: prefix + "/lib/" + name})
			return l.addNeeds(library, search)
		}
	}
	return fmt.Errorf("it needs the library %q, which was not found", name)
}

func (l *libraries) sharedObject(path string) (*object, bool) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || !filepath.IsAbs(path) {
		return nil, false
	}
	o, err := readObject(path)
	return o, err == nil && o.Type == elf.ET_DYN && o.Machine == l.machine
}

func readObject(path string) (*object, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, errNotELF
	}
	file, err := elf.Open(path)
	if errors.Is(err, os.ErrPermission) {
		return nil, err
	} else if err != nil {
		return nil, errNotELF
	}
	defer file.Close()
	o := &object{FileHeader: file.FileHeader, path: path}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(io.LimitReader(segment.Open(), 4096))
			if err != nil {
				return nil, err
			}
			o.interpreter, _, _ = strings.Cut(string(name), "\x00")
		}
	}
	origin := strings.NewReplacer("$ORIGIN", filepath.Dir(path), "${ORIGIN}", filepath.Dir(path))
	for _, tag := range []elf.DynTag{elf.DT_RPATH, elf.DT_RUNPATH} {
		lists, err := file.DynString(tag)
		if err != nil {
			return nil, err
		}
		o.search = append(o.search, filepath.SplitList(origin.Replace(strings.Join(lists, ":")))...)
	}
	if o.needed, err = file.ImportedLibraries(); err != nil {
		return nil, err
	}
	for _, name := range o.needed {
		if strings.Contains(name, "/") { // as in the Pythons that uv installs
			o.search = append(o.search, filepath.Dir(origin.Replace(name)))
		}
	}
	return o, nil
}
