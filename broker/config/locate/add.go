package locate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"mcpx.dev/mcpx/broker/api"
)

// AddScript writes a new named script and gives its path: among the user's, or else with the
// nearest project that has scripts or a config, or else here. It replaces and hides no other.
func AddScript(origin api.Origin, user bool, name, extension, source string) (string, error) {
	odd := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' }
	if name == "" || name[0] == '-' || strings.ContainsFunc(name, odd) {
		return "", fmt.Errorf("%q is not a script's name; use letters, digits, dashes and underscores", name)
	}
	if path, err := FindScript(origin, name); err == nil {
		return "", api.Failf(api.KindUsage, "there is already a script named %s", name).WithHint("choose another name, or remove %s", path)
	}
	dir := filepath.Join(Home(origin), ".config/mcpx/scripts")
	if !user {
		dir = projectScripts(origin)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	path := filepath.Join(dir, name+extension)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(source)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(path))
	}
	return path, nil
}

func projectScripts(origin api.Origin) string {
	for _, place := range Configs(origin, SystemDir) {
		if place.Project == "" || place.Project == Home(origin) {
			break
		}
		for _, name := range []string{".config/mcpx/scripts", ".mcpx/scripts"} {
			if info, err := os.Stat(filepath.Join(place.Project, name)); err == nil && Owned(info) {
				return filepath.Join(place.Project, name)
			}
		}
		if Usable(place.Path) {
			return filepath.Join(place.Project, ".mcpx/scripts")
		}
	}
	return filepath.Join(origin.Dir, ".mcpx/scripts")
}
