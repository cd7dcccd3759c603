package credentials

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
)

// ring is a keyring that can go away.
type ring struct {
	items map[string]string
	away  error
}

func (r *ring) Get(item string) (string, error) { return r.items[item], r.away }

func (r *ring) Set(item, value string) error {
	if r.away == nil {
		r.items[item] = value
	}
	return r.away
}

func (r *ring) Delete(item string) error {
	if r.away == nil {
		delete(r.items, item)
	}
	return r.away
}

func set(t *testing.T, s *Store, owner, name, value string) {
	t.Helper()
	if err := s.Set(owner, name, value); err != nil {
		t.Error(err)
	}
}

func holds(t *testing.T, s *Store, owner, name, want string) {
	t.Helper()
	if got, err := s.Get(owner, name); got != want || err != nil {
		t.Errorf("%s of %s is %q, %v; want %q", name, owner, got, err, want)
	}
}

func TestOwnersAreApartInAPrivateFile(t *testing.T) {
	s := Open(t.TempDir(), nil)
	set(t, s, "uid:1", "token", "first")
	set(t, s, "uid:2", "token", "second")
	if err := s.Remove("uid:2", "token"); err != nil {
		t.Fatal(err)
	}
	holds(t, s, "uid:1", "token", "first")
	if _, err := s.Get("uid:2", "token"); !errors.Is(err, ErrNotFound) || !errors.Is(s.Remove("uid:2", "token"), ErrNotFound) {
		t.Errorf("after its removal: %v", err)
	}
	if info, err := os.Stat(s.Path()); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
}

func TestAKeyringThatComesAndGoesLosesNothing(t *testing.T) {
	dir, keyring := t.TempDir(), &ring{items: map[string]string{}}
	set(t, Open(dir, keyring), Shared, "monday", "replaced")
	set(t, Open(dir, keyring), Shared, "monday", "in-the-keyring")
	if file, _ := os.ReadFile(Open(dir, nil).Path()); strings.Contains(string(file), "in-the-keyring") || len(keyring.items) != 1 {
		t.Errorf("the file holds %s and the keyring %v", file, keyring.items)
	}

	keyring.away = errors.New("locked")
	for _, s := range []*Store{Open(dir, keyring), Open(dir, nil)} {
		if _, err := s.Get(Shared, "monday"); err == nil || !strings.Contains(err.Error(), "is in the OS keyring") {
			t.Errorf("with the keyring away: %v", err)
		}
		set(t, s, Shared, "tuesday", "in-the-file")
	}

	keyring.away = nil
	holds(t, Open(dir, keyring), Shared, "monday", "in-the-keyring")
	holds(t, Open(dir, keyring), Shared, "tuesday", "in-the-file")
}

func TestStoresShareADirectory(t *testing.T) {
	dir := t.TempDir()
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			s := Open(dir, nil)
			set(t, s, Shared, fmt.Sprint(i), "value")
			unlock, err := s.Lock(t.Context(), Shared, "tally")
			if err != nil {
				t.Error(err)
				return
			}
			defer unlock()
			tally, _ := s.Get(Shared, "tally")
			set(t, s, Shared, "tally", tally+"|")
		})
	}
	group.Wait()
	holds(t, Open(dir, nil), Shared, "tally", "||||||||")
	if entries, err := Open(dir, nil).List(Shared); len(entries) != 9 {
		t.Errorf("%v, %v", entries, err)
	}
}

func TestWaitingForALockCanBeCancelled(t *testing.T) {
	s := Open(t.TempDir(), nil)
	unlock, err := s.Lock(t.Context(), Shared, "a")
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Lock(ctx, Shared, "a"); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestAFileThatIsNotUnderstoodIsLeftAlone(t *testing.T) {
	for content, want := range map[string]string{`{"version": 2, "data": []}`: "newer mcpx", `{"version": 1, "da`: "is damaged", ``: "is damaged"} {
		s := Open(t.TempDir(), nil)
		if err := os.WriteFile(s.Path(), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		err := s.Set(Shared, "a", "value")
		if after, _ := os.ReadFile(s.Path()); err == nil || !strings.Contains(err.Error(), want) || string(after) != content {
			t.Errorf("%s: %v, and the file is now %s", content, err, after)
		}
	}
}

func TestOneOwnerCannotFillTheStore(t *testing.T) {
	s, large := Open(t.TempDir(), nil), strings.Repeat("x", MaxSecret)
	for i := range 7 {
		set(t, s, "uid:1", fmt.Sprint(i), large)
	}
	if err := s.Set("uid:1", "more", large); err == nil || !strings.Contains(err.Error(), "2 MiB in all") {
		t.Error(err)
	}
	set(t, s, "uid:2", "more", large)
}

func TestValuesThatCannotBeKeptAreRefused(t *testing.T) {
	for value, want := range map[string]string{"": "empty", "\xff\xfe": "not text", strings.Repeat("x", MaxSecret+1): "over 256 KiB"} {
		if err := Open(t.TempDir(), nil).Set(Shared, "a", value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}
