package audit

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Describe words a stored line for a person, on one line.
func Describe(line []byte) string {
	var r struct {
		Time time.Time `json:"time"`
		Record
	}
	if json.Unmarshal(line, &r, jsontext.AllowInvalidUTF8(true)) != nil {
		return "a damaged record; see mcpx audit verify\n"
	}
	text := r.Time.Local().AppendFormat(make([]byte, 0, len(line)), time.DateTime)
	text = fmt.Appendf(text, "  %s  %s  %-9s ", cmp.Or(r.User, "-"), cmp.Or(r.Run, "-"), r.Type)
	add := func(before, value string) {
		if value != "" {
			text = append(append(append(text, ' '), before...), value...)
		}
	}
	brief := func(hash string) string { return hash[:min(len(hash), 12)] }
	add("", strings.Trim(r.Server+"."+r.Tool, "."))
	add("", cmp.Or(r.Status, r.Effect))
	add("by rule ", r.Rule)
	add("answered by ", strings.Join(r.AnsweredBy, ", "))
	add("", string(r.Args))
	add("arguments ", brief(r.ArgsHash))
	add("script ", brief(r.Script))
	add("policy ", brief(r.Policy))
	add("", r.Reason)
	if r.Type == Result || r.Type == RunEnd {
		add("in ", (time.Duration(r.DurationMs) * time.Millisecond).String())
	}
	// A script chooses the name of a tool that does not exist, and must not be able to forge a line with it.
	return strings.ReplaceAll(strings.ReplaceAll(string(text), "\n", `\n`), "\r", `\r`) + "\n"
}
