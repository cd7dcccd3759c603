package images

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpx.dev/mcpx/isolate"
)

// addStandardLibrary shows Python its own modules and the libraries that they link, but no package that the host has installed.
func addStandardLibrary(root *isolate.Root, program string, libraries *libraries) error {
	source, err := standardLibrary(program)
	if err != nil {
		return err
	}
	target := prefix + "/lib/" + filepath.Base(source)
	root.Mounts = append(root.Mounts, isolate.Mount{Source: source, Target: target})
	for _, installed := range []string{"/site-packages", "/dist-packages"} {
		if info, err := os.Lstat(source + installed); err == nil && info.IsDir() {
			root.Mounts = append(root.Mounts, isolate.Mount{Target: target + installed})
		}
	}
	for _, path := range glob(source, "lib-dynload/*.so") {
		// Tk brings in a window system that a container does not have.
		if module, ok := libraries.sharedObject(path); ok && !strings.HasPrefix(filepath.Base(path), "_tkinter") {
			_ = libraries.addNeeds(module, nil) // a module that cannot be imported on the host cannot be here
		}
	}
	const zones = "/usr/share/zoneinfo"
	showIfPresent(root, zones)
	root.Env = append(root.Env, "PYTHONHOME="+prefix, "PYTHONPLATLIBDIR=lib", "PYTHONTZPATH="+zones)
	return nil
}

// standardLibrary looks where Python itself would. The directory has to be one by name and by
// content, so that a link cannot pass off some other directory as it.
func standardLibrary(program string) (string, error) {
	name := filepath.Base(program)
	if len(numbers(name)) != 2 {
		name = "python3.*"
	}
	for _, landmark := range newestFirst(filepath.Dir(filepath.Dir(program)), "lib*/"+name+"/encodings/__init__.py") {
		dir, err := filepath.EvalSymlinks(filepath.Dir(filepath.Dir(landmark)))
		if err != nil || !strings.HasPrefix(filepath.Base(dir), "python3.") {
			continue
		}
		if slices.Compare(numbers(filepath.Base(dir)), []int{3, 9}) < 0 {
			return "", errors.New("scripts need Python 3.9 or later")
		}
		return dir, nil
	}
	return "", errors.New("it has no Python 3 standard library beside it")
}
