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
	var words []string
	add := func(format string, value string) {
		if value != "" {
			words = append(words, fmt.Sprintf(format, value))
		}
	}
	add("%s", strings.Trim(r.Server+"."+r.Tool, "."))
	add("%s", cmp.Or(r.Status, r.Effect))
	add("by rule %s", r.Rule)
	add("answered by %s", strings.Join(r.AnsweredBy, ", "))
	add("%s", string(r.Args))
	add("(arguments %.12s…)", r.ArgsHash)
	add("script %.12s", r.Script)
	add("policy %.12s", r.Policy)
	add("%s", r.Reason)
	if r.Type == Result || r.Type == RunEnd {
		add("in %s", (time.Duration(r.DurationMs) * time.Millisecond).String())
	}
	text := fmt.Sprintf("%s  %s  %s  %-9s  %s", r.Time.Local().Format(time.DateTime), cmp.Or(r.User, "-"), cmp.Or(r.Run, "-"), r.Type, strings.Join(words, " "))
	// A script chooses the name of a tool that does not exist, and must not be able to forge a line with it.
	return strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(text) + "\n"
}
