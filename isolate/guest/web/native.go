package web

import (
	"time"

	"modernc.org/libc"
	c "modernc.org/libquickjs"
	"modernc.org/quickjs"
	"modernc.org/quickjs/intl"

	"mcpx.dev/mcpx/images/script"
	"mcpx.dev/mcpx/isolate/guest/engine"
)

// newNative makes the object that images/script/src/web/native.ts describes.
func newNative(vm *quickjs.VM, e *engine.Engine, global engine.Value) (engine.Value, error) {
	// The intl package uses the VM, which allows that only inside a function that was registered with it.
	const door = "door"
	began := time.Now()
	err := vm.RegisterHostFunc(door, func(args []any) (any, error) {
		if args[0] == "now" {
			return time.Since(began).Seconds() * 1000, nil
		}
		return nil, intl.Register(vm, intl.TimeZone("UTC"))
	})
	if err != nil {
		return engine.Undefined, err
	}
	native := c.XJS_NewObjectProto(e.TLS, e.Context, engine.Value{Ftag: c.EJS_TAG_NULL})
	e.Set(native, door+"\x00", e.Get(global, door))
	name := e.Atom(door)
	c.XJS_DeleteProperty(e.TLS, e.Context, global, name, 0)
	c.XJS_FreeAtom(e.TLS, e.Context, name)

	method := func(name string, f any, arity int32) {
		e.Set(native, name, c.XJS_NewCFunction2(e.TLS, e.Context, engine.Function(f), engine.Constant(name), arity, c.EJS_CFUNC_generic, 0))
	}
	method("load\x00", callLoad, 1)
	method("convert\x00", callConvert, 4)
	return native, nil
}

// load gives what a group provides. It runs the group's code the first time, and keeps the result in native.
func load(e *engine.Engine, native engine.Value, group string) engine.Value {
	if loaded := e.Get(native, group); loaded.Ftag == c.EJS_TAG_OBJECT {
		return loaded
	}
	code, err := script.Bytecode("web/" + group)
	if err != nil {
		return engine.Undefined
	}
	compiled := staged(e, code, func(at uintptr, size c.Tsize_t) engine.Value {
		return c.XJS_ReadObject(e.TLS, e.Context, at, size, c.MJS_READ_OBJ_BYTECODE)
	})
	if compiled == engine.Exception {
		return compiled
	}
	install := c.XJS_EvalFunction(e.TLS, e.Context, compiled)
	defer e.Free(install)
	return e.Apply(install, engine.Undefined, native)
}

func callLoad(tls *libc.TLS, context uintptr, native engine.Value, _ int32, argv uintptr) engine.Value {
	e, leave := engine.Enter(tls, context)
	defer leave()
	return e.WithBytes(engine.Values(argv, 1)[0], func(group []byte, _ uintptr) engine.Value { return load(e, native, string(group)) })
}

// callConvert is convert(operation, input, start, end), where input is a string or part of an
// ArrayBuffer. It gives a string or an ArrayBuffer, or undefined for input that is not valid.
func callConvert(tls *libc.TLS, context uintptr, _ engine.Value, _ int32, argv uintptr) engine.Value {
	e, leave := engine.Enter(tls, context)
	defer leave()
	args := engine.Values(argv, 4) // QuickJS pads them to the arity
	// First, since reading a number can run code that shrinks the buffer.
	start, end := max(int(e.Number(args[2])), 0), max(int(e.Number(args[3])), 0)
	return e.WithBytes(args[0], func(operation []byte, _ uintptr) engine.Value {
		return e.WithBytes(args[1], func(input []byte, _ uintptr) engine.Value {
			if args[1].Ftag == c.EJS_TAG_OBJECT {
				input = input[min(start, end, len(input)):min(end, len(input))]
			}
			output, isText, err := convert(string(operation), input)
			if err != nil {
				return engine.Undefined
			}
			return staged(e, output, func(at uintptr, size c.Tsize_t) engine.Value {
				if isText {
					return c.XJS_NewStringLen(tls, context, at, size)
				}
				return c.XJS_NewArrayBufferCopy(tls, context, at, size)
			})
		})
	})
}

// staged lends use a copy of data in C memory, with a NUL beyond its end.
func staged(e *engine.Engine, data []byte, use func(at uintptr, size c.Tsize_t) engine.Value) engine.Value {
	at := libc.Xmalloc(e.TLS, libc.Tsize_t(len(data)+1))
	if at == 0 {
		return c.XJS_ThrowOutOfMemory(e.TLS, e.Context)
	}
	defer libc.Xfree(e.TLS, at)
	memory := libc.GoBytes(at, len(data)+1)
	memory[copy(memory, data)] = 0
	return use(at, c.Tsize_t(len(data)))
}
