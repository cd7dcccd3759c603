package main

import (
	"runtime"

	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/native"
)

// backends are what --isolate can name.
var backends = map[string]isolate.Open{
	"native": native.Open,
}

func defaultBackend() string {
	if runtime.GOOS == "linux" {
		return "native"
	}
	return "docker"
}
