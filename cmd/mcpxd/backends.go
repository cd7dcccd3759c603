package main

import (
	"runtime"

	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/containerd"
	"mcpx.dev/mcpx/isolate/docker"
	"mcpx.dev/mcpx/isolate/native"
	"mcpx.dev/mcpx/isolate/oci"
)

// backends are what --isolate can name.
var backends = map[string]isolate.Open{
	"native":     native.Open,
	"runc":       oci.Runc.Open,
	"crun":       oci.Crun.Open,
	"runsc":      oci.Runsc.Open,
	"containerd": containerd.Open,
	"docker":     docker.Open,
}

func defaultBackend() string {
	if runtime.GOOS == "linux" {
		return "native"
	}
	return "docker"
}
