package audit

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// A segment is one file of a chain.
type segment struct {
	path  string
	first uint64 // the sequence number of its first record
}

func segmentPath(dir, chain string, first uint64) string {
	return filepath.Join(dir, fmt.Sprintf("%s-%012d.jsonl", chain, first))
}

// listChains gives each chain's segments, oldest first.
func listChains(dir string) (map[string][]segment, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	chains := map[string][]segment{}
	for _, entry := range entries {
		stem, isLog := strings.CutSuffix(entry.Name(), ".jsonl")
		chain, number, _ := strings.Cut(stem, "-")
		if first, err := strconv.ParseUint(number, 10, 64); isLog && err == nil && first > 0 {
			chains[chain] = append(chains[chain], segment{filepath.Join(dir, entry.Name()), first})
		}
	}
	return chains, nil
}

// lines visits each line from an offset on, with its newline if it has one, until visit returns false.
// A line is valid only during its visit, and one longer than any record comes in pieces.
func (s segment) lines(from int64, visit func(line []byte) bool) error {
	f, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.Seek(from, io.SeekStart); err != nil {
		return err
	}
	for r := bufio.NewReaderSize(f, maxLine); ; {
		line, err := r.ReadSlice('\n')
		ended := errors.Is(err, io.EOF)
		if err != nil && !ended && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		if len(line) > 0 && !visit(line) || ended {
			return nil
		}
	}
}
