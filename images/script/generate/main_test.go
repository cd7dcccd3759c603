package main

import (
	"bytes"
	"os"
	"testing"
)

func TestCommittedBundlesMatchTheirSource(t *testing.T) {
	bundles, err := bundle("..")
	if err != nil || len(bundles) == 0 {
		t.Fatalf("%d bundles: %v", len(bundles), err)
	}
	for _, file := range bundles {
		if committed, _ := os.ReadFile(file.Path); !bytes.Equal(committed, file.Contents) {
			t.Errorf("%s is stale; run go generate ./images/script", file.Path)
		}
	}
}
