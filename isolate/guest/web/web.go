// Package web gives the embedded runtime the web and Node globals that scripts reach for. They are
// written in images/script/src/web, in groups that load on first touch, and leave heavy work to Go.
package web

import (
	"fmt"
	"time"
	_ "time/tzdata" // a container has no files

	"modernc.org/quickjs"
	"modernc.org/quickjs/intl"

	"mcpx.dev/mcpx/images/script"
)

// The functions below reach the hooks through this global, which they delete.
const doorway = "__mcpx_web"

// Install plants a hook for each global. Every container pays for it, so it does nothing more.
func Install(vm *quickjs.VM) error {
	began := time.Now()
	err := vm.RegisterHostFunc(doorway, func(args []any) (any, error) {
		switch request := args[0].(string); request {
		case "now":
			return time.Since(began).Seconds() * 1000, nil
		case "convert":
			return nil, defineConvert(vm, doorway+"\x00")
		case "icu":
			return nil, intl.Register(vm, intl.TimeZone("UTC"))
		default:
			code, err := script.Bundle("web/" + request)
			return code, err
		}
	})
	if err != nil {
		return err
	}
	hooks, err := script.Bundle("web/hooks")
	if err == nil {
		_, err = vm.Eval(hooks, quickjs.EvalGlobal)
	}
	if err != nil {
		return fmt.Errorf("installing the web globals: %w", err)
	}
	return nil
}
