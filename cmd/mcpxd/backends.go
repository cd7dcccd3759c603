package main

import (
	"runtime"

	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/containerd"
	"mcpx.dev/mcpx/isolate/docker"
	"mcpx.dev/mcpx/isolate/engine"
	"mcpx.dev/mcpx/isolate/kubernetes"
	"mcpx.dev/mcpx/isolate/native"
	"mcpx.dev/mcpx/isolate/oci"
)

// backends are what --isolate can name.
var backends = map[string]isolate.Open{
	"native":     native.Open,
	"runc":       engine.WithStaticGuest(oci.Runc.Open),
	"crun":       engine.WithStaticGuest(oci.Crun.Open),
	"runsc":      engine.WithStaticGuest(oci.Runsc.Open),
	"containerd": engine.WithStaticGuest(containerd.Open),
	"docker":     engine.WithStaticGuest(docker.Open),
	"kubernetes": kubernetes.Open,
}

func defaultBackend() string {
	if runtime.GOOS == "linux" {
		return "native"
	}
	return "docker"
}
