// Package credentials keeps secrets, expands references to them, and tells them from ordinary values.
package credentials

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"mcpx.dev/mcpx/credentials/statefile"
)

// Shared owns the secrets that serve every principal. Any other owner is a principal.
const Shared = "shared"

// MaxSecret bounds a stored value, and a file that a reference reads.
const MaxSecret = 256 << 10

// maxOwned keeps one principal from slowing the file that all share.
const maxOwned = 2 << 20

// ErrNotFound means that no such secret was stored, as opposed to one that cannot be read now.
var ErrNotFound = errors.New("no such secret")

// Keyring is the operating system's place for secrets.
type Keyring interface {
	Get(item string) (string, error)
	Set(item, value string) error
	Delete(item string) error
}

// Entry describes a stored secret without its value.
type Entry struct {
	Owner   string    `json:"owner"`
	Name    string    `json:"name"`
	Updated time.Time `json:"updated"`
	// Item is the keyring item with the value; without one the value is in the file.
	// An item is written once, so a crash cannot leave an entry with half an update.
	Item string `json:"keyringItem,omitempty"`
}

type record struct {
	Entry
	Value string `json:"value,omitempty"`
}

type contents struct {
	Secrets []record `json:"secrets"`
}

func (c *contents) find(owner, name string) int {
	return slices.IndexFunc(c.Secrets, func(r record) bool { return r.Owner == owner && r.Name == name })
}

func (c *contents) sizeOf(owner string) (size int) {
	const bookkeeping = 256
	for _, r := range c.Secrets {
		if r.Owner == owner {
			size += bookkeeping + len(r.Value)
		}
	}
	return size
}

// Store holds secrets by owner and name. Its file lists every secret and says where the value is,
// so a keyring that comes and goes is never mistaken for an empty one. Processes may share a store.
type Store struct {
	file    statefile.File[contents]
	keyring Keyring
	items   sync.Map // keyring items that were read
}

// Open returns the store in a state directory, touching nothing. With a nil keyring, new values go in the file.
func Open(stateDir string, keyring Keyring) *Store {
	file := statefile.File[contents]{Path: filepath.Join(stateDir, "secrets.json"), Version: 1}
	return &Store{file: file, keyring: keyring}
}

// Path is the file that changes whenever a secret does.
func (s *Store) Path() string { return s.file.Path }

// Get returns a secret's value, or ErrNotFound.
func (s *Store) Get(owner, name string) (string, error) { return s.Getter()(owner, name) }

// Getter returns a Get that reads the file once for many secrets. It is for one goroutine and one moment.
func (s *Store) Getter() func(owner, name string) (string, error) {
	read := sync.OnceValues(s.file.Read)
	return func(owner, name string) (string, error) {
		for failed := ""; ; read = sync.OnceValues(s.file.Read) {
			stored, err := read()
			if err != nil {
				return "", err
			}
			switch at := stored.find(owner, name); {
			case at < 0:
				return "", ErrNotFound
			case stored.Secrets[at].Item == "":
				return stored.Secrets[at].Value, nil
			case stored.Secrets[at].Item == failed:
				return "", fmt.Errorf("the secret %s is in the OS keyring, which the broker cannot reach; "+
					"unlock it and run `mcpx stop` from your desktop session, or set the secret again", name)
			default:
				if value, ok := s.readItem(stored.Secrets[at].Item); ok {
					return value, nil
				}
				failed = stored.Secrets[at].Item // another process may just have replaced it
			}
		}
	}
}

func (s *Store) readItem(item string) (string, bool) {
	if value, ok := s.items.Load(item); ok {
		return value.(string), true
	}
	if s.keyring == nil {
		return "", false
	}
	value, err := s.keyring.Get(item)
	if err == nil {
		s.items.Store(item, value)
	}
	return value, err == nil
}

// Set stores a secret: in the keyring if that takes it, else in the file.
func (s *Store) Set(owner, name, value string) error {
	switch {
	case value == "":
		return errors.New("the secret is empty")
	case len(value) > MaxSecret:
		return fmt.Errorf("the secret is over %d KiB", MaxSecret>>10)
	case !utf8.ValidString(value):
		return errors.New("the secret is not text; encode it first, as with base64")
	}
	added := record{Entry: Entry{Owner: owner, Name: name, Updated: time.Now().UTC().Truncate(time.Second)}}
	if item := name + " " + rand.Text(); s.keyring != nil && s.keyring.Set(item, value) == nil {
		added.Item = item
	} else {
		added.Value = value
	}
	var replaced string
	err := s.file.Update(func(stored *contents) error {
		if at := stored.find(owner, name); at >= 0 {
			replaced, stored.Secrets[at] = stored.Secrets[at].Item, added
		} else {
			stored.Secrets = append(stored.Secrets, added)
		}
		if stored.sizeOf(owner) > maxOwned {
			return fmt.Errorf("one owner's secrets may take %d MiB in all; remove some", maxOwned>>20)
		}
		return nil
	})
	if err != nil {
		replaced = added.Item
	}
	s.discard(replaced)
	return err
}

// Remove deletes a secret, or returns ErrNotFound.
func (s *Store) Remove(owner, name string) error {
	var item string
	err := s.file.Update(func(stored *contents) error {
		at := stored.find(owner, name)
		if at < 0 {
			return ErrNotFound
		}
		item = stored.Secrets[at].Item
		stored.Secrets = slices.Delete(stored.Secrets, at, at+1)
		return nil
	})
	if err == nil {
		s.discard(item)
	}
	return err
}

// discard deletes an item that no entry names. If the keyring is away the item stays there, unused.
func (s *Store) discard(item string) {
	if item != "" && s.keyring != nil {
		s.items.Delete(item)
		_ = s.keyring.Delete(item)
	}
}

// List describes an owner's secrets, oldest name first.
func (s *Store) List(owner string) ([]Entry, error) {
	stored, err := s.file.Read()
	var entries []Entry
	for _, r := range stored.Secrets {
		if r.Owner == owner {
			entries = append(entries, r.Entry)
		}
	}
	return entries, err
}

// Lock excludes every other holder of the same secret's lock, in any process, as a single-use
// refresh token needs. Get and Set work while it is held.
func (s *Store) Lock(ctx context.Context, owner, name string) (unlock func(), err error) {
	lock := fmt.Sprintf("%x.lock", sha256.Sum256([]byte(owner+"\x00"+name)))
	return statefile.Lock(ctx, filepath.Join(filepath.Dir(s.file.Path), "locks", lock))
}

// CheckName refuses a name that users may not store or refer to. mcpx's own entries, such as OAuth
// tokens, have a slash in theirs.
func CheckName(name string) error {
	if name == "" || len(name) > 128 || strings.ContainsFunc(name, func(r rune) bool { return !isWord(r) && r != '-' && r != '.' }) {
		return fmt.Errorf("%q is not a secret's name; use up to 128 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

func isWord(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}
