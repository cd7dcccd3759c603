package audit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

const (
	defaultSegmentSize = 64 << 20
	syncDelay          = 500 * time.Millisecond
)

// Log appends to one chain. It is safe for parallel use.
type Log struct {
	dir, chain  string
	segmentSize int64
	lock        *os.File

	// syncing is held, before mu, through each sync, so that writers never wait for the disk.
	syncing sync.Mutex

	mu      sync.Mutex
	file    *os.File   // nil until the first record, and between segments
	retired []*os.File // full segments that await their last sync
	created bool       // whether the directory has an entry to sync
	size    int64
	seq     uint64
	head    hash
	torn    int64   // the bytes of a partial line at the file's end
	repair  *Record // a note of a torn line that is still to be written
	timer   *time.Timer
	calls   bool  // whether the record of a call awaits its sync
	failed  error // of the last sync, until a writer is told
	closed  bool

	object bytes.Buffer
	line   []byte
}

// Write appends a record and gives the chain's new head. Once it returns, the record outlives the
// process; within a second it is on disk. After an error nothing was added, and a call must not be sent.
func (l *Log) Write(r Record) (head string, err error) {
	if len(r.Args) > maxArgs { // not under the lock: it may be many megabytes
		r.Args, r.ArgsHash, r.ArgsBytes = nil, Hash(r.Args), len(r.Args)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		err = os.ErrClosed
	} else if err, l.failed = l.failed, nil; err == nil {
		err = l.mend()
	}
	if err == nil {
		err = l.append(&r)
	}
	if err != nil {
		return "", &WriteError{err}
	}
	return string(l.head[:]), nil
}

// WriteError says that a record could not be written.
type WriteError struct{ cause error }

func (e *WriteError) Error() string { return "cannot write the audit log: " + e.cause.Error() }
func (e *WriteError) Unwrap() error { return e.cause }

// Hint says what to do about it.
func (e *WriteError) Hint() string {
	return "no call is sent without its record; make room on the disk that holds the state directory"
}

// Head gives the hash of the chain's last record, or "" if it has none.
func (l *Log) Head() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.head == origin() {
		return ""
	}
	return string(l.head[:])
}

// mend drops a partial line, so that the next record starts a line of its own.
func (l *Log) mend() error {
	if l.torn > 0 {
		info, err := l.file.Stat()
		if err != nil {
			return err
		}
		l.size = max(info.Size()-l.torn, 0)
		if err := l.file.Truncate(l.size); err != nil {
			return err
		}
		l.torn = 0
	}
	if l.repair != nil {
		if err := l.append(l.repair); err != nil {
			return err
		}
		l.repair = nil
	}
	return nil
}

func (l *Log) append(r *Record) error {
	l.object.Reset()
	if err := r.encode(&l.object); err != nil {
		return err
	}
	var head hash
	l.line, head = appendLine(l.line[:0], l.seq+1, time.Now(), l.object.Bytes(), l.head)
	if len(l.line) > maxLine {
		return fmt.Errorf("a record of %d bytes is too large", len(l.line))
	}
	if err := l.rotate(); err != nil {
		return err
	}
	if n, err := l.file.Write(l.line); err != nil {
		if l.torn = int64(n); l.repair == nil {
			_ = l.mend() // or else the next Write does
		}
		return err
	}
	l.size, l.seq, l.head = l.size+int64(len(l.line)), l.seq+1, head
	l.calls = l.calls || r.Type == Call
	if l.timer == nil {
		l.timer = time.AfterFunc(syncDelay, func() { _ = l.sync() }) // the next Write reports it
	}
	return nil
}

// rotate starts a segment when the last is full. It also does, at most one sync late, when the last
// was moved or removed, since records must not go where nobody can find them.
func (l *Log) rotate() (err error) {
	if l.file != nil && (l.size >= l.segmentSize || l.timer == nil && !inPlace(l.file)) {
		l.retired, l.file = append(l.retired, l.file), nil
	}
	if l.file != nil {
		return nil
	}
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	l.file, err = os.OpenFile(segmentPath(l.dir, l.chain, l.seq+1), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	l.size, l.created = 0, true
	return err
}

func inPlace(f *os.File) bool {
	opened, err := f.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(f.Name())
	return err == nil && os.SameFile(opened, named)
}

func (l *Log) sync() (err error) {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	l.mu.Lock()
	file, done, created, lock, synced := l.file, l.retired, l.created, l.lock, mark{l.seq, l.head}
	l.retired, l.created, l.calls, l.timer = nil, false, false, nil
	l.mu.Unlock()

	if created {
		var dir *os.File
		if dir, err = os.Open(l.dir); err == nil {
			done = append(done, dir)
		}
	}
	if file != nil {
		err = errors.Join(err, file.Sync())
	}
	for _, f := range done {
		err = errors.Join(err, f.Sync(), f.Close())
	}
	if err != nil {
		l.mu.Lock()
		l.failed = err
		l.mu.Unlock()
	} else if lock != nil {
		synced.write(lock)
	}
	return err
}

// Close frees the chain. A solo chain waits for the disk only if a call's record is not there yet,
// so that a command which had no effect does not pay for a sync.
func (l *Log) Close() (err error) {
	l.mu.Lock()
	l.closed = true
	wait := l.calls || l.chain == mainChain && l.timer != nil
	if l.timer != nil {
		l.timer.Stop()
	}
	l.mu.Unlock()
	if wait {
		err = l.sync()
	}
	l.syncing.Lock()
	defer l.syncing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range append(l.retired, l.file, l.lock) {
		if f != nil {
			err = errors.Join(err, f.Close())
		}
	}
	l.retired, l.file, l.lock = nil, nil, nil
	return err
}
