package images

import (
	"errors"
	"path/filepath"
	"strings"

	"mcpx.dev/mcpx/isolate"
)

// TypeChecker gives the root that holds TypeScript's native compiler, found on searchPath.
// It checks the project that it is sent, and prints its statistics last.
func TypeChecker(searchPath string) (*isolate.Root, error) {
	root, err := fromHost("tsc", launch{
		programs: []string{"tsc"},
		args:     []string{"--project", "/tmp", "--pretty", "false", "--singleThreaded", "--diagnostics"},
	}, searchPath)
	if missing, ok := errors.AsType[*isolate.Unavailable](err); ok {
		missing.Remedy = "--typecheck needs TypeScript 7 or later, which is a native program: npm install --global typescript"
	}
	return root, err
}

// typeScriptFiles shows the compiler's directory, which has to hold the compiler, its declarations and nothing else.
func typeScriptFiles(program string) ([]isolate.Mount, error) {
	dir := filepath.Dir(program)
	for _, file := range glob(dir, "*") {
		if name := filepath.Base(file); !strings.HasPrefix(name, "tsc") && !strings.HasSuffix(name, ".d.ts") {
			return nil, errors.New("it is not laid out as npm's typescript package is")
		}
	}
	return []isolate.Mount{{Source: dir, Target: prefix + "/tsc"}}, nil
}
