package credentials

import (
	"strings"
	"testing"
)

func known(ref Reference) (string, bool, error) {
	value, set := map[Reference]string{{"", "A"}: "a", {"", "EMPTY"}: "", {"secret", "s"}: "${A}", {"file", "/x:y"}: "f"}[ref]
	return value, set, nil
}

func TestExpand(t *testing.T) {
	for text, want := range map[string]string{
		"$A ${A}${A} $":                "$A aa $",
		"${secret:s} ${file:/x:y}":     "${A} f",
		"[${EMPTY}] ${EMPTY:-d}":       "[] d",
		"${B:-${C:-http://h:1/}}":      "http://h:1/",
		`${B:-{"a": 1}} ${A:-${B}}`:    `{"a": 1} a`,
		"$${A}":                        "${A}",
		"${B}":                         "${B} is not set",
		"${A":                          "a ${ is never closed; write $${ for a literal one",
		strings.Repeat("${B:-", 10000): "references are nested too deeply",
	} {
		got, err := Expand(text, known)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%.40s gave %q, want %q", text, got, want)
		}
	}
}

func FuzzExpand(f *testing.F) {
	f.Add("a ${B:-${A}} $${")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Expand(text, known)
		SecretsOfVariable("X", text)
		if got, err := Expand(strings.ReplaceAll(text, "${", "$${"), known); got != text || err != nil {
			t.Errorf("escaped, %q gave %q, %v", text, got, err)
		}
	})
}
