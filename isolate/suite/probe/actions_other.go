//go:build !linux

package main

import "errors"

func act(string, string) (string, error) { return "", errors.ErrUnsupported }
