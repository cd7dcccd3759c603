package locate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/api"
)

var scriptExtensions = []string{".ts", ".js", ".mts", ".mjs", ".py"}

// Scripts lists the named scripts, by name. Of two with one name, the nearer is listed.
func Scripts(origin api.Origin) []api.Script {
	var dirs []string
	for _, dir := range append(upward(origin.Dir), Home(origin)) {
		dirs = append(dirs, filepath.Join(dir, ".config/mcpx/scripts"), filepath.Join(dir, ".mcpx/scripts"))
	}
	var scripts []api.Script
	for _, dir := range append(dirs, filepath.Join(SystemDir, "scripts")) {
		files, _ := os.ReadDir(dir) // most do not exist
		for _, extension := range scriptExtensions {
			for _, file := range files {
				name, ok := strings.CutSuffix(file.Name(), extension)
				path := filepath.Join(dir, file.Name())
				if ok && !strings.HasPrefix(file.Name(), ".") && !strings.HasSuffix(name, ".d") && Usable(path) {
					scripts = append(scripts, api.Script{Name: name, Path: path})
				}
			}
		}
	}
	slices.SortStableFunc(scripts, func(a, b api.Script) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(scripts, func(a, b api.Script) bool { return a.Name == b.Name })
}

// FindScript returns the path of the script with that name, given with or without its extension.
func FindScript(origin api.Origin, name string) (string, error) {
	for _, script := range Scripts(origin) {
		if script.Name == name || filepath.Base(script.Path) == name {
			return script.Path, nil
		}
	}
	return "", api.Failf(api.KindUsage, "there is no file or named script %q", name).
		WithHint("named scripts live in .mcpx/scripts or .config/mcpx/scripts; `mcpx scripts` lists them")
}
