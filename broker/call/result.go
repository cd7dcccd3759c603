package call

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Lenient reads JSON as JavaScript does.
var Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

type toolResult struct {
	Content    jsontext.Value `json:"content"`
	Structured jsontext.Value `json:"structuredContent"`
	IsError    bool           `json:"isError"`
}

// text joins the result's text blocks, and says whether it has those and no others.
func (r toolResult) text() (joined string, onlyText bool) {
	var blocks []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	_ = json.Unmarshal(r.Content, &blocks, Lenient) // malformed content has no text
	var texts []string
	for _, block := range blocks {
		if block.Type == "text" {
			texts = append(texts, block.Text)
		}
	}
	return strings.Join(texts, "\n"), len(texts) > 0 && len(texts) == len(blocks)
}

// errorText says whether a tool's result has isError, and if so what it says.
func errorText(raw []byte) (text string, failed bool) {
	// Most results are not worth decoding to find out.
	const key, fine = `"isError"`, `"isError":false`
	if first := bytes.Index(raw, []byte(key)); first < 0 || bytes.HasPrefix(raw[first:], []byte(fine)) && !bytes.Contains(raw[first+1:], []byte(key)) {
		return "", false
	}
	var result toolResult
	if json.Unmarshal(raw, &result, Lenient) != nil || !result.IsError {
		return "", false
	}
	text, _ = result.text()
	return cmp.Or(text, string(result.Structured), "the tool failed and gave no reason"), true
}

// Value gives what a script gets for a tool's result: its structured content; else its text,
// parsed if that is a JSON object or array; else its content blocks.
func Value(raw stdjson.RawMessage) stdjson.RawMessage {
	var result toolResult
	if json.Unmarshal(raw, &result, Lenient) != nil {
		return raw
	}
	if result.Structured != nil && result.Structured.Kind() != 'n' {
		return stdjson.RawMessage(result.Structured)
	}
	text, onlyText := result.text()
	if !onlyText {
		if result.Content.Kind() != '[' {
			return stdjson.RawMessage("[]")
		}
		return stdjson.RawMessage(result.Content)
	}
	if value := jsontext.Value(text); (value.Kind() == '{' || value.Kind() == '[') && Embeddable(value) {
		return stdjson.RawMessage(value)
	}
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced
	return quoted
}

// MaxDepth bounds the nesting of a value that is passed on to a caller, whose parser has a limit too.
const MaxDepth = 1000

// Embeddable reports whether untrusted bytes are one JSON value, and fit inside a reply.
func Embeddable(value []byte) bool {
	if !jsontext.Value(value).IsValid(Lenient) {
		return false
	}
	if len(value) <= 2*MaxDepth {
		return true
	}
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(value), Lenient); decoder.StackDepth() <= MaxDepth; {
		if _, err := decoder.ReadToken(); err != nil {
			return true
		}
	}
	return false
}
