// Package artifact keeps the files that scripts hand to their callers. Each belongs to one principal.
package artifact

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/home"
	"mcpx.dev/mcpx/credentials/statefile"
	"mcpx.dev/mcpx/limits"
)

// Lifetime is how long an artifact is kept.
const Lifetime = 24 * time.Hour

const (
	formatVersion = 1
	// What an artifact costs on disk beside its content.
	overhead = 8 * limits.KiB
)

// Store holds every principal's artifacts. ID is the content; ID.json, written last, makes it exist.
type Store struct {
	home.PerPrincipal
	ledger    *limits.Ledger
	reserving sync.Mutex // held from a quota's check until its use is counted

	mu   sync.Mutex
	used map[string]int64 // by principal, measured on first need
}

// NewStore keeps artifacts under dir, within the ledger's quota on disk.
func NewStore(dir string, ledger *limits.Ledger) *Store {
	return &Store{ledger: ledger, PerPrincipal: home.PerPrincipal(dir), used: map[string]int64{}}
}

// Record is what is known of an artifact.
type Record struct {
	api.Artifact
	// Labels are those of the session that wrote it. They pass to a session that reads it.
	Labels []string `json:"labels,omitempty"`
}

// Put keeps content. draft gives the name, type, run and labels, and a Size that content does not exceed.
func (s *Store) Put(owner limits.Subject, draft Record, content io.Reader) (api.Artifact, error) {
	principal, reserved := owner.Principal, draft.Size+overhead
	s.reserving.Lock()
	err := s.ledger.Fits(owner, limits.Disk, reserved, s)
	if err == nil {
		s.count(principal, reserved)
	}
	if s.reserving.Unlock(); err != nil {
		return api.Artifact{}, err
	}
	draft.ID = strings.ToLower(rand.Text())
	draft.URI, draft.Name, draft.Created = api.ArtifactScheme+draft.ID, safeName(draft.Name), time.Now().UTC()
	path := filepath.Join(s.Dir(principal), draft.ID)
	if err := write(path, &draft, content); err != nil {
		s.count(principal, -reserved)
		return api.Artifact{}, errors.Join(err, os.RemoveAll(path))
	}
	return draft.Artifact, nil
}

func write(path string, record *Record, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := sha256.New()
	if record.Size, err = io.Copy(io.MultiWriter(file, sum), content); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	record.SHA256, record.MIME = hex.EncodeToString(sum.Sum(nil)), mediaType(record.MIME, record.Name, file)
	return recordFile(path).Write(*record)
}

// Open gives one of a principal's artifacts, by its ID or URI.
func (s *Store) Open(principal, id string) (Record, *os.File, error) {
	id = strings.TrimPrefix(id, api.ArtifactScheme)
	var missing error = api.Failf(api.KindUsage, "there is no artifact %.40q", id).WithHint("artifacts last a day; mcpx artifact list shows them")
	if id == "" || len(id) > 64 || strings.Trim(id, "abcdefghijklmnopqrstuvwxyz234567") != "" {
		return Record{}, nil, missing
	}
	path := filepath.Join(s.Dir(principal), id)
	record, err := recordFile(path).Read()
	if err != nil || time.Since(record.Created) > Lifetime {
		return Record{}, nil, cmp.Or(err, missing)
	}
	file, err := os.Open(path)
	return record, file, err
}

// List gives a principal's artifacts, oldest first.
func (s *Store) List(principal string, query api.ArtifactQuery) ([]api.Artifact, error) {
	artifacts := []api.Artifact{}
	entries, _ := os.ReadDir(s.Dir(principal))
	for _, entry := range entries {
		id, isRecord := strings.CutSuffix(entry.Name(), ".json")
		if !isRecord || query.ID != "" && id != strings.TrimPrefix(query.ID, api.ArtifactScheme) {
			continue
		}
		record, err := recordFile(filepath.Join(s.Dir(principal), id)).Read()
		if err != nil {
			return nil, err
		}
		if time.Since(record.Created) <= Lifetime && (query.Run == "" || record.RunID == query.Run) {
			artifacts = append(artifacts, record.Artifact)
		}
	}
	slices.SortFunc(artifacts, func(a, b api.Artifact) int { return a.Created.Compare(b.Created) })
	return artifacts, nil
}

// Sweep removes what is older than Lifetime.
func (s *Store) Sweep() {
	for _, principal := range s.Principals() {
		dir := s.Dir(principal)
		for _, info := range filesIn(dir) {
			if time.Since(info.ModTime()) > Lifetime {
				_ = os.Remove(filepath.Join(dir, info.Name())) // tried again at the next sweep
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.used)
}

// Used is the disk that a principal's artifacts take.
func (s *Store) Used(principal string) int64 { return s.count(principal, 0) }

func (s *Store) count(principal string, change int64) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, measured := s.used[principal]; !measured {
		for _, info := range filesIn(s.Dir(principal)) {
			s.used[principal] += info.Size() + overhead/2
		}
	}
	s.used[principal] += change
	return s.used[principal]
}

func recordFile(path string) statefile.File[Record] {
	return statefile.File[Record]{Path: path + ".json", Version: formatVersion}
}

func filesIn(dir string) (infos []os.FileInfo) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	return infos
}
