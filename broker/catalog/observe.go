package catalog

import (
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpx.dev/mcpx/broker/catalog/schema"
)

// Observe learns from an MCP result what a tool that declares no result type returns. It looks at
// the 1st, 2nd, 4th, 8th… call, in the background, so result must not be changed afterwards.
func (t *Tool) Observe(result []byte) {
	if t.declaresResult() {
		return
	}
	if n := t.calls.Add(1); n&(n-1) != 0 {
		return
	}
	observing := &t.offer.cache.observing
	if !observing.TryLock() { // one at a time, so that results never pile up
		t.calls.Add(-1)
		return
	}
	go func() {
		defer observing.Unlock()
		t.learn(result)
	}()
}

func (d *definition) learn(result []byte) {
	shape := resultShape(result)
	if shape == nil {
		d.calls.Add(-1)
		return
	}
	known := d.shape.Load()
	if shape = schema.Merge(known, shape); reflect.DeepEqual(known, shape) {
		return
	}
	d.shape.Store(shape)
	d.offer.learned.Add(1)
	shapes := map[string]*schema.Type{}
	for _, def := range d.offer.defs {
		if shape := def.shape.Load(); shape != nil {
			shapes[def.Name] = shape
		}
	}
	d.offer.cache.disk.write(d.offer.key, shapesFile, shapes)
}

// resultShape is the shape of what a script gets for an MCP result, or nil if that is an error.
func resultShape(result []byte) *schema.Type {
	var parts struct {
		IsError    bool           `json:"isError"`
		Structured jsontext.Value `json:"structuredContent"`
		Content    jsontext.Value `json:"content"`
	}
	if json.Unmarshal(result, &parts, asWritten()) != nil || parts.IsError {
		return nil
	}
	if len(parts.Structured) > 0 && parts.Structured.Kind() != 'n' {
		return schema.Shape(parts.Structured)
	}
	var blocks []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	if json.Unmarshal(parts.Content, &blocks, asWritten()) != nil || len(blocks) == 0 {
		return &schema.Type{Kind: schema.Array}
	}
	texts := make([]string, len(blocks))
	for i, block := range blocks {
		if block.Type != "text" {
			return schema.Shape(parts.Content)
		}
		texts[i] = block.Text
	}
	if text := jsontext.Value(strings.Join(texts, "\n")); (text.Kind() == '{' || text.Kind() == '[') && text.IsValid(asWritten()) {
		return schema.Shape(text)
	}
	return &schema.Type{Kind: schema.String}
}
