package typecheck

import (
	"errors"
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
)

const (
	statistics = "Files:  91\nTotal time:     0.342s\n"
	mayReturn  = "src/script.mts(1,1): error TS1108: A 'return' statement can only be used within a function body.\n"
	mistakes   = "src/script.mts(3,7): error TS2322: Type 'A' is not assignable.\n  Property 'a' is missing.\nsrc/lib (1).ts(9,1): error TS2304: Cannot find name 'x'.\n"
)

func TestJudge(t *testing.T) {
	for output, want := range map[string]string{
		mayReturn + statistics:            "",
		mayReturn:                         ErrUnfinished.Error(),
		"":                                ErrUnfinished.Error(),
		mayReturn + mistakes + statistics: "report:3: Type 'A' is not assignable.\n  Property 'a' is missing.\nlib (1).ts:9: Cannot find name 'x'.\nhint: nothing was run",
		strings.Repeat(mistakes, 4):       "\nand 3 more\n",
		"client.ts(1,1): error TS1005: ';' expected.\n" + statistics: "cannot use the tools' types",
		"error TS5023: Unknown compiler option.\n" + statistics:      "Unknown compiler option",
	} {
		got := ""
		if err := judge(output, "src/script.mts", "report"); err != nil {
			got = api.AsFailure(err, api.KindScript).Text()
		}
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q gave %q, want %q", output, got, want)
		}
	}
}

func FuzzJudge(f *testing.F) {
	f.Add(mayReturn + mistakes + statistics)
	f.Fuzz(func(t *testing.T, output string) {
		err := judge(output, "src/script.mts", "report")
		if failure, ok := errors.AsType[*api.Failure](err); ok && failure.Line < 0 || err == nil && !strings.Contains(output, "Total time") {
			t.Errorf("got %v", err)
		}
	})
}
