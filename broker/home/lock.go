package home

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// ErrClaimed says that a live broker has the directory.
var ErrClaimed = errors.New("another broker is running")

// Claim makes dir this broker's until the returned file is closed by every process that has it.
func Claim(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(dir, "broker.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = ErrClaimed
		}
		return nil, err
	}
	return lock, nil
}

// ClaimPrivateDir claims a directory for a --no-daemon broker. Directories are reused,
// so that each such broker sweeps up after one that crashed.
func (h Home) ClaimPrivateDir() (string, *os.File, error) {
	if err := h.Make(); err != nil {
		return "", nil, err
	}
	for slot := 0; ; slot++ {
		dir := filepath.Join(h.Run, "private", strconv.Itoa(slot))
		if lock, err := Claim(dir); !errors.Is(err, ErrClaimed) {
			return dir, lock, err
		}
	}
}
