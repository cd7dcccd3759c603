package artifact

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/limits"
)

func TestANameIsOnePlainVisibleFile(t *testing.T) {
	parts := rapid.SliceOf(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"/", `\`, "..", "-", " ", "\xff", ".txt", strings.Repeat("é", 63)})))
	rapid.Check(t, func(t *rapid.T) {
		name := safeName(strings.Join(parts.Draw(t, "parts"), ""))
		if name == "" || len(name) > maxName || !utf8.ValidString(name) || name[0] == '.' || name[0] == '-' ||
			strings.ContainsAny(name, "/\\\x00\n\x1b$`'\"*") || safeName(name) != name {
			t.Fatalf("got %q", name)
		}
	})
}

func TestArtifactsAreTheirOwnersAndFitTheQuota(t *testing.T) {
	const quota = 2*overhead + 100
	owner := limits.Subject{Principal: "me", Quotas: &limits.Quotas{Principal: limits.Allowance{limits.Disk: quota}}}
	dir := t.TempDir
	rapid.Check(t, func(t *rapid.T) {
		store, used := NewStore(dir(), &limits.Ledger{}), int64(0)
		for _, content := range rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 0, 100), 0, 3).Draw(t, "contents") {
			size := int64(len(content))
			kept, err := store.Put(owner, Record{Artifact: api.Artifact{Size: size}}, bytes.NewReader(content))
			if fits := used+size+overhead <= quota; fits != (err == nil) {
				t.Fatalf("%d bytes after %d: %v", size, used, err)
			} else if !fits {
				continue
			}
			used += size + overhead
			if _, _, err := store.Open("another", kept.ID); err == nil {
				t.Fatal("another principal opened it")
			}
			_, file, err := store.Open("me", kept.URI)
			if err != nil {
				t.Fatal(err)
			}
			read, _ := io.ReadAll(file)
			if file.Close(); !bytes.Equal(read, content) || store.Used("me") != used {
				t.Fatalf("read %x, with %d bytes counted of %d", read, store.Used("me"), used)
			}
		}
	})
}
