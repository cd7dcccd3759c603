package locate

import (
	"os"
	"path/filepath"
	"testing"

	"mcpx.dev/mcpx/broker/api"
)

func TestTheNearestScriptWins(t *testing.T) {
	root := physical(t.TempDir())
	for _, name := range []string{"repo/app/.mcpx/scripts/a.py", "repo/.config/mcpx/scripts/a.ts", "repo/.mcpx/scripts/b.js",
		"home/.config/mcpx/scripts/c.ts", "home/.config/mcpx/scripts/types.d.ts", "home/.config/mcpx/scripts/notes.md"} {
		path := filepath.Join(root, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, nil, 0o644) != nil {
			t.Fatal("cannot write", path)
		}
	}
	origin := api.Origin{Dir: root + "/repo/app", Env: []string{"HOME=" + root + "/home"}}
	for name, want := range map[string]string{
		"a": root + "/repo/app/.mcpx/scripts/a.py", "b.js": root + "/repo/.mcpx/scripts/b.js", "c": root + "/home/.config/mcpx/scripts/c.ts",
		"types.d": "", "notes": "",
	} {
		if got, err := FindScript(origin, name); got != want || (err != nil) != (want == "") {
			t.Errorf("%s is %q, %v; want %q", name, got, err, want)
		}
	}
}
