// Package embedded runs a script on QuickJS, inside the guest. The event loop and the script API are
// JavaScript (images/script/src/embedded.entry.ts); this package gives them the channel and a clock.
package embedded

import (
	"errors"
	"io"
	"math"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
	"modernc.org/libc"
	c "modernc.org/libquickjs"
	"modernc.org/quickjs"

	"mcpx.dev/mcpx/images/script"
	"mcpx.dev/mcpx/isolate/guest/engine"
	"mcpx.dev/mcpx/isolate/guest/web"
	"mcpx.dev/mcpx/isolate/wire"
)

type value = engine.Value

// host is the one runtime of this process. C calls back through plain functions, which find it here.
var host struct {
	*engine.Engine
	native  value
	in      int32
	reader  *wire.Reader
	writer  *wire.Writer
	started time.Time
}

// The properties of the script's "native" object. C finds each by its index.
var natives = [...]struct {
	name  string
	arity int32
	run   func(args []value) value
}{
	{"write\x00", 4, write},
	{"read\x00", 1, read},
	{"evaluate\x00", 1, evaluate},
	{"runMicrotasks\x00", 0, runMicrotasks},
	{"now\x00", 0, now},
	{"halt\x00", 0, halt},
}

// Serve says wire.Ready, and serves one run. It returns only if it cannot start;
// the process exits when the channel closes.
func Serve(in, out *os.File) error {
	runtime.UnlockOSThread() // every thread is confined by now, and a locked one is dear to reschedule
	vm, err := quickjs.NewVM()
	if err != nil {
		return err
	}
	if err := web.Install(vm); err != nil {
		return err
	}
	host.Engine, host.started = engine.Of(vm), time.Now()
	host.in, host.reader, host.writer = int32(in.Fd()), wire.NewReader(quick(in)), wire.NewWriter(out)

	host.native = c.XJS_NewObject(host.TLS, host.Context)
	for i, native := range natives {
		host.Set(host.native, native.name, c.XJS_NewCFunction2(host.TLS, host.Context,
			engine.Function(callNative), engine.Constant(native.name), native.arity, c.EJS_CFUNC_generic_magic, int32(i)))
	}
	host.Set(c.XJS_GetGlobalObject(host.TLS, host.Context), "native\x00", c.XDupValue(host.TLS, host.Context, host.native))
	c.XJS_SetHostPromiseRejectionTracker(host.TLS, host.Runtime, engine.Function(trackRejection), 0)

	loop, err := script.Bytecode("embedded")
	if err != nil {
		return err
	}
	_, err = vm.EvalBytecode(loop)
	return errors.Join(errors.New("the event loop ended"), err)
}

// QuickJS pads the arguments to the function's arity.
func callNative(_ *libc.TLS, _ uintptr, _ value, _ int32, argv uintptr, index int32) value {
	return natives[index].run(engine.Values(argv, int(natives[index].arity)))
}

func trackRejection(_ *libc.TLS, _ uintptr, promise, reason value, handled int32, _ uintptr) {
	host.Call(host.native, "onRejection\x00", promise, reason, c.XNewInt32(host.TLS, host.Context, handled))
}

// leaveOn ends the process when the channel fails: the broker has ended the run, or is gone.
func leaveOn(err error) {
	if err != nil {
		os.Exit(0)
	}
}

func write(args []value) value {
	frame := wire.Frame{Type: wire.Type(host.Number(args[0])), ID: uint32(host.Number(args[1]))}
	return host.WithBytes(args[2], func(head []byte, _ uintptr) value {
		return host.WithBytes(args[3], func(body []byte, _ uintptr) value {
			frame.Head, frame.Body = head, body
			leaveOn(host.writer.Write(frame))
			return engine.Undefined
		})
	})
}

func read(args []value) value {
	if wait := host.Number(args[0]); wait >= 0 && !host.reader.Buffered() {
		// An interrupted poll reads as a short wait, and the loop asks again.
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: host.in, Events: unix.POLLIN}}, int(math.Ceil(wait))); ready <= 0 {
			return engine.Undefined
		}
	}
	header, err := host.reader.Next()
	leaveOn(err)
	// Straight into C memory, which is freed at once rather than at Go's next collection.
	head := libc.Xmalloc(host.TLS, libc.Tsize_t(header.Head+header.Body+1))
	if head == 0 {
		return c.XJS_ThrowOutOfMemory(host.TLS, host.Context)
	}
	defer libc.Xfree(host.TLS, head)
	_, err = io.ReadFull(host.reader, libc.GoBytes(head, int(header.Head+header.Body)))
	leaveOn(err)

	newBody := c.XJS_NewStringLen
	if header.Type == wire.ReplyBytes {
		newBody = c.XJS_NewArrayBufferCopy
	}
	body := newBody(host.TLS, host.Context, head+uintptr(header.Head), c.Tsize_t(header.Body))
	if body == engine.Exception {
		return body
	}
	frame := c.XJS_NewObject(host.TLS, host.Context)
	host.Set(frame, "type\x00", c.XNewInt32(host.TLS, host.Context, int32(header.Type)))
	host.Set(frame, "id\x00", c.XNewInt32(host.TLS, host.Context, int32(header.ID)))
	host.Set(frame, "head\x00", c.XJS_NewStringLen(host.TLS, host.Context, head, c.Tsize_t(header.Head)))
	host.Set(frame, "body\x00", body)
	return frame
}

func evaluate(args []value) value {
	return host.WithBytes(args[0], func(code []byte, at uintptr) value {
		return c.XJS_Eval(host.TLS, host.Context, at, c.Tsize_t(len(code)), engine.Constant("script.js\x00"), c.MJS_EVAL_TYPE_GLOBAL)
	})
}

func runMicrotasks([]value) value {
	for {
		switch outcome := c.XJS_ExecutePendingJob(host.TLS, host.Runtime, host.Scratch); {
		case outcome < 0:
			return engine.Exception
		case outcome == 0:
			return engine.Undefined
		}
	}
}

func now([]value) value {
	return engine.Float(time.Since(host.started).Seconds() * 1000)
}

// halt waits to be destroyed, so that the broker can still read what the process used.
func halt([]value) value {
	_, _ = io.Copy(io.Discard, host.reader)
	os.Exit(0)
	return engine.Undefined
}
