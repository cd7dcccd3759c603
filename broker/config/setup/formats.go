package setup

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config/jsonc"
)

// parse reads a client's file, which may be TOML, as JSON.
func (s source) parse(data []byte) (*jsonc.Document, error) {
	if filepath.Ext(s.Path) != ".toml" {
		return jsonc.Parse(s.Path, data)
	}
	text, err := jsonc.Text(data)
	tables := map[string]any{}
	if err == nil {
		err = toml.Unmarshal(text, &tables)
	}
	if fault, ok := errors.AsType[toml.ParseError](err); ok { // its own words may quote a secret
		return nil, api.Failf(api.KindUsage, "%s:%d:%d: this is not valid TOML", s.Path, fault.Position.Line, fault.Position.Col)
	} else if err != nil {
		return nil, err
	}
	if data, err = json.Marshal(tables); err != nil {
		return nil, err
	}
	return jsonc.Parse(s.Path, data)
}

// exchange takes some servers out of a client's file and puts others in, leaving the rest as it was.
func (s source) exchange(data []byte, remove []string, add map[string]json.RawMessage) ([]byte, error) {
	doc, err := s.parse(data)
	for _, name := range remove {
		if err == nil {
			doc, err = doc.Remove(s.pathTo(name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(add)) {
		if err == nil {
			doc, err = doc.Set(s.pathTo(name), add[name])
		}
	}
	if err != nil {
		return nil, err
	}
	if filepath.Ext(s.Path) != ".toml" {
		return doc.Bytes(), nil
	}
	// No TOML library keeps comments, so lines are edited, and the result is checked against the edit above.
	text := exchangeTables(data, s.Section[0], remove, add)
	if again, err := s.parse(text); err != nil || !sameJSON(again.Root().JSON(), doc.Root().JSON()) {
		return nil, api.Failf(api.KindUsage, "%s was left alone, because not every server in it is a [%s.NAME] table", s.Path, s.Section[0]).
			WithHint("write them as tables, or put `mcpx serve` in their place yourself")
	}
	return text, nil
}

func exchangeTables(data []byte, section string, remove []string, add map[string]json.RawMessage) []byte {
	text, _ := jsonc.Text(data) // it has been parsed
	var kept bytes.Buffer
	removing := false
	for line := range strings.Lines(string(text)) {
		trimmed := strings.TrimSpace(line)
		if strings.HasPrefix(trimmed, "[") {
			if header, err := toml.Decode(trimmed, new(any)); err == nil {
				key := header.Keys()[0]
				removing = len(key) > 1 && key[0] == section && slices.Contains(remove, key[1])
			}
		}
		if !removing || strings.HasPrefix(trimmed, "#") {
			kept.WriteString(line)
		}
	}
	var added bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(add)) {
		var entry map[string]any
		decoder := json.NewDecoder(bytes.NewReader(add[name]))
		decoder.UseNumber()
		_ = decoder.Decode(&entry) // the caller checks the result
		var table bytes.Buffer
		encoder := toml.NewEncoder(&table)
		encoder.Indent = ""
		_ = encoder.Encode(map[string]any{section: map[string]any{name: entry}})
		added.WriteString("\n" + strings.TrimPrefix(table.String(), "["+section+"]\n"))
	}
	if bytes.Contains(text, []byte("\r\n")) {
		return append(kept.Bytes(), bytes.ReplaceAll(added.Bytes(), []byte("\n"), []byte("\r\n"))...)
	}
	return append(kept.Bytes(), added.Bytes()...)
}
