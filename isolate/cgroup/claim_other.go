//go:build !linux

package cgroup

import (
	"errors"
	"syscall"
)

// Claim finds nothing: cgroups are Linux's.
func Claim() (*Tree, error) { return nil, errors.New("cgroups need Linux") }

// Place gives attr as it is.
func (*Group) Place(attr *syscall.SysProcAttr) *syscall.SysProcAttr { return attr }
