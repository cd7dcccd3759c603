package web

import (
	"errors"
	"reflect"
	"unsafe"

	"modernc.org/libc"
	c "modernc.org/libquickjs"
	"modernc.org/quickjs"
)

// defineConvert makes callConvert a global. It goes beneath quickjs.VM, which cannot pass bytes.
// name is a literal that ends in NUL.
func defineConvert(vm *quickjs.VM, name string) error {
	fields := reflect.ValueOf(vm).Elem()
	tls := (*libc.TLS)(fields.FieldByName("runtime").Elem().FieldByName("tls").UnsafePointer())
	context := uintptr(fields.FieldByName("cContext").Uint())
	var callback any = callConvert
	cName := uintptr(unsafe.Pointer(unsafe.StringData(name)))
	function := c.XJS_NewCFunction2(tls, context, (*[2]uintptr)(unsafe.Pointer(&callback))[1], cName, convertArity, c.EJS_CFUNC_generic, 0)
	global := c.XJS_GetGlobalObject(tls, context)
	defer c.XFreeValue(tls, context, global)
	if c.XJS_SetPropertyStr(tls, context, global, cName, function) < 0 {
		return errors.New("globalThis is frozen, so this global cannot be loaded")
	}
	return nil
}

const convertArity = 4

// callConvert is convert(operation, input, start, end), where input is a string or part of an
// ArrayBuffer. It gives a string or an ArrayBuffer, or undefined for input that is not valid.
func callConvert(tls *libc.TLS, context uintptr, _ c.TJSValue, _ int32, argv uintptr) c.TJSValue {
	exception := c.TJSValue{Ftag: c.EJS_TAG_EXCEPTION}
	args := view[[convertArity]c.TJSValue](argv) // QuickJS pads them to the arity
	scratch := tls.Alloc(8)
	defer tls.Free(8)
	borrowed := func(at uintptr) []byte { return libc.GoBytes(at, int(*view[uint64](scratch))) }

	name := c.XJS_ToCStringLen2(tls, context, scratch, args[0], 0)
	if name == 0 {
		return exception
	}
	operation := string(borrowed(name))
	c.XJS_FreeCString(tls, context, name)

	var input []byte
	if args[1].Ftag == c.EJS_TAG_OBJECT {
		// First, since reading a number can run code that shrinks the buffer.
		var bounds [2]int
		for i := range bounds {
			if c.XJS_ToIndex(tls, context, scratch, args[2+i]) < 0 {
				return exception
			}
			bounds[i] = int(*view[uint64](scratch))
		}
		at := c.XJS_GetArrayBuffer(tls, context, scratch, args[1])
		if at == 0 {
			return exception
		}
		input = borrowed(at)
		end := min(bounds[1], len(input))
		input = input[min(bounds[0], end):end]
	} else {
		at := c.XJS_ToCStringLen2(tls, context, scratch, args[1], 0)
		if at == 0 {
			return exception
		}
		defer c.XJS_FreeCString(tls, context, at)
		input = borrowed(at)
	}

	output, isText, err := convert(operation, input)
	if err != nil {
		return c.TJSValue{Ftag: c.EJS_TAG_UNDEFINED}
	}
	// Translated C may not hold a pointer into Go's memory.
	staged := libc.Xmalloc(tls, libc.Tsize_t(len(output)+1))
	if staged == 0 {
		return c.XJS_ThrowOutOfMemory(tls, context)
	}
	defer libc.Xfree(tls, staged)
	copy(libc.GoBytes(staged, len(output)), output)
	if isText {
		return c.XJS_NewStringLen(tls, context, staged, c.Tsize_t(len(output)))
	}
	return c.XJS_NewArrayBufferCopy(tls, context, staged, c.Tsize_t(len(output)))
}

// view reads C memory as a T.
func view[T any](at uintptr) *T {
	return (*T)(unsafe.Pointer(unsafe.SliceData(libc.GoBytes(at, int(unsafe.Sizeof(*new(T)))))))
}
