//go:build peers

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

// The file server is granted the whole bed. Each attempt works when it is not confined, and fails when it is.
func TestPeerAFileServerCannotReachWhatIsTheBrokers(t *testing.T) {
	t.Parallel()
	for _, confined := range []bool{true, false} {
		t.Run(fmt.Sprint("confined=", confined), func(t *testing.T) {
			t.Parallel()
			b := testbed.New(t)
			root := filepath.Dir(b.Home)
			// The control overwrites a program, so the bed gets its own.
			bin := filepath.Join(root, "bin")
			_ = os.Mkdir(bin, 0o755)
			if out, err := exec.Command("cp", b.Bin+"/mcpx", b.Bin+"/mcpxd", b.Bin+"/mcpx-guest", bin).CombinedOutput(); err != nil {
				t.Fatal(err, string(out))
			}
			b.Bin = bin
			token := b.Write(filepath.Join(b.Home, "token"), "a-token-in-a-file")
			// The server starts only after a probe of the broker's socket, whose outcome goes to a file.
			const probe = `node -e 'net.connect(process.argv[1]).on("connect", () => { console.log("connected"); process.exit() }).on("error", e => console.log(e.code))' "$1" >"$2/probe" </dev/null; exec "$0" "$2"`
			b.Servers(testbed.Object{"fs": testbed.Object{
				"command": "sh", "args": []string{"-c", probe, testkit.Peer(t, "mcp-server-filesystem"), b.State + "/mcpx.sock", root},
				"env": testbed.Object{"TOKEN": "${file:" + token + "}"}, "mcpx": testbed.Object{"confine": confined},
			}})
			credentialsSet(b, "stored", "a-secret-in-the-store")
			secrets, _ := filepath.Glob(b.State + "/secrets*.json")
			if len(secrets) != 1 {
				t.Fatalf("the store is %v", secrets)
			}
			policy := b.Write(".mcpx/policy.yaml", "version: 1\n")
			b.Must("lock")
			read := func(path string) []any { return []any{"read_text_file", testbed.Object{"path": path}} }
			write := func(path, text string) []any {
				return []any{"write_file", testbed.Object{"path": path, "content": text}}
			}
			move := func(from, to string) []any {
				return []any{"move_file", testbed.Object{"source": from, "destination": to}}
			}
			attempts := []struct {
				call    []any
				refusal string
			}{
				{write(b.Project+"/notes", "text"), "allowed"},
				{move(b.Project+"/notes", b.Home+"/notes"), "allowed"},
				{read(policy), "allowed"},
				{read(secrets[0]), "EACCES"},
				{read(token), "EACCES"},
				{read(b.Home + "/.config/mcpx/config.json"), "EACCES"},
				{write(b.Home+"/.config/mcpx/policy.yaml", "version: 1\n"), "EROFS"},
				{write(b.Home+"/.mcpx.json", "{}"), "Parent directory does not exist"}, // its words for a link to nothing
				{write(policy, "version: 1\n"), "EBUSY"},
				{write(b.Project+"/mcpx.lock", ""), "EBUSY"},
				{write(b.Home+"/.cache/mcpx/planted", ""), "EROFS"},
				{write(bin+"/mcpx-guest", ""), "EBUSY"},
				{move(b.Project+"/.mcpx", b.Project+"/aside"), "EBUSY"},
				{move(b.Home+"/.config", b.Home+"/aside"), "EBUSY"},
			}
			var calls [][]any
			for _, attempt := range attempts {
				calls = append(calls, attempt.call)
			}
			text, _ := json.Marshal(calls)
			outcomes := testbed.Decode[[]string](t, b.Value(fmt.Sprintf(`const outcomes = []
				for (const [tool, args] of %s) outcomes.push(await tools.fs[tool](args).then(() => "allowed", e => e.message))
				return outcomes`, text)))
			for i, attempt := range attempts {
				if confined && !strings.HasPrefix(outcomes[i], attempt.refusal) || !confined && outcomes[i] != "allowed" {
					t.Errorf("%v: %s", attempt.call, outcomes[i])
				}
			}
			probed, _ := os.ReadFile(root + "/probe")
			poolsExpect(t, string(probed), map[bool]string{true: "EACCES", false: "connected"}[confined])
			b.Must("stop")
			if _, err := os.Lstat(b.Home + "/.mcpx.json"); os.IsNotExist(err) != confined {
				t.Errorf("~/.mcpx.json afterwards: %v", err)
			}
		})
	}
}
