package jsonc

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestEditsKeepTheFilesOwnStyle(t *testing.T) {
	for before, want := range map[string]string{
		"": "{\n  \"s\": {\n    \"b\": 2\n  }\n}\n",
		"{\r\n\t\"s\": {\r\n\t\t\"a\": 1 // one\r\n\t}\r\n}\r\n": "{\r\n\t\"s\": {\r\n\t\t\"a\": 1, // one\r\n\t\t\"b\": 2\r\n\t}\r\n}\r\n",
		"{\n  \"s\": {\n    \"a\": 1,\n    // more\n  },\n}\n":   "{\n  \"s\": {\n    \"a\": 1,\n    // more\n    \"b\": 2,\n  },\n}\n",
	} {
		doc, _ := Parse("f", []byte(before))
		doc, err := doc.Set([]string{"s", "b"}, []byte("2"))
		if err != nil || string(doc.Bytes()) != want {
			t.Fatalf("got %q, %v; want %q", doc.Bytes(), err, want)
		}
		if doc, err = doc.Remove([]string{"s", "b"}); err != nil || before != "" && string(doc.Bytes()) != before {
			t.Errorf("got %q, %v; want %q", doc.Bytes(), err, before)
		}
	}
}

func TestEditsChangeOneMemberAndNoComment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		strict := rapid.Bool().Draw(t, "strict")
		gaps := []string{"", " ", "\n  ", "/* note */", " // note\n"}
		if strict {
			gaps = gaps[:3]
		}
		gap := func() string { return rapid.SampledFrom(gaps).Draw(t, "gap") }
		want, members := map[string]int{}, []string{}
		for i := range rapid.IntRange(0, 3).Draw(t, "members") {
			want[fmt.Sprint(i)] = i
			members = append(members, fmt.Sprintf(`%s"%d": %d%s`, gap(), i, i, gap()))
		}
		if len(members) > 0 && !strict && rapid.Bool().Draw(t, "trailing comma") {
			members = append(members, "")
		}
		text := `{"s": {` + strings.Join(members, ",") + gap() + `}}`
		doc, err := Parse("f", []byte(text))
		for i := 0; i < 4 && err == nil; i++ {
			name := fmt.Sprint(rapid.IntRange(0, 3).Draw(t, "name"))
			if delete(want, name); rapid.Bool().Draw(t, "set") {
				want[name] = 9
				doc, err = doc.Set([]string{"s", name}, []byte("9"))
			} else {
				doc, err = doc.Remove([]string{"s", name})
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		var got map[string]int
		if json.Unmarshal(doc.At("s").JSON(), &got) != nil || !reflect.DeepEqual(got, want) ||
			strings.Count(string(doc.Bytes()), "note") != strings.Count(text, "note") || strict && !json.Valid(doc.Bytes()) {
			t.Fatalf("%s became %s, want %v", text, doc.Bytes(), want)
		}
	})
}

func FuzzParseAndEdit(f *testing.F) {
	f.Add([]byte("\uFEFF{\"s\": {\"a\": [1,], /* c */ \"b\": null}} // end"))
	f.Fuzz(func(t *testing.T, data []byte) {
		doc, err := Parse("f", data)
		if err != nil || doc.At("s").Kind() != '{' {
			return
		}
		if doc, err = doc.Remove([]string{"s", "a"}); err == nil {
			doc, err = doc.Set([]string{"s", "b"}, []byte("true"))
		}
		if err != nil || doc.At("s", "a").Exists() || doc.At("s", "b").Scalar() != "true" {
			t.Errorf("%q: %v", data, err)
		}
	})
}
