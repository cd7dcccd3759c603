package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A mark is the last record of a chain that is known to be on disk. It is kept in the chain's lock
// file, and shows that the chain lost its end even to someone who kept no head.
type mark struct {
	seq  uint64
	head hash
}

func lockPath(dir, chain string) string { return filepath.Join(dir, "."+chain+".lock") }

// readMark gives the zero mark if there is none.
func readMark(dir, chain string) (m mark) {
	text, _ := os.ReadFile(lockPath(dir, chain))
	var v int
	var head string
	if _, err := fmt.Sscanf(string(text), "%d %d %s", &v, &m.seq, &head); err != nil || v != version || len(head) != hashSize {
		return mark{}
	}
	return mark{m.seq, hash([]byte(head))}
}

func readMarks(dir string) map[string]mark {
	marks := map[string]mark{}
	entries, _ := os.ReadDir(dir) // listing the chains reports the error
	for _, entry := range entries {
		chain, isLock := strings.CutSuffix(strings.TrimPrefix(entry.Name(), "."), ".lock")
		if !isLock {
			continue
		}
		if m := readMark(dir, chain); m.seq > 0 {
			marks[chain] = m
		}
	}
	return marks
}

// write is of fixed width, so that it overwrites the last mark in place.
func (m mark) write(lock *os.File) {
	_, _ = lock.WriteAt(fmt.Appendf(nil, "%d %020d %s\n", version, m.seq, m.head[:]), 0) // an older mark is still true
}
