package program

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/upstream"
	"mcpx.dev/mcpx/broker/upstream/adapt"
	"mcpx.dev/mcpx/broker/upstream/process"
	"mcpx.dev/mcpx/isolate/testkit"
	"mcpx.dev/mcpx/limits"
)

// commandLine declares a tool whose parameters are those of the properties that args mentions.
func commandLine(args, given string) ([]string, error) {
	properties := map[string]json.RawMessage{}
	for name, schema := range map[string]string{
		"A": `{"type": "string"}`, "B": `{"type": "string"}`, "N": `{"type": "integer", "default": 10}`,
		"ON": `{"type": "boolean"}`, "LIST": `{"type": "array"}`, "MODE": `{"enum": ["--stat", "--patch"]}`,
		"MODES": `{"type": "array", "items": {"enum": ["-a"]}}`, "UNTYPED": `{"items": {"enum": ["-a"]}}`,
	} {
		if strings.Contains(args, "{"+name+"}") || strings.Contains(args, `"`+name+`"`) {
			properties[name] = json.RawMessage(schema)
		}
	}
	var d declaration
	values := adapt.Arguments{}
	d.Params, _ = json.Marshal(map[string]any{"type": "object", "properties": properties})
	if err := errors.Join(json.Unmarshal([]byte(args), &d.Args), json.Unmarshal([]byte(given), &values)); err != nil {
		return nil, err
	}
	c, err := newCommand(d)
	if err == nil {
		err = c.complete(values)
	}
	if err != nil {
		return nil, err
	}
	return c.commandLine(values)
}

func TestCommandLines(t *testing.T) {
	for _, c := range [][3]string{
		{`["--grep={A}", "-n{N}", "{B}"]`, `{"A": "--help", "B": null}`, `["--grep=--help" "-n10"]`},
		{`["{A}", "{B}"]`, `{"A": "; id {B}", "B": "$(id) x"}`, `["; id {B}" "$(id) x"]`},
		{`["{x: .{A}}", "@{1}"]`, `{"A": "a"}`, `["{x: .a}" "@{1}"]`},
		{`["--", "{LIST}"]`, `{"LIST": ["-a", 1234567890123456789]}`, `["--" "-a" "1234567890123456789"]`},
		{`["--tag={LIST}", "{MODE}"]`, `{"LIST": ["a", "b"], "MODE": "--stat"}`, `["--tag=a" "--tag=b" "--stat"]`},
		{`[{"if": "ON", "args": ["-v"]}, {"if": "A", "args": ["-e", "{A}"]}]`, `{"ON": false, "A": "a"}`, `["-e" "a"]`},
		{`[{"if": "ON", "args": ["-v"]}, {"if": "A", "args": ["-e", "{A}"]}]`, `{"ON": true}`, `["-v"]`},

		{`["{A}"]`, `{"A": "--help"}`, `A starts with "-"`},
		{`["{A}{B}"]`, `{"A": "", "B": "-x"}`, `A or B starts with "-"`},
		{`["{A}-x"]`, `{"A": ""}`, `A starts with "-"`},
		{`["{LIST}"]`, `{"LIST": ["a", "-b"]}`, `LIST starts with "-"`},
		{`[{"if": "ON", "args": ["--"]}, "{A}"]`, `{"A": "-x"}`, `A starts with "-"`},
		{`["-e", "{A}", "--", "{B}"]`, `{"A": "a", "B": "-x"}`, `["-e" "a" "--" "-x"]`},
		{`["-e", "{A}", "--", "{B}"]`, `{"B": "-x"}`, `B starts with "-"`},
		{`["-e", "{LIST}", "--", "{B}"]`, `{"LIST": [], "B": "-x"}`, `B starts with "-"`},
		{`["-e{A}", "{B}"]`, `{"A": "", "B": "b"}`, "would take the next argument"},
		{`["{A}"]`, `{"A": "a\u0000"}`, "holds a NUL"},
		{`["{MODE}"]`, `{"MODE": "--output=x"}`, "enum"},
		{`["{MODES}"]`, `{"MODES": ["-a"]}`, `["-a"]`},
		{`["{UNTYPED}"]`, `{"UNTYPED": "--output=x"}`, `UNTYPED starts with "-"`},
		{`["{N}"]`, `{"N": "1"}`, "integer"},
		{`["--{A}"]`, `{}`, "would name an option"},
		{`[["-e", "{A}"]]`, `{}`, "is neither a string"},
		{`["A"]`, `{}`, `the parameter "A" is not used`},
	} {
		line, err := commandLine(c[0], c[1])
		got := fmt.Sprintf("%q", line)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c[2]) {
			t.Errorf("%s with %s\n got %s\nwant %s", c[0], c[1], got, c[2])
		}
	}
}

func TestValueIsOneWordAndNoOption(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringOf(rapid.RuneFrom([]rune("-=;$ '\"\n{}AB"))).Draw(t, "value")
		given, _ := json.Marshal(map[string]string{"A": value, "B": value})
		line, err := commandLine(`["--x={A}", "{B}"]`, string(given))
		if strings.HasPrefix(value, "-") != (err != nil) || err == nil && !slices.Equal(line, []string{"--x=" + value, value}) {
			t.Fatalf("got %q, %v", line, err)
		}
	})
}

func FuzzTemplate(f *testing.F) {
	f.Add("a{A}{{A}}{B{")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := newCommand(declaration{Stdin: "{A}" + text, Params: []byte(`{"type": "object", "properties": {"A": {}}}`)})
		if err != nil {
			t.Fatal(err)
		}
		if got := c.input(adapt.Arguments{"A": []byte("1")}); got != "1"+strings.ReplaceAll(text, "{A}", "1") {
			t.Fatalf("got %q", got)
		}
	})
}

func TestProcessIsBounded(t *testing.T) {
	server := &config.Server{Program: "/bin/sh", Args: []string{"-c"}, Env: map[string]string{"PATH": "/usr/bin:/bin"}, Confine: true, ProgramTools: []byte(`{
		"cat": {"args": ["cat"], "stdin": "{in}", "params": {"type": "object", "properties": {"in": {}}}},
		"fail": {"args": ["echo partial; echo why >&2; exit 3"]},
		"flood": {"args": ["yes"]},
		"hang": {"args": ["exec >&-; sleep 600"]}}`)}
	conn, err := Dial(process.NewSupervisor(testkit.Program(t, "cmd/mcpx-guest")), server, func(text string) string { return text })
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	call := func(ctx context.Context, name, args string) (string, error) {
		result, err := conn.Call(ctx, upstream.Request{Method: upstream.CallTool, Name: name, Args: []byte(args), MaxResult: limits.MiB})
		return string(result), err
	}

	long := strings.Repeat("x", limits.MiB) // more than a pipe holds, both ways
	if got, err := call(t.Context(), "cat", `{"in": "`+long+`"}`); !strings.Contains(got, `"text":"`+long+`"`) {
		t.Errorf("got %.200s, %v", got, err)
	}
	const failure = `{"content":[{"text":"sh: it exited with status 3; its standard error ends:\nwhy","type":"text"},{"text":"partial\n","type":"text"}],` +
		`"isError":true,"_meta":{"dev.mcpx/program":{"exitCode":3,"stderr":"why"}}}`
	if got, err := call(t.Context(), "fail", `{}`); got != failure {
		t.Errorf("got %s, %v", got, err)
	}
	_, err = call(t.Context(), "flood", `{}`)
	if _, exceeded := errors.AsType[*limits.Exceeded](err); !exceeded {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = call(ctx, "hang", `{}`)
	if failed, ok := errors.AsType[*upstream.Error](err); !ok || failed.Outcome != upstream.Unknown || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
