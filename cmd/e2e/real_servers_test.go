//go:build peers

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

// everythingOverHTTP starts the reference server on loopback, and gives its URL.
func everythingOverHTTP(t *testing.T) string {
	address := testbed.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	cmd := exec.Command(testkit.Peer(t, "mcp-server-everything"), "streamableHttp")
	cmd.Env = append(os.Environ(), "PORT="+port)
	testbed.Serve(t, cmd, address)
	return "http://" + address + "/mcp"
}

func TestPeerOneScriptAcrossTheReferenceServers(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	notes := filepath.Dir(b.Write("notes/one.txt", "20"))
	b.Write("notes/two.txt", "22")
	config, _ := json.Marshal(testbed.Object{"mcpServers": testbed.Object{
		"files":      testbed.Object{"command": testkit.Peer(t, "mcp-server-filesystem"), "args": []string{notes}},
		"memory":     testbed.Object{"command": testkit.Peer(t, "mcp-server-memory"), "env": testbed.Object{"MEMORY_FILE_PATH": "${HOME}/memory.jsonl"}},
		"everything": testbed.Object{"type": "stdio", "command": testkit.Peer(t, "mcp-server-everything")},
		"remote":     testbed.Object{"type": "http", "url": everythingOverHTTP(t)},
	}})
	b.Write(".mcp.json", string(config))
	if out := b.Run("exec", "1"); out.Code != 2 || !strings.Contains(out.Stderr, "mcpx trust") {
		t.Fatalf("before the config is trusted: %+v", out)
	}
	b.Must("trust")

	got := b.Value(fmt.Sprintf(`
		const read = async (name: string) => Number((await files.read_text_file({path: %q + "/" + name})).content)
		const [a, b] = await Promise.all(["one.txt", "two.txt"].map(read))
		const sum = await everything.get_sum({a, b})
		await memory.create_entities({entities: [{name: "sum", entityType: "fact", observations: [sum]}]})
		const {entities} = await memory.read_graph()
		const outside = await files.read_text_file({path: "/etc/passwd"}).catch(e => e.kind)
		const large = await remote.echo({message: "x".repeat(50000)})
		return [await remote.echo({message: entities[0].observations[0]}), outside, large.length]`, notes), "--isolate")
	if want := `["Echo: The sum of 20 and 22 is 42.","tool",50006]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
