package terminal

import (
	"encoding/json"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var pieces = rapid.SliceOf(rapid.SampledFrom([]string{":", "#", "[", "vso", " ", "\t", "\n", "\r", "\x1b", "\u009b", "\u202e", "\u00a0", "é", `\`, `"`}))

func TestNoWritesAddUpToACommand(t *testing.T) {
	acts := regexp.MustCompile(`(?m)^[\s\pZ]*::|##\pL*\[|[\x1b\x{9b}\x{202e}]|\r([^\n]|\z)`)
	rapid.Check(t, func(t *rapid.T) {
		var log strings.Builder
		out := Safe(&log)
		for _, write := range rapid.SliceOf(pieces).Draw(t, "writes") {
			_, _ = io.WriteString(out, strings.Join(write, ""))
		}
		if acts.MatchString(log.String()) {
			t.Fatalf("wrote %q", log.String())
		}
	})
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(pieces.Draw(t, "text"), "")
		var log strings.Builder
		var read [][]string
		if err := json.NewEncoder(Safe(&log)).Encode([][]string{{text}}); err != nil || json.Unmarshal([]byte(log.String()), &read) != nil || read[0][0] != text {
			t.Fatalf("wrote %q: %v", log.String(), err)
		}
	})
}

func TestTwoStreamsInOneLogDoNotAddUpToACommand(t *testing.T) {
	t.Setenv("CI", "true")
	log, pipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	stdout, stderr := Guard(pipe, pipe)
	_, _ = io.WriteString(stdout, "a")
	_, _ = io.WriteString(stderr, "\n")
	_, _ = io.WriteString(stdout, "::error::b")
	pipe.Close()
	if got, _ := io.ReadAll(log); string(got) != "a\n:\\u003aerror::b" {
		t.Errorf("wrote %q", got)
	}
}
