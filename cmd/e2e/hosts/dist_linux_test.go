//go:build peers

package hosts

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

// scratch holds what the tests share.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "mcpx-dist"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

var makeDist = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("make", "-C", testkit.Checkout(), "dist", "DIST="+scratch, "PLATFORMS=linux/"+runtime.GOARCH, "NFPM=nfpm", "TRIMPATH=").CombinedOutput()
})

// built gives the file with this ending that make dist builds for this machine.
func built(t *testing.T, ending string) string {
	t.Helper()
	if out, err := makeDist(); err != nil {
		t.Fatalf("make dist: %v\n%s", err, out)
	}
	return only(t, scratch+"/*"+ending)
}

func only(t *testing.T, pattern string) string {
	t.Helper()
	found, _ := filepath.Glob(pattern)
	if len(found) != 1 {
		t.Fatalf("%s matches %q", pattern, found)
	}
	return found[0]
}

// sh runs a script that must succeed, with args as $1 and so on, and gives all that it printed.
func sh(t *testing.T, script string, args ...string) string {
	t.Helper()
	out, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", script, args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, words := range wanted {
		if !strings.Contains(text, words) {
			t.Errorf("no %q in:\n%s", words, text)
		}
	}
}

// runExample runs the README's example with the programs in bin, and the examples in a directory.
func runExample(t *testing.T, b *testbed.Bed, bin, examples string) {
	t.Helper()
	b.Bin, b.Env = bin, append(b.Env, "PATH="+bin+":"+filepath.Dir(testkit.Program(t, "docs/examples/shop")))
	out := b.Must("run", "--config", examples+"/shop/mcp.json", examples+"/shop/overdue.ts")
	if strings.Count(out, " owes $") != 3 || !strings.Contains(out, "fetch was refused") {
		t.Errorf("the example printed:\n%s", out)
	}
}

func TestPeerInstalledFromAnArchive(t *testing.T) {
	t.Parallel()
	b := testbed.NewAs(t, "mcpx-first")
	sh(t, `tar -xzf "$1" -C "$2" --strip-components=1`, built(t, ".tar.gz"), b.Home)
	runExample(t, b, b.Home+"/bin", b.Home+"/share/doc/mcpx/examples")

	contains(t, sh(t, `cd "$1"; sha256sum --check SHA256SUMS`, scratch), ".deb: OK", ".rpm: OK", ".tar.gz: OK")
	contains(t, sh(t, `cd "$1"; gunzip *; mandoc -T lint -W error *; cat mcpx-run.1`, b.Home+"/share/man/man1"), "max-calls")
	contains(t, sh(t, `bash -c 'source "$0"; complete -p mcpx' "$1"`, b.Home+"/share/bash-completion/completions/mcpx"), "__start_mcpx")
}

func TestPeerInstalledFromAClone(t *testing.T) {
	t.Parallel()
	b := testbed.NewAs(t, "mcpx-first")
	sh(t, `git clone --quiet --depth=1 "file://$1" "$2/clone"
		make -C "$2/clone" install PREFIX="$2"
		mv "$2/clone/docs/examples" "$2"
		rm -r "$2/clone"`, testkit.Checkout(), b.Home)
	runExample(t, b, b.Home+"/bin", b.Home+"/examples")
}

func TestPeerPackagesHoldWhatTheRemediesName(t *testing.T) {
	t.Parallel()
	for _, listing := range []string{sh(t, `dpkg --contents "$1"`, built(t, ".deb")), sh(t, `rpm --query --list --dbpath="$2" --package "$1"`, built(t, ".rpm"), t.TempDir())} {
		contains(t, listing+"\n", "/usr/bin/mcpx\n", "/usr/bin/mcpxd\n", "/usr/bin/mcpx-guest\n", "/usr/lib/systemd/system/mcpx.socket\n", "/usr/lib/sysusers.d/mcpx.conf\n",
			"/usr/share/mcpx/seccomp.json\n", "/usr/share/mcpx/apparmor/mcpx-container\n", "/usr/share/man/man1/mcpx-doctor.1.gz\n", "/_mcpx\n")
	}
}

func TestPeerUnitsVerify(t *testing.T) {
	t.Parallel()
	// It only warns of a line that it does not know, so silence is what counts.
	const verify = `dpkg --extract "$1" "$2"; cd "$2/usr/lib/systemd/system"
		for target in sysinit basic sockets shutdown; do printf '[Unit]\nDefaultDependencies=no\n' >$target.target; done
		systemd-analyze verify --man=no --root="$2" mcpx.service mcpx.socket`
	if said := sh(t, verify, built(t, ".deb"), t.TempDir()); said != "" {
		t.Error(said)
	}
}
