//go:build deps

// Package zdeps holds requirements in go.mod until the packages that use them exist.
package zdeps

import (
	_ "cel.dev/cel-go/cel"
	_ "cel.dev/cel-go/ext"
	_ "github.com/containerd/containerd/v2/client"
	_ "github.com/containerd/containerd/v2/core/remotes/docker"
	_ "github.com/containerd/containerd/v2/pkg/archive"
	_ "github.com/containerd/containerd/v2/plugins/content/local"
	_ "github.com/docker/docker/client"
	_ "github.com/docker/docker/pkg/stdcopy"
	_ "github.com/elastic/go-seccomp-bpf"
	_ "github.com/evanw/esbuild/pkg/api"
	_ "github.com/go-json-experiment/json"
	_ "github.com/go-sourcemap/sourcemap"
	_ "github.com/google/jsonschema-go/jsonschema"
	_ "github.com/modelcontextprotocol/go-sdk/auth"
	_ "github.com/modelcontextprotocol/go-sdk/mcp"
	_ "github.com/opencontainers/runtime-spec/specs-go"
	_ "github.com/pb33f/libopenapi"
	_ "github.com/rogpeppe/go-internal/testscript"
	_ "github.com/spf13/cobra"
	_ "github.com/tailscale/hujson"
	_ "github.com/zalando/go-keyring"
	_ "go.yaml.in/yaml/v3"
	_ "golang.org/x/oauth2"
	_ "golang.org/x/sync/singleflight"
	_ "golang.org/x/term"
	_ "modernc.org/quickjs"
	_ "modernc.org/quickjs/intl"
	_ "pgregory.net/rapid"
)
