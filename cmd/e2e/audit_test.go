package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/audit"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

func auditDecode(t testing.TB, lines string) (records []audit.Record) {
	for line := range strings.Lines(lines) {
		records = append(records, testbed.Decode[audit.Record](t, line))
	}
	return records
}

func auditRecords(b *testbed.Bed, filters ...string) []audit.Record {
	return auditDecode(b.T, b.Must(append([]string{"audit", "log", "--json"}, filters...)...))
}

func auditFile(b *testbed.Bed) string {
	return filepath.Join(audit.Dir(b.State), "main-000000000001.jsonl")
}

func TestVerifyFindsTamperingAndATornLineStopsNothing(t *testing.T) {
	t.Parallel()
	b := testbed.WithFixture(t)
	head := b.Exec(`await t.say({text: "one"}); await t.say({text: "two"})`).AuditHead
	b.Must("audit", "verify", "--head", head)
	data, err := os.ReadFile(auditFile(b))
	if err != nil {
		t.Fatal(err)
	}
	whole := string(data)
	lines := strings.SplitAfter(whole, "\n")
	for _, broker := range []string{"running", "stopped"} {
		for want, text := range map[string]string{
			":2: the record was edited":     strings.Replace(whole, `"one"`, `"won"`, 1),
			"records were removed":          strings.Replace(whole, lines[3], "", 1),
			"the log was cut off":           strings.Join(lines[:4], ""),
			":6: the record is cut off":     whole[:len(whole)-30],
			":1: it is not an audit record": "\n" + whole,
		} {
			b.Write(auditFile(b), text)
			if out := b.Run("audit", "verify"); out.Code != 1 || !strings.Contains(out.Stdout, want) {
				t.Errorf("broker %s: got %+v, want %q", broker, out, want)
			}
		}
		b.Write(auditFile(b), whole)
		b.Must("stop")
	}

	b.Write(auditFile(b), whole+lines[0][:40])
	b.Must("call", "t.say")
	if report := b.Must("audit", "verify", "--head", head); !strings.Contains(report, "torn last lines dropped: 1") {
		t.Errorf("got %s", report)
	}
}

func TestAScriptCannotForgeALineOfTheLog(t *testing.T) {
	t.Parallel()
	b := testbed.WithFixture(t)
	b.Exec(`await call("t", "x\n2026-01-01 root forged")`)
	if text := b.Must("audit", "log", "--since", "1h"); strings.Count(text, "\n") != 3 {
		t.Errorf("got %s", text)
	}
	if records := auditRecords(b, "--until", "2001-01-01"); len(records) != 0 {
		t.Errorf("got %+v", records)
	}
}
