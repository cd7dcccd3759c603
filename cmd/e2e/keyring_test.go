//go:build peers

package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

// keyringSession starts a bus of the test's own with GNOME's keyring on it, and returns the variable that names it.
func keyringSession(b *testbed.Bed) string {
	start := func(cmd *exec.Cmd) {
		if err := cmd.Start(); err != nil {
			b.T.Fatal(err)
		}
		b.T.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	}
	bus := exec.Command(testkit.Peer(b.T, "dbus-daemon"), "--nofork", "--print-address", "--config-file", b.Write("bus.xml", `<busconfig>
		<type>session</type><listen>unix:path=`+b.Home+`/bus</listen>
		<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`))
	printed, _ := bus.StdoutPipe()
	start(bus)
	address, err := bufio.NewReader(printed).ReadString('\n')
	if err != nil {
		b.T.Fatal(err)
	}
	variable := "DBUS_SESSION_BUS_ADDRESS=" + strings.TrimSpace(address)
	keyring := exec.Command(testkit.Peer(b.T, "gnome-keyring-daemon"), "--foreground", "--unlock", "--components=secrets")
	keyring.Env, keyring.Stdin = []string{variable, "HOME=" + b.Home}, strings.NewReader("login password")
	start(keyring)
	return variable
}

func TestPeerSecretsLiveInTheKeyring(t *testing.T) {
	t.Parallel()
	b := testbed.New(t).Servers(testbed.Object{"t": credentialsServer(t, testbed.Object{"TOKEN": "${secret:token}"})})
	headless := b.Env
	desktop := append(slices.Clone(headless), keyringSession(b))
	b.Env = desktop
	testbed.Eventually(t, "the keyring takes the secret", func() bool {
		credentialsSet(b, "token", "kept-in-the-keyring")
		return strings.Contains(b.Must("secret", "list", "--json"), `"place":"keyring"`)
	})
	if file, err := os.ReadFile(filepath.Join(b.State, "secrets.json")); err != nil || strings.Contains(string(file), "kept-in") {
		t.Errorf("the file holds %s, %v", file, err)
	}

	b.Must("stop")
	b.Env = headless
	if out := b.Run("call", "t.count", "{}"); out.Code == 0 || !strings.Contains(out.Stderr, "the secret token is in the OS keyring") {
		t.Errorf("without the keyring: %+v", out)
	}
	credentialsSet(b, "other", "kept-in-the-file")

	b.Must("stop")
	b.Env = desktop
	if got := b.Value(`t.say({text: "kept-in-the-keyring"})`); got != `"[redacted:token]"` {
		t.Errorf("with the keyring back: %s", got)
	}
}
