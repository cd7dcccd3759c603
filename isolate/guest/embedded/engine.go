package embedded

import (
	"encoding/binary"
	"reflect"
	"unsafe"

	"modernc.org/libc"
	c "modernc.org/libquickjs"
	"modernc.org/quickjs"
)

// engine is the C interface under a quickjs.VM. The VM's own has no rejection tracker, script
// names or byte arrays, and converts every argument by reflection.
type engine struct {
	tls     *libc.TLS
	runtime uintptr
	context uintptr
	scratch uintptr // C memory for out-parameters
}

type value = c.TJSValue

const valueSize = int(unsafe.Sizeof(value{}))

var (
	undefined = value{Ftag: c.EJS_TAG_UNDEFINED}
	exception = value{Ftag: c.EJS_TAG_EXCEPTION}
)

func engineOf(vm *quickjs.VM) *engine {
	fields := reflect.ValueOf(vm).Elem()
	runtime := fields.FieldByName("runtime").Elem()
	tls := (*libc.TLS)(runtime.FieldByName("tls").UnsafePointer())
	return &engine{
		tls:     tls,
		runtime: uintptr(runtime.FieldByName("cRuntime").Uint()),
		context: uintptr(fields.FieldByName("cContext").Uint()),
		scratch: libc.Xcalloc(tls, 1, 8),
	}
}

// function gives a top-level Go function in the form that translated C calls.
func function(f any) uintptr { return (*[2]uintptr)(unsafe.Pointer(&f))[1] }

// values views an array of values in C memory.
func values(at uintptr, n int) []value {
	return unsafe.Slice((*value)(unsafe.Pointer(unsafe.SliceData(libc.GoBytes(at, n*valueSize)))), n)
}

// constant gives a string literal, which ends in NUL and never moves, as a C string.
func constant(literal string) uintptr { return uintptr(unsafe.Pointer(unsafe.StringData(literal))) }

func float(n float64) value {
	v := value{Ftag: c.EJS_TAG_FLOAT64}
	*(*float64)(unsafe.Pointer(&v)) = n
	return v
}

func (e *engine) free(v value) { c.XFreeValue(e.tls, e.context, v) }

func (e *engine) number(v value) float64 {
	c.XJS_ToFloat64(e.tls, e.context, e.scratch, v)
	return *(*float64)(unsafe.Pointer(unsafe.SliceData(libc.GoBytes(e.scratch, 8))))
}

func (e *engine) scratchLength() int {
	return int(binary.NativeEndian.Uint64(libc.GoBytes(e.scratch, 8)))
}

// withBytes lends use the bytes of an ArrayBuffer, or a string as UTF-8 with a NUL beyond its end.
func (e *engine) withBytes(v value, use func(data []byte, at uintptr) value) value {
	if v.Ftag == c.EJS_TAG_OBJECT {
		at := c.XJS_GetArrayBuffer(e.tls, e.context, e.scratch, v)
		return use(libc.GoBytes(at, e.scratchLength()), at)
	}
	at := c.XJS_ToCStringLen2(e.tls, e.context, e.scratch, v, 0)
	if at == 0 {
		return exception
	}
	defer c.XJS_FreeCString(e.tls, e.context, at)
	return use(libc.GoBytes(at, e.scratchLength()), at)
}

func (e *engine) set(object value, name string, v value) {
	c.XJS_SetPropertyStr(e.tls, e.context, object, constant(name), v)
}

// call calls a method of object, and drops what it gives.
func (e *engine) call(object value, name string, args ...value) {
	argv := e.tls.Alloc(len(args) * valueSize)
	defer e.tls.Free(len(args) * valueSize)
	copy(values(argv, len(args)), args)
	method := c.XJS_GetPropertyStr(e.tls, e.context, object, constant(name))
	e.free(c.XJS_Call(e.tls, e.context, method, object, int32(len(args)), argv))
	e.free(method)
}
