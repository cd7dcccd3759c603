package translate

import (
	"strconv"
	"strings"

	esbuild "github.com/evanw/esbuild/pkg/api"

	"mcpx.dev/mcpx/broker/api"
)

// An error quotes this many bytes on either side of its place.
const excerptRadius = 40

// explain turns the first of esbuild's errors into a failure.
func (g *graph) explain(errors []esbuild.Message) *api.Failure {
	message := errors[0]
	text := clip(message.Text, 0, 8*excerptRadius)
	for index, name := range g.names {
		text = strings.ReplaceAll(text, strconv.Quote(sourceID(index)), strconv.Quote(name))
	}
	if first := firstWord(text); len(first) > 1 && first[1:] == strings.ToLower(first[1:]) {
		text = strings.ToLower(first) + text[len(first):]
	}
	failure := failAt(0, "%s", text)
	failure.File = g.in.Name
	if index, ok := g.names.index(message.Location); ok {
		failure.File, failure.Line = g.names[index], message.Location.Line
		failure.Hint = hintFor(message)
	}
	return failure
}

func hintFor(message esbuild.Message) string {
	location := message.Location
	switch {
	case message.PluginName != "" && len(message.Notes) > 0:
		return message.Notes[0].Text
	case strings.Contains(message.Text, "end of file") || strings.Contains(message.Text, "Unterminated"):
		return "look for a bracket, quote or comment that is never closed"
	case strings.HasPrefix(message.Text, `"await" can only be used`):
		return "put async before the function that holds this await"
	case strings.HasPrefix(message.Text, "Could not resolve"):
		return "name each imported file with a plain string"
	}
	line, column := location.LineText, location.Column
	if rest, ok := strings.CutPrefix(line, moduleMark); ok {
		line, column = rest, column-len(moduleMark)
	}
	return "look near: " + strings.TrimSpace(clip(line, column-excerptRadius, column+excerptRadius))
}

func clip(text string, from, to int) string {
	from, to = min(max(from, 0), len(text)), min(max(to, 0), len(text))
	return strings.ToValidUTF8(text[from:to], "")
}
