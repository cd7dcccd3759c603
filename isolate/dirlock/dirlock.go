// Package dirlock marks directories as in use with flock, which the kernel lets go of when a process
// dies. So a directory that nobody holds is one that may be swept up. Closing the file unlocks it.
package dirlock

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// try takes flock's lock on a directory. It gives os.ErrNotExist if the directory was moved
// or deleted by the holder before, and EWOULDBLOCK if it is held now.
func try(dir string, how int) (*os.File, error) {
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

// Wait takes a syscall.LOCK_SH or syscall.LOCK_EX lock. It polls, since a blocked flock cannot be cancelled.
func Wait(ctx context.Context, dir string, how int) (*os.File, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		file, err := try(dir, how)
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

// Make gives a directory that is locked exclusively, making it if need be.
func Make(ctx context.Context, dir string) (*os.File, error) {
	for {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		// Its last holder, or a sweep, may delete it before the lock is ours.
		if held, err := Wait(ctx, dir, syscall.LOCK_EX); !errors.Is(err, os.ErrNotExist) {
			return held, err
		}
	}
}

// EachUnlocked visits, under its lock, each entry of dir that nobody holds.
func EachUnlocked(dir string, visit func(path string) error) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if held, busy := try(filepath.Join(dir, entry.Name()), syscall.LOCK_EX); busy == nil {
			err = errors.Join(err, visit(held.Name()), held.Close())
		}
	}
	return err
}
