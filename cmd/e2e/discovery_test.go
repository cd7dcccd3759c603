package e2e

import (
	"strings"
	"testing"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

func TestResultShapesAreLearned(t *testing.T) {
	t.Parallel()
	b := testbed.WithFixture(t)
	b.Value(`t.say({text: JSON.stringify({id: 31337, byUser: {"ann@example.com": ["secret"]}})})`)
	var types string
	testbed.Eventually(t, "the shape is known", func() bool {
		types = b.Must("types", "t.say")
		return strings.Contains(types, "observed")
	})
	if want := "Promise</* observed */ {id: number, byUser: {[key: string]: string[]}}>"; !strings.Contains(types, want) {
		t.Errorf("got %s", types)
	}
}
