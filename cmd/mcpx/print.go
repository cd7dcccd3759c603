package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/mcpx/internal/terminal"
)

// Everything is printed through these, since most of it comes from scripts and servers.
var stdout, stderr = terminal.Guard(os.Stdout, os.Stderr)

// printJSON prints one line, or at a terminal an indented document.
func printJSON(value any) error {
	encoder := api.NewEncoder(stdout)
	if terminal.Is(os.Stdout) {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(value)
}

// printLine prints a value as one line of JSON.
func printLine(value any) error {
	return api.NewEncoder(stdout).Encode(value)
}

// printValue prints a string as it is, and anything else as JSON.
func printValue(value json.RawMessage) error {
	if terminal.Is(os.Stdout) && !bytes.HasPrefix(value, []byte(`"`)) {
		return printJSON(value)
	}
	_, err := io.WriteString(stdout, api.Line(value))
	return err
}

// show prints value as JSON if --json was given, and otherwise calls text.
func show(value any, text func() error) error {
	if global.json {
		return printJSON(value)
	}
	return text()
}

// printTable prints aligned columns. The first row is the heading, and each cell stays on its line.
func printTable(rows [][]string) error {
	_, err := io.WriteString(stdout, alignTable(rows))
	return err
}

func alignTable(rows [][]string) string {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = strings.Join(strings.Fields(cell), " ")
		}
		fmt.Fprintln(table, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	_ = table.Flush() // into memory
	return aligned.String()
}

// say tells the user something on standard error.
func say(format string, args ...any) { fmt.Fprintf(stderr, "mcpx: "+format+"\n", args...) }
