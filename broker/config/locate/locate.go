// Package locate says where config files and named scripts are looked for.
package locate

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"mcpx.dev/mcpx/broker/api"
)

// SystemDir holds the host's config.
const SystemDir = "/etc/mcpx"

var projectFiles = []string{".config/mcpx/config.json", ".mcpx.json", ".mcpx/config.json", ".mcp.json"}

// Place is where a config file may be.
type Place struct {
	Path string
	// Project is the directory that the file belongs to. It is empty for the user's and the host's files.
	Project string
}

// Home is the caller's home directory.
func Home(origin api.Origin) string {
	home, _ := origin.Lookup("HOME")
	if !filepath.IsAbs(home) {
		home, _ = os.UserHomeDir()
	}
	return physical(filepath.Join("/", home))
}

// UserFiles are the user's own config files, nearest first.
func UserFiles(home string) []string {
	return []string{filepath.Join(home, projectFiles[0]), filepath.Join(home, projectFiles[1])}
}

// Configs lists every place that is searched, nearest first.
func Configs(origin api.Origin, systemDir string) []Place {
	var places []Place
	personal := UserFiles(Home(origin))
	for _, dir := range upward(origin.Dir) {
		for _, name := range projectFiles {
			if path := filepath.Join(dir, name); !slices.Contains(personal, path) {
				places = append(places, Place{path, dir})
			}
		}
	}
	for _, path := range append(personal, filepath.Join(systemDir, "config.json")) {
		places = append(places, Place{Path: path})
	}
	return places
}

// Named is the place of a file that was named outright, spelled as the search would find it.
func Named(path string) Place {
	project, name := filepath.Dir(path), filepath.Base(path)
	for _, known := range append([]string{".vscode/mcp.json", ".cursor/mcp.json"}, projectFiles...) {
		if dir, ok := strings.CutSuffix(path, "/"+known); ok {
			project, name = filepath.Join("/", dir), known
			break
		}
	}
	project = physical(project)
	return Place{filepath.Join(project, name), project}
}

// upward lists dir and its parents.
func upward(dir string) (dirs []string) {
	if !filepath.IsAbs(dir) {
		return nil
	}
	for dir = physical(dir); dir != "/"; dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return append(dirs, "/")
}

// physical gives a directory one name, however it was reached.
func physical(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		return resolved
	}
	return filepath.Clean(dir)
}

// Usable reports whether the search takes path: a regular file that, like any link to it,
// belongs to this user or to root.
func Usable(path string) bool {
	link, err := os.Lstat(path)
	if err != nil || !Owned(link) {
		return false
	}
	file, err := os.Stat(path)
	return err == nil && file.Mode().IsRegular() && Owned(file)
}

// Owned reports whether a file belongs to this user or to root.
func Owned(file fs.FileInfo) bool {
	owner := file.Sys().(*syscall.Stat_t).Uid
	return owner == 0 || int(owner) == os.Geteuid()
}
