package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// tryLock takes flock's lock on a directory. It gives os.ErrNotExist if the directory was moved
// or deleted by the holder before, and EWOULDBLOCK if it is held now.
func tryLock(dir string, how int) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB); err != nil {
		file.Close()
		return nil, &os.PathError{Op: "lock", Path: dir, Err: err}
	}
	held, _ := file.Stat()
	if now, _ := os.Stat(dir); !os.SameFile(held, now) {
		file.Close()
		return nil, &os.PathError{Op: "lock", Path: dir, Err: os.ErrNotExist}
	}
	return file, nil
}

// lock waits for tryLock by polling, since a blocked flock cannot be cancelled.
func lock(ctx context.Context, dir string, how int) (*os.File, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		file, err := tryLock(dir, how)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return file, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

// eachUnlocked visits, under its lock, each entry of dir that nobody holds.
func eachUnlocked(dir string, visit func(path string) error) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if held, busy := tryLock(filepath.Join(dir, entry.Name()), syscall.LOCK_EX); busy == nil {
			err = errors.Join(err, visit(held.Name()), held.Close())
		}
	}
	return err
}
