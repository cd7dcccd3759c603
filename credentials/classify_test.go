package credentials

import (
	"slices"
	"testing"
)

func TestWhatCountsAsSecret(t *testing.T) {
	const random = "Zk3p9Qw7Lm2Xv8Rt5Yb1Nc4"
	for _, c := range [][3]string{
		{"GITHUB_PAT", "some-value", "some-value"},
		{"apiKey", "some-value", "some-value"},
		{"PGPASSWORD", "some-value", "some-value"},
		{"AWS_SECRET_ACCESS_KEY", "/Zk3p/9Qw7Lm2", "/Zk3p/9Qw7Lm2"},
		{"Authorization", "Bearer some-value", "some-value"},
		{"Authorization", "Basic dXNlcjpzb21lLXZhbHVl", "some-value"},
		{"Cookie", "theme=dark; sid=" + random, random},
		{"DATABASE_URL", "postgres://app:p%40ss/w#rd@db:5432/x", "p@ss/w#rd"},
		{"REMOTE", "https://" + random + "@host/x", random},
		{"ENDPOINT", "https://host/mcp?a=b&api_key=some%2Dvalue", "some-value"},
		{"WEBHOOK", "https://host/services/T1/" + random, random},
		{"CONNECTION", "Server=db;Password=some-value;User=app", "some-value"},
		{"HEADERS", `{"Authorization": "Bearer some-value"}`, "some-value"},
		{"", "--header=Authorization: Bearer some-value", "some-value"},
		{"", "--access-token=some-value", "some-value"},
		{"OPAQUE", random, random},
		{"OPAQUE", "9f86d081884c7d659a2feaa0c55ad015", "9f86d081884c7d659a2feaa0c55ad015"},
	} {
		if got := SecretsOfVariable(c[0], c[1]); !slices.Contains(got, c[2]) {
			t.Errorf("%s=%s: found %q", c[0], c[1], got)
		}
	}
}

func TestWhatDoesNot(t *testing.T) {
	for name, value := range map[string]string{
		"NODE_ENV": "production", "AWS_REGION": "ap-southeast-2", "MODEL": "some-model-3-5-20241022", "MAX_TOKENS": "10000000",
		"PATH": "/usr/bin:/bin", "PWD": "somewhere", "KEYBOARD": "international", "SSH_KEY": "/etc/ssh/ssh_host_ed25519_key",
		"TOKEN_URL": "https://host:8443/@me/token", "KEY_FILE": "service.json", "DATABASE": "MyCompanyProductionDb2",
		"GITHUB_SHA": "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b", "TMP": t.TempDir(), "REPO": "ssh://git@host/org/repo",
	} {
		if got := SecretsOfVariable(name, value); len(got) > 0 {
			t.Errorf("%s=%s: found %q", name, value, got)
		}
	}
}
