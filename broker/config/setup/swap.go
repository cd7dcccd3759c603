package setup

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config/locate"
	"mcpx.dev/mcpx/credentials/statefile"
)

const selfName = "mcpx"

// Swap records that mcpx took the place of some servers in a client's file.
type Swap struct {
	source
	Client  string   `json:"client"`
	Servers []string `json:"servers"`
	// Self is the entry that was added, unless the file ran mcpx already.
	Self json.RawMessage `json:"self,omitempty"`
	// Backup is a copy of the file as it was, if it was. It holds secrets, so it is kept with the broker's state.
	Backup string `json:"backup,omitempty"`
}

func (e *Editor) swaps() statefile.File[[]Swap] {
	return statefile.File[[]Swap]{Path: filepath.Join(e.StateDir, "backups", "swaps.json"), Version: 1}
}

// replace takes out of a client only the servers that mcpx now has.
func (e *Editor) replace(ctx context.Context, c client, hauls []haul, command string, report *Report) {
	changing := slices.DeleteFunc(slices.Clone(hauls), func(h haul) bool { return len(h.names) == 0 })
	if len(changing) == 0 && len(report.Faults) == 0 && !slices.ContainsFunc(hauls, func(h haul) bool { return h.hasMcpx }) {
		changing = []haul{{source: c.sources[0]}}
		if len(hauls) > 0 && !hauls[0].InProject {
			changing = hauls[:1]
		}
	}
	for _, h := range changing {
		swap := Swap{source: h.source, Client: c.name, Servers: h.names}
		// A project's file is shared between machines; a desktop program has no useful PATH.
		if _, err := exec.LookPath(selfName); err == nil && h.InProject && !h.hasMcpx {
			swap.Self = encode(c.self(selfName, h.variables))
		} else if !h.hasMcpx {
			swap.Self = encode(c.self(command, h.variables))
		}
		if err := e.apply(ctx, &swap); err != nil {
			report.Faults = append(report.Faults, err.Error())
		} else {
			report.Swaps = append(report.Swaps, swap)
		}
	}
}

func (s *Swap) place() locate.Place {
	if filepath.Base(s.Path) == ".mcp.json" {
		return locate.Named(s.Path)
	}
	return locate.Place{Path: s.Path}
}

func (s *Swap) forward(before []byte) ([]byte, error) {
	if s.Self == nil {
		return s.exchange(before, s.Servers, nil)
	}
	return s.exchange(before, s.Servers, map[string]json.RawMessage{selfName: s.Self})
}

func (e *Editor) apply(ctx context.Context, swap *Swap) error {
	return e.rewrite(ctx, swap.place(), vouched, func(before []byte) ([]byte, error) {
		doc, err := swap.parse(before)
		if err != nil {
			return nil, err
		}
		if swap.Self != nil && doc.At(swap.pathTo(selfName)...).Exists() && !slices.Contains(swap.Servers, selfName) {
			return nil, fmt.Errorf("%s was left alone, because another of its servers is named %s", swap.Path, selfName)
		}
		after, err := swap.forward(before)
		if err != nil {
			return nil, err
		}
		return after, e.swaps().Update(func(swaps *[]Swap) error {
			if before != nil {
				swap.Backup = filepath.Join(filepath.Dir(e.swaps().Path), swap.Client+"-"+rand.Text()[:8]+"-"+filepath.Base(swap.Path))
				err = write(locate.Place{Path: swap.Backup}, before)
			}
			*swaps = append(*swaps, *swap)
			return err
		})
	})
}

// Undo gives a client, or with no name every client, its servers back. mcpx's own config keeps them too.
func (e *Editor) Undo(ctx context.Context, name string) (undone []Swap, err error) {
	var c client
	if name != "" {
		if c, err = e.client(name); err != nil {
			return nil, err
		}
	}
	swaps, err := e.swaps().Read()
	for _, swap := range slices.Backward(swaps) {
		if name != "" && swap.Client != c.name {
			continue
		}
		if err := e.revert(ctx, swap); err != nil {
			return undone, err
		}
		undone = append(undone, swap)
	}
	if err == nil && undone == nil {
		return nil, api.Failf(api.KindUsage, "there is nothing to undo").WithHint("--undo reverses `mcpx init --client NAME`")
	}
	return undone, err
}

func (e *Editor) revert(ctx context.Context, swap Swap) (err error) {
	var original []byte
	if swap.Backup != "" {
		if original, err = os.ReadFile(swap.Backup); err != nil {
			return err
		}
	}
	err = e.rewrite(ctx, swap.place(), unvouched, func(current []byte) ([]byte, error) {
		if written, err := swap.forward(original); err != nil || !bytes.Equal(current, written) && current != nil {
			return swap.backward(original, current)
		}
		if swap.Backup == "" && current != nil {
			return current, os.Remove(swap.Path)
		}
		return original, nil
	})
	if err != nil {
		return err
	}
	return e.swaps().Update(func(swaps *[]Swap) error {
		*swaps = slices.DeleteFunc(*swaps, func(s Swap) bool { return s.Path == swap.Path && s.Backup == swap.Backup })
		_ = os.Remove(swap.Backup)
		return nil
	})
}

// backward undoes the swap in a file that has changed since, and keeps those changes.
func (s *Swap) backward(original, current []byte) ([]byte, error) {
	then, err := s.parse(original)
	if err != nil {
		return nil, err
	}
	now, err := s.parse(current)
	if err != nil {
		return nil, err
	}
	var remove []string
	if s.Self != nil {
		remove = []string{selfName}
	}
	add := map[string]json.RawMessage{}
	for _, name := range s.Servers {
		if !now.At(s.pathTo(name)...).Exists() || slices.Contains(remove, name) {
			add[name] = then.At(s.pathTo(name)...).JSON()
		}
	}
	return s.exchange(current, remove, add)
}
