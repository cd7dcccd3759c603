// Package web gives the embedded runtime the web and Node globals that scripts reach for. They are
// written in images/script/src/web, in groups that load on first touch, and leave heavy work to Go.
package web

import (
	"errors"
	"strings"
	_ "time/tzdata" // a container has no files

	"modernc.org/libc"
	c "modernc.org/libquickjs"
	"modernc.org/quickjs"

	"mcpx.dev/mcpx/isolate/guest/engine"
)

// hooks says which group provides each property, under the name owner + name. C finds each by its index.
var hooks = [...]struct{ group, owner, name string }{
	{"text", "", "TextEncoder"},
	{"text", "", "TextDecoder"},
	{"text", "", "atob"},
	{"text", "", "btoa"},
	{"buffer", "", "Buffer"},
	{"url", "", "URL"},
	{"url", "", "URLSearchParams"},
	{"events", "", "AbortController"},
	{"events", "", "AbortSignal"},
	{"events", "", "Event"},
	{"events", "", "EventTarget"},
	{"events", "", "DOMException"},
	{"http", "", "Headers"},
	{"http", "", "Response"},
	{"misc", "", "structuredClone"},
	{"misc", "", "queueMicrotask"},
	{"misc", "", "performance"},
	{"misc", "", "crypto"},
	{"misc", "Array.", "fromAsync"},
	{"intl", "", "Intl"},
	{"intl", "Date.prototype.", "toLocaleString"},
	{"intl", "Date.prototype.", "toLocaleDateString"},
	{"intl", "Date.prototype.", "toLocaleTimeString"},
	{"intl", "Number.prototype.", "toLocaleString"},
	{"intl", "BigInt.prototype.", "toLocaleString"},
	{"intl", "Array.prototype.", "toLocaleString"},
	{"intl", "String.prototype.", "localeCompare"},
	{"intl", "String.prototype.", "toLocaleLowerCase"},
	{"intl", "String.prototype.", "toLocaleUpperCase"},
}

// Install plants an accessor for each global. Every container pays for it before its script arrives,
// so it parses no JavaScript.
func Install(vm *quickjs.VM) error {
	e := engine.Of(vm)
	global := c.XJS_GetGlobalObject(e.TLS, e.Context)
	defer e.Free(global)
	native, err := newNative(vm, e, global)
	if err != nil {
		return err
	}
	defer e.Free(native)

	data := e.TLS.Alloc(2 * engine.ValueSize)
	defer e.TLS.Free(2 * engine.ValueSize)
	for i, hook := range hooks {
		owner := c.XDupValue(e.TLS, e.Context, global)
		for name := range strings.FieldsFuncSeq(hook.owner, func(r rune) bool { return r == '.' }) {
			inner := e.Get(owner, name)
			e.Free(owner)
			owner = inner
		}
		copy(engine.Values(data, 2), []engine.Value{native, owner})
		accessor := c.XJS_NewCFunctionData(e.TLS, e.Context, engine.Function(touch), 0, int32(i), 2, data)
		name := e.Atom(hook.name)
		planted := c.XJS_DefinePropertyGetSet(e.TLS, e.Context, owner, name, accessor, c.XDupValue(e.TLS, e.Context, accessor), c.MJS_PROP_CONFIGURABLE)
		c.XJS_FreeAtom(e.TLS, e.Context, name)
		e.Free(owner)
		if planted <= 0 {
			return errors.New("cannot define the global " + hook.owner + hook.name)
		}
	}
	return nil
}

// touch is both getter and setter. Either way, the accessor gives way to a plain property.
func touch(tls *libc.TLS, context uintptr, this engine.Value, argc int32, argv uintptr, index int32, data uintptr) engine.Value {
	e, leave := engine.Enter(tls, context)
	defer leave()
	hook, native, owner := hooks[index], engine.Values(data, 2)[0], engine.Values(data, 2)[1]
	var value engine.Value
	if argc > 0 {
		owner, value = this, c.XDupValue(tls, context, engine.Values(argv, 1)[0])
	} else {
		// Loading can replace this very accessor, and so free its data.
		defer e.Free(c.XDupValue(tls, context, native))
		defer e.Free(c.XDupValue(tls, context, owner))
		group := load(e, native, hook.group)
		if group.Ftag == c.EJS_TAG_EXCEPTION {
			return group
		}
		value = e.Get(group, hook.owner+hook.name)
		e.Free(group)
	}
	name := e.Atom(hook.name)
	defer c.XJS_FreeAtom(tls, context, name)
	if c.XJS_DefinePropertyValue(tls, context, owner, name, c.XDupValue(tls, context, value), c.MJS_PROP_CONFIGURABLE|c.MJS_PROP_WRITABLE) < 0 {
		e.Free(value)
		return engine.Exception
	}
	return value
}
