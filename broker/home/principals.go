package home

import (
	"encoding/hex"
	"os"
	"path/filepath"
)

// PerPrincipal is a directory that has one of its own for each principal.
type PerPrincipal string

// Dir is a principal's directory.
func (p PerPrincipal) Dir(principal string) string {
	return filepath.Join(string(p), hex.EncodeToString([]byte(principal)))
}

// Principals lists those that have a directory.
func (p PerPrincipal) Principals() (principals []string) {
	entries, _ := os.ReadDir(string(p))
	for _, entry := range entries {
		if name, err := hex.DecodeString(entry.Name()); err == nil {
			principals = append(principals, string(name))
		}
	}
	return principals
}
