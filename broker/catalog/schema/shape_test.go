package schema

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestShape(t *testing.T) {
	for value, want := range map[string]string{
		`{"id":1,"tags":["a",2,"b"],"none":[],"sha256":null}`: `{id: number, tags: (string | number)[], none: any[], sha256: null}`,
		`[{"a":1,"b":true},{"a":null}]`:                       `{a: number | null, b?: boolean}[]`,
		`{"ann@example.com":{"age":3}}`:                       `{[key: string]: {age: number}}`,
		`{"total":1,"U024BE7LH":2}`:                           `{[key: string]: number}`,
		`{"/etc/hosts":"x"}`:                                  `{[key: string]: string}`,
		`{"ann":{"age":3},"bob":{"age":4}}`:                   `{[key: string]: {age: number}}`,
		`[{"ann":1},{"bob":2}]`:                               `{[key: string]: number}[]`,
		`{}`:                                                  `{[key: string]: any}`,
		`{"a":`:                                               `any`,
	} {
		if got := Shape([]byte(value)).Brief(200); got != want {
			t.Errorf("%s:\n got %s\nwant %s", value, got, want)
		}
	}
}

func TestShapeHoldsNoValues(t *testing.T) {
	var value func(depth int) *rapid.Generator[any]
	value = func(depth int) *rapid.Generator[any] {
		choices := []*rapid.Generator[any]{rapid.Just[any]("secret"), rapid.Just[any](31337), rapid.Just[any](nil)}
		if depth > 0 {
			keys := rapid.SampledFrom([]string{"a", "b", "c", "secret@example.com", "31337", "a secret"})
			choices = append(choices, rapid.SliceOfN(value(depth-1), 0, 3).AsAny(), rapid.MapOfN(keys, value(depth-1), 0, 3).AsAny())
		}
		return rapid.OneOf(choices...)
	}
	values := value(4)
	rapid.Check(t, func(t *rapid.T) {
		a, _ := json.Marshal(values.Draw(t, "a"))
		b, _ := json.Marshal(values.Draw(t, "b"))
		stored, _ := json.Marshal(Merge(Shape(a), Shape(b)))
		if strings.Contains(string(stored), "secret") || strings.Contains(string(stored), "31337") {
			t.Fatalf("%s and %s gave %s", a, b, stored)
		}
	})
}
