package main

import (
	"path/filepath"
	"strings"

	esbuild "github.com/evanw/esbuild/pkg/api"
	c "modernc.org/libquickjs"
	"modernc.org/quickjs"

	"mcpx.dev/mcpx/isolate/guest/engine"
)

// precompile turns a bundle for the embedded runtime into its bytecode, which loads ten times faster
// than source: every container pays for that. Other bundles are left alone.
func precompile(file *esbuild.OutputFile) error {
	name, code := strings.TrimSuffix(filepath.Base(file.Path), ".entry.js"), string(file.Contents)
	switch {
	case filepath.Base(filepath.Dir(file.Path)) == "web":
		code = `"use strict";(native) => {` + code + `;return native.` + name + ` = native.exports}`
	case name != "embedded":
		return nil
	}
	vm, err := quickjs.NewVM()
	if err != nil {
		return err
	}
	defer vm.Close()
	e := engine.Of(vm)
	c.XJS_SetStripInfo(e.TLS, e.Runtime, c.MJS_STRIP_DEBUG)
	file.Path = filepath.Join(filepath.Dir(file.Path), name+".bytecode")
	file.Contents, err = vm.Compile(code, quickjs.EvalGlobal)
	return err
}
