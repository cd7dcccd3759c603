package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
)

const awkward = `p@ss "wörd"/<🔑>+\ %41?`

func knowing(secrets ...string) *Redactor {
	r := new(Redactor)
	for _, secret := range secrets {
		r.Add("S", secret)
	}
	return r
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func escape(text string) string { return quote(text)[1 : len(quote(text))-1] }

func escapeAll(text string) (escaped string) {
	for _, unit := range utf16.Encode([]rune(text)) {
		escaped += fmt.Sprintf(`\u%04X`, unit)
	}
	return escaped
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

var encoders = map[string]func(string) string{
	"plain":          func(s string) string { return s },
	"json":           escape,
	"json twice":     func(s string) string { return escape(escape(s)) },
	"json slashes":   func(s string) string { return strings.ReplaceAll(escape(s), "/", `\/`) },
	"json all":       escapeAll,
	"query":          url.QueryEscape,
	"path":           url.PathEscape,
	"query twice":    func(s string) string { return url.PathEscape(url.QueryEscape(s)) },
	"json in query":  func(s string) string { return url.QueryEscape(escape(s)) },
	"percent all":    func(s string) string { return strings.ReplaceAll(fmt.Sprintf(" % x", s), " ", "%") },
	"base64":         inBase64,
	"base64url":      func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) },
	"base64 escaped": func(s string) string { return url.QueryEscape(strings.TrimRight(inBase64(s), "=")) },
}

func TestEveryEncodingIsReplaced(t *testing.T) {
	r := knowing(awkward)
	for name, encode := range encoders {
		text := "before " + encode(awkward) + " after"
		const want = "before [redacted:S] after"
		if got := r.String(text); got != want {
			t.Errorf("%s: %s", name, got)
		}
		if got := r.JSON([]byte(`{"a": [1.0, "\u0041", ` + quote(text) + "]}\n")); string(got) != `{"a": [1.0, "\u0041", "`+want+"\"]}\n" {
			t.Errorf("%s, in JSON: %s", name, got)
		}
	}
}

func TestNoEncodingOfAnySecretSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[a-c"\\/%+ é😀\n<]{7,40}X`).Draw(t, "secret")
		around := rapid.StringMatching(`[ -~]{0,9}`)
		whole := around.Draw(t, "before") + secret + around.Draw(t, "after")
		r := knowing(secret, "another-secret-that-is-longer")
		for name, encode := range encoders {
			var text string
			if err := json.Unmarshal(r.JSON([]byte(quote(encode(whole)))), &text); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if !strings.Contains(text, "[redacted:S]") || strings.Contains(text, encode(secret)) {
				t.Fatalf("%s: %s", name, text)
			}
		}
	})
}

func TestWrappedBase64(t *testing.T) {
	r := knowing(awkward)
	encoded := inBase64(strings.Repeat("x", 48) + awkward)
	for _, newline := range []string{"\n", "\r\n"} {
		want := quote(encoded[:64] + "[redacted:S]" + newline)
		if got := r.JSON([]byte(quote(encoded[:76] + newline + encoded[76:] + newline))); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestJSONStaysValid(t *testing.T) {
	r := knowing("1234567890", "nonsense-word", `a","bcdef`, "overlap-one", "one-overlap")
	for value, want := range map[string]string{
		`{"pin":1234567890,"n":12345678901234567890123}`: `{"pin":"[redacted:S]","n":"[redacted:S][redacted:S]123"}`,
		`{"nonsense-word":true}`:                         `{"[redacted:S]":true}`,
		`"\nonsense-word"`:                               `"\nonsense-word"`,
		`["a","bcdef"]`:                                  `["a","bcdef"]`,
		`"overlap-one-overlap"`:                          `"[redacted:S]"`,
		`{"cut off": "nonsense-word`:                     `{"cut off": "[redacted:S]`,
		`{} nonsense-word`:                               `{} [redacted:S]`,
	} {
		if got := r.JSON([]byte(value)); string(got) != want {
			t.Errorf("%s became %s, want %s", value, got, want)
		}
	}
}

func TestBinaryContentStaysBase64(t *testing.T) {
	r := knowing(awkward)
	for _, before := range []string{"", "\xff", "\xff\x00"} {
		var got struct{ Blob, Data []byte }
		content := inBase64(before + awkward + "\x89")
		err := json.Unmarshal(r.JSON([]byte(`{"blob":"`+content+`","data":"`+content+`"}`)), &got)
		if want := before + "[redacted:S]\x89"; err != nil || string(got.Blob) != want || string(got.Data) != want {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestOrdinaryTextCostsNoAllocation(t *testing.T) {
	r := knowing("ghp_0123456789abcdef", "short")
	text := `{"text":"a short \"ghp_0123\"\n 100%"}`
	value := []byte(text)
	if allocations := testing.AllocsPerRun(10, func() {
		if &r.JSON(value)[0] != &value[0] || r.String(text) != text || HasMarker(value) {
			t.Error("ordinary text was changed")
		}
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
	if got := (*Redactor)(nil).String(text); got != text {
		t.Errorf("a nil redactor gave %s", got)
	}
}

func TestRotatedSecretsStay(t *testing.T) {
	r := new(Redactor)
	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() {
			token := fmt.Sprintf("token-%03d", i)
			if r.Add(`my "token"`, token); r.String(token) == token {
				t.Errorf("%s is not redacted as soon as it is added", token)
			}
		})
	}
	group.Wait()
	if got := r.String("token-000 token-019"); got != "[redacted:my__token_] [redacted:my__token_]" {
		t.Error(got)
	}
}

func TestHasMarker(t *testing.T) {
	for name, encode := range encoders {
		if !HasMarker([]byte(`{"content":` + quote(encode("KEY=[redacted:KEY]")) + `}`)) {
			t.Errorf("%s: the marker was missed", name)
		}
		if HasMarker([]byte(`{"content":` + quote(encode("it was [redacted] by: me")) + `}`)) {
			t.Errorf("%s: ordinary text was taken for a marker", name)
		}
	}
	if !HasMarker([]byte(`"` + escapeAll("[redacted:KEY]") + `"`)) {
		t.Error("escapes in the arguments' own JSON hid the marker")
	}
}

func FuzzJSON(f *testing.F) {
	r := knowing(awkward, "12345678", "nonsense")
	for _, encode := range encoders {
		f.Add([]byte(`{"data":` + quote(encode(awkward)) + `,"n":[12345678,"\nonsense\ud83d"]}`))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		redacted := r.JSON(value)
		if json.Valid(value) && !json.Valid(redacted) || bytes.Contains(r.Bytes(value), []byte("nonsense")) {
			t.Errorf("%q became %q", value, redacted)
		}
	})
}

func BenchmarkJSON(b *testing.B) {
	r := knowing("password")
	for i := range 50 {
		r.Add(fmt.Sprint("TOKEN_", i), "ghp_"+inBase64(fmt.Sprint(i*7919, "a token of the usual length")))
	}
	fill := func(row string) []byte { return []byte(quote(strings.Repeat(row, 8<<20/len(escape(row))))) }
	rows := fill(`{"id":12,"title":"An ordinary row","url":"https://example.com/a/b"},` + "\n")
	for name, value := range map[string][]byte{
		"prose": fill("Plain words in a long result. "), "json": rows, "urls": fill("see https://example.com/?next=%2Fa%2Fb "),
		"one secret": slices.Concat([]byte(`"password`), rows[1:]),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(value)))
			b.ReportAllocs()
			for b.Loop() {
				r.JSON(value)
			}
		})
	}
	b.Run("beside json.Valid", func(b *testing.B) {
		b.SetBytes(int64(len(rows)))
		for b.Loop() {
			json.Valid(rows)
		}
	})
}
