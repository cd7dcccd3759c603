package catalog

import (
	"encoding/json"
	"reflect"

	"mcpx.dev/mcpx/broker/catalog/schema"
)

// Observe learns what a tool that declares no result type returns. value gives what a script gets
// for result. It looks at the 1st, 2nd, 4th, 8th… call, in the background, so result must not be changed.
func (t *Tool) Observe(result json.RawMessage, value func(json.RawMessage) json.RawMessage) {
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
		t.learn(schema.Shape(value(result)))
	}()
}

func (d *definition) learn(shape *schema.Type) {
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
