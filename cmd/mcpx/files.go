package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/limits"
)

// These only keep an endless stream out of memory. The broker applies the run's own limits.
const (
	maxText  = 64 * limits.MiB
	maxInput = 128 * limits.MiB
)

func readAtMost(from io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it is larger than %s; send less", limits.FormatSize(limit))
	}
	return data, err
}

// readInside reads a file that an untrusted script's author may have laid: it follows no symlink out of dir.
func readInside(dir, name string, limit int64) ([]byte, error) {
	path := filepath.Join(dir, name)
	file, err := os.OpenInRoot(dir, name)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		if _, fromKernel := errors.AsType[syscall.Errno](err); fromKernel {
			return nil, fmt.Errorf("cannot read %s: %w", path, cause.Err)
		}
		return nil, api.Failf(api.KindUsage, "%s is a symlink out of its directory", path).WithHint("name the real file, or give - and use standard input")
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := readAtMost(file, limit)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return data, nil
}

// asText decodes what a read gave, as editors save it.
func asText(data []byte, err error) (string, error) {
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	}
	return string(data), err
}
