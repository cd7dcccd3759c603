// Command generate bundles the script API's TypeScript into dist/, which is committed so that
// building mcpx needs nothing but Go.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	esbuild "github.com/evanw/esbuild/pkg/api"
)

func main() {
	bundles, err := bundle(".")
	if err != nil {
		log.Fatal(err)
	}
	for _, file := range bundles {
		if err := os.MkdirAll(filepath.Dir(file.Path), 0o755); err != nil {
			log.Fatal(err)
		}
		if err := os.WriteFile(file.Path, file.Contents, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// bundle turns each src/**/NAME.entry.ts into a file in dist/: a script that exports nothing
// and finds what it needs in a free variable, which its entry file declares.
func bundle(dir string) ([]esbuild.OutputFile, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	result := esbuild.Build(esbuild.BuildOptions{
		AbsWorkingDir:    dir,
		EntryPoints:      []string{"src/**/*.entry.ts"},
		Outbase:          "src",
		Outdir:           "dist",
		Bundle:           true,
		Format:           esbuild.FormatIIFE,
		Platform:         esbuild.PlatformNeutral,
		MainFields:       []string{"module", "main"},
		External:         []string{"node:*"},
		Target:           esbuild.ES2023,
		MinifyWhitespace: true,
		MinifySyntax:     true,
	})
	if len(result.Errors) > 0 {
		return nil, fmt.Errorf("%s", esbuild.FormatMessages(result.Errors, esbuild.FormatMessagesOptions{}))
	}
	for i := range result.OutputFiles {
		if err := precompile(&result.OutputFiles[i]); err != nil {
			return nil, err
		}
	}
	return result.OutputFiles, nil
}
