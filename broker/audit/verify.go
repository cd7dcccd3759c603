package audit

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"mcpx.dev/mcpx/broker/api"
)

// Verify checks every chain in a directory. The error is for a log that cannot be read; what is
// wrong with one that can is in the report.
func Verify(ctx context.Context, dir string, against api.AuditCheck) (api.AuditReport, error) {
	report := api.AuditReport{Chains: []api.AuditChain{}}
	marks, sought := readMarks(dir), map[string]bool{} // marks first, since a broker may be writing
	for _, head := range against.Heads {
		sought[head] = true
	}
	for _, m := range marks {
		sought[string(m.head[:])] = true
	}
	chains, err := listChains(dir)
	if err != nil {
		return report, err
	}
	// Segments are checked apart, on half the cores, and then joined.
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(runtime.GOMAXPROCS(0)/2, 2))
	checks := map[string][]*check{}
	for name, segments := range chains {
		for i, s := range segments {
			c := &check{segment: s, heads: sought}
			checks[name] = append(checks[name], c)
			group.Go(func() error { return c.run(ctx, i == len(segments)-1) })
		}
	}
	if err := group.Wait(); err != nil {
		return report, err
	}
	found := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(checks)) {
		chain, faults := join(name, checks[name], against.Pruned)
		report.Chains, report.Faults = append(report.Chains, chain), append(report.Faults, faults...)
		for _, c := range checks[name] {
			for _, head := range c.found {
				found[head] = true
			}
		}
	}
	if len(report.Faults) > 0 { // a fault hides the heads behind it
		return report, nil
	}
	for _, name := range slices.Sorted(maps.Keys(marks)) {
		if m := marks[name]; !found[string(m.head[:])] && (!against.Pruned || len(chains[name]) > 0 && chains[name][0].first <= m.seq) {
			report.Faults = append(report.Faults, fmt.Sprintf("record %d of the chain %s is missing: the log was cut off or rewritten", m.seq, name))
		}
	}
	for _, head := range against.Heads {
		if !found[head] {
			report.Faults = append(report.Faults, fmt.Sprintf("no record has the hash %.64q: the log was cut off or rewritten, or the head is another log's", head))
		}
	}
	report.OK = len(report.Faults) == 0
	return report, nil
}

// A check follows the chain through one segment, up to its first fault.
type check struct {
	segment
	heads map[string]bool
	found []string

	records    uint64
	repairs    int
	offset     int64
	prev, head hash // before the first record, and of the last
	fault      string
	torn       bool
}

func (c *check) run(ctx context.Context, last bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := c.lines(0, c.visit)
	if err == nil && c.torn && last {
		// A live broker may be in the middle of writing that line.
		const longEnough = 100 * time.Millisecond
		time.Sleep(longEnough)
		c.fault = ""
		before := c.records
		err = c.lines(c.offset, func(line []byte) bool { return c.visit(line) && c.records == before })
	}
	return err
}

func (c *check) visit(line []byte) bool {
	f, err := parseFrame(line)
	switch c.torn = line[len(line)-1] != '\n'; {
	case c.torn:
		c.fault = "the record is cut off"
	case err != nil:
		c.fault = err.Error()
	case hashOf(f.hashed) != hash(f.hash):
		c.fault = "the record was edited: it does not match its hash"
	case f.seq != c.first+c.records:
		c.fault = fmt.Sprintf("record %d stands where record %d should: records were removed or moved", f.seq, c.first+c.records)
	case c.records > 0 && hash(f.prev) != c.head:
		c.fault = "the record does not follow from the one before: one of them was replaced"
	}
	if c.fault != "" {
		return false
	}
	if c.records == 0 {
		c.prev = hash(f.prev)
	}
	c.records, c.head, c.offset = c.records+1, hash(f.hash), c.offset+int64(len(line))
	if bytes.HasPrefix(f.fields, []byte(`"type":"`+Repair+`"`)) {
		c.repairs++
	}
	if c.heads[string(f.hash)] {
		c.found = append(c.found, string(f.hash))
	}
	return true
}

func join(name string, checks []*check, pruned bool) (chain api.AuditChain, faults []string) {
	chain.Name = name
	next, head, known := uint64(1), origin(), !pruned
	for _, c := range checks {
		switch {
		case !known:
		case c.first > next && next == 1:
			faults = append(faults, fmt.Sprintf("%s: records 1 to %d are missing; if old files were removed on purpose, pass --pruned", c.path, c.first-1))
		case c.first > next:
			faults = append(faults, fmt.Sprintf("%s: records %d to %d are missing before this file", c.path, next, c.first-1))
		case c.first < next || c.records > 0 && c.prev != head:
			faults = append(faults, c.path+":1: the file does not follow from the one before")
		}
		if c.fault != "" {
			faults = append(faults, fmt.Sprintf("%s:%d: %s", c.path, c.records+1, c.fault))
		}
		if c.records > 0 {
			head = c.head
			chain.Head = string(head[:])
		}
		next, known = c.first+c.records, c.fault == "" && (c.records > 0 || known && c.first == next)
		chain.Records += c.records
		chain.Repairs += c.repairs
	}
	return chain, faults
}
