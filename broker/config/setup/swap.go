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

// swapRecord holds what it takes to undo a swap.
type swapRecord struct {
	api.Swap
	Section []string `json:"section"`
	// Self is the entry that was added, unless the file ran mcpx already.
	Self json.RawMessage `json:"self,omitempty"`
}

func (s *swapRecord) table() source { return source{Path: s.File, Section: s.Section} }

func (e *Editor) swaps() statefile.File[[]swapRecord] {
	return statefile.File[[]swapRecord]{Path: filepath.Join(e.StateDir, "backups", "swaps.json"), Version: 1}
}

// replace takes out of a client only the servers that mcpx now has.
func (e *Editor) replace(ctx context.Context, c client, hauls []haul, report *api.SetupReply) {
	changing := slices.DeleteFunc(slices.Clone(hauls), func(h haul) bool { return len(h.names) == 0 })
	if len(changing) == 0 && len(report.Faults) == 0 && !slices.ContainsFunc(hauls, func(h haul) bool { return h.hasMcpx }) {
		changing = []haul{{source: c.sources[0]}}
		if len(hauls) > 0 && !hauls[0].InProject {
			changing = hauls[:1]
		}
	}
	for _, h := range changing {
		swap := swapRecord{Swap: api.Swap{Client: c.name, File: h.Path, Servers: h.names}, Section: h.Section}
		// A project's file is shared between machines; a desktop program has no useful PATH.
		if _, err := exec.LookPath(selfName); err == nil && h.InProject && !h.hasMcpx {
			swap.Self = encode(c.self(selfName, h.variables))
		} else if !h.hasMcpx {
			swap.Self = encode(c.self(e.Self, h.variables))
		}
		if err := e.apply(ctx, &swap); err != nil {
			report.Faults = append(report.Faults, err.Error())
		} else {
			report.Swaps = append(report.Swaps, swap.Swap)
		}
	}
}

func (s *swapRecord) place() locate.Place {
	if filepath.Base(s.File) == ".mcp.json" {
		return locate.Named(s.File)
	}
	return locate.Place{Path: s.File}
}

func (s *swapRecord) forward(before []byte) ([]byte, error) {
	if s.Self == nil {
		return s.table().exchange(before, s.Servers, nil)
	}
	return s.table().exchange(before, s.Servers, map[string]json.RawMessage{selfName: s.Self})
}

func (e *Editor) apply(ctx context.Context, swap *swapRecord) error {
	return e.rewrite(ctx, swap.place(), vouched, func(before []byte) ([]byte, error) {
		doc, err := swap.table().parse(before)
		if err != nil {
			return nil, err
		}
		if swap.Self != nil && doc.At(swap.table().pathTo(selfName)...).Exists() && !slices.Contains(swap.Servers, selfName) {
			return nil, fmt.Errorf("%s was left alone, because another of its servers is named %s", swap.File, selfName)
		}
		after, err := swap.forward(before)
		if err != nil {
			return nil, err
		}
		return after, e.swaps().Update(func(swaps *[]swapRecord) error {
			if before != nil {
				swap.Backup = filepath.Join(filepath.Dir(e.swaps().Path), swap.Client+"-"+rand.Text()[:8]+"-"+filepath.Base(swap.File))
				err = write(locate.Place{Path: swap.Backup}, before)
			}
			*swaps = append(*swaps, *swap)
			return err
		})
	})
}

// undo gives a client, or with no name every client, its servers back. mcpx's own config keeps them too.
func (e *Editor) undo(ctx context.Context, name string) (undone []api.Swap, err error) {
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
		undone = append(undone, swap.Swap)
	}
	if err == nil && undone == nil {
		return nil, api.Failf(api.KindUsage, "there is nothing to undo").WithHint("--undo reverses `mcpx init --client NAME`")
	}
	return undone, err
}

func (e *Editor) revert(ctx context.Context, swap swapRecord) (err error) {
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
			return current, os.Remove(swap.File)
		}
		return original, nil
	})
	if err != nil {
		return err
	}
	return e.swaps().Update(func(swaps *[]swapRecord) error {
		*swaps = slices.DeleteFunc(*swaps, func(s swapRecord) bool { return s.File == swap.File && s.Backup == swap.Backup })
		_ = os.Remove(swap.Backup)
		return nil
	})
}

// backward undoes the swap in a file that has changed since, and keeps those changes.
func (s *swapRecord) backward(original, current []byte) ([]byte, error) {
	then, err := s.table().parse(original)
	if err != nil {
		return nil, err
	}
	now, err := s.table().parse(current)
	if err != nil {
		return nil, err
	}
	var remove []string
	if s.Self != nil {
		remove = []string{selfName}
	}
	add := map[string]json.RawMessage{}
	for _, name := range s.Servers {
		if !now.At(s.table().pathTo(name)...).Exists() || slices.Contains(remove, name) {
			add[name] = then.At(s.table().pathTo(name)...).JSON()
		}
	}
	return s.table().exchange(current, remove, add)
}
