//go:build peers

package web

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"

	"mcpx.dev/mcpx/isolate/testkit"
)

var update = flag.Bool("update", false, "record Node's answers")

func TestPeerNodeGivesTheRecordedAnswers(t *testing.T) {
	var program strings.Builder
	for _, expression := range readLines(t, "testdata/expressions.txt") {
		program.WriteString("console.log(await " + asAnswer(expression) + ");\n")
	}
	node := exec.CommandContext(t.Context(), testkit.Peer(t, "node"), "--input-type=module")
	node.Stdin, node.Stderr, node.Env = strings.NewReader(program.String()), os.Stderr, []string{"TZ=UTC", "LANG=en_US.UTF-8"}
	printed, err := node.Output()
	if err == nil && *update {
		err = os.WriteFile(answersFile, printed, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	answers := strings.Split(string(printed), "\n")
	for i, recorded := range readLines(t, answersFile) {
		if answers[i] != recorded {
			t.Errorf("line %d: node gives %s, not %s", i+1, answers[i], recorded)
		}
	}
}
