package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

// A container has no time zone files, no /dev and few system calls, and the answers must not change.
func TestWebGlobalsInAContainer(t *testing.T) {
	read := func(name string) []string {
		text, err := os.ReadFile(filepath.Join(testkit.Checkout(), "isolate/guest/web/testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		return strings.Split(strings.TrimSpace(string(text)), "\n")
	}
	script := "const answers = [];\n"
	for _, expression := range read("expressions.txt") {
		script += "answers.push(await (async () => " + expression + `)().then(JSON.stringify, (error) => "throws " + error.name));` + "\n"
	}
	b := testbed.New(t)
	got := testbed.Decode[[]string](t, b.Value(script+"answers"))
	for i, want := range read("answers.txt") {
		if got[i] != want {
			t.Errorf("line %d gave %s, want %s", i+1, got[i], want)
		}
	}

	if result := b.Exec("AbortSignal.timeout(3_600_000).aborted"); !result.OK {
		t.Errorf("the run waited for a signal's timer: %+v", result.Failure)
	}
	if result := b.Exec("new Blob([])"); result.OK || !strings.Contains(result.Failure.Hint, "--runtime node") {
		t.Errorf("got %+v", result.Failure)
	}
}
