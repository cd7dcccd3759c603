// Package embedded runs a script on QuickJS, inside the guest. The event loop and the script API are
// JavaScript (images/script/src/embedded.entry.ts); this package gives them the channel and a clock.
package embedded

import (
	"errors"
	"io"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"
	"modernc.org/libc"
	c "modernc.org/libquickjs"
	"modernc.org/quickjs"

	"mcpx.dev/mcpx/images/script"
	"mcpx.dev/mcpx/isolate/guest/web"
	"mcpx.dev/mcpx/isolate/wire"
)

// host is the one runtime of this process. C calls back through plain functions, which find it here.
var host struct {
	*engine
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
	vm, err := quickjs.NewVM()
	if err != nil {
		return err
	}
	if err := web.Install(vm); err != nil {
		return err
	}
	host.engine, host.started = engineOf(vm), time.Now()
	host.in, host.reader, host.writer = int32(in.Fd()), wire.NewReader(in), wire.NewWriter(out)

	host.native = c.XJS_NewObject(host.tls, host.context)
	for i, native := range natives {
		host.set(host.native, native.name, c.XJS_NewCFunction2(host.tls, host.context,
			function(callNative), constant(native.name), native.arity, c.EJS_CFUNC_generic_magic, int32(i)))
	}
	host.set(c.XJS_GetGlobalObject(host.tls, host.context), "native\x00", c.XDupValue(host.tls, host.context, host.native))
	c.XJS_SetHostPromiseRejectionTracker(host.tls, host.runtime, function(trackRejection), 0)

	loop, err := script.Bundle("embedded")
	if err != nil {
		return err
	}
	_, err = vm.Eval(loop, quickjs.EvalGlobal)
	return errors.Join(errors.New("the event loop ended"), err)
}

// QuickJS pads the arguments to the function's arity.
func callNative(_ *libc.TLS, _ uintptr, _ value, _ int32, argv uintptr, index int32) value {
	return natives[index].run(values(argv, int(natives[index].arity)))
}

func trackRejection(_ *libc.TLS, _ uintptr, promise, reason value, handled int32, _ uintptr) {
	host.call(host.native, "onRejection\x00", promise, reason, c.XNewInt32(host.tls, host.context, handled))
}

// leaveOn ends the process when the channel fails: the broker has ended the run, or is gone.
func leaveOn(err error) {
	if err != nil {
		os.Exit(0)
	}
}

func write(args []value) value {
	frame := wire.Frame{Type: wire.Type(host.number(args[0])), ID: uint32(host.number(args[1]))}
	return host.withBytes(args[2], func(head []byte, _ uintptr) value {
		return host.withBytes(args[3], func(body []byte, _ uintptr) value {
			frame.Head, frame.Body = head, body
			leaveOn(host.writer.Write(frame))
			return undefined
		})
	})
}

func read(args []value) value {
	if wait := host.number(args[0]); wait >= 0 && !host.reader.Buffered() {
		// An interrupted poll reads as a short wait, and the loop asks again.
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: host.in, Events: unix.POLLIN}}, int(math.Ceil(wait))); ready <= 0 {
			return undefined
		}
	}
	header, err := host.reader.Next()
	leaveOn(err)
	// Straight into C memory, which is freed at once rather than at Go's next collection.
	head := libc.Xmalloc(host.tls, libc.Tsize_t(header.Head+header.Body+1))
	if head == 0 {
		return c.XJS_ThrowOutOfMemory(host.tls, host.context)
	}
	defer libc.Xfree(host.tls, head)
	_, err = io.ReadFull(host.reader, libc.GoBytes(head, int(header.Head+header.Body)))
	leaveOn(err)

	newBody := c.XJS_NewStringLen
	if header.Type == wire.ReplyBytes {
		newBody = c.XJS_NewArrayBufferCopy
	}
	body := newBody(host.tls, host.context, head+uintptr(header.Head), c.Tsize_t(header.Body))
	if body == exception {
		return body
	}
	frame := c.XJS_NewObject(host.tls, host.context)
	host.set(frame, "type\x00", c.XNewInt32(host.tls, host.context, int32(header.Type)))
	host.set(frame, "id\x00", c.XNewInt32(host.tls, host.context, int32(header.ID)))
	host.set(frame, "head\x00", c.XJS_NewStringLen(host.tls, host.context, head, c.Tsize_t(header.Head)))
	host.set(frame, "body\x00", body)
	return frame
}

func evaluate(args []value) value {
	return host.withBytes(args[0], func(code []byte, at uintptr) value {
		return c.XJS_Eval(host.tls, host.context, at, c.Tsize_t(len(code)), constant("script.js\x00"), c.MJS_EVAL_TYPE_GLOBAL)
	})
}

func runMicrotasks([]value) value {
	for {
		switch outcome := c.XJS_ExecutePendingJob(host.tls, host.runtime, host.scratch); {
		case outcome < 0:
			return exception
		case outcome == 0:
			return undefined
		}
	}
}

func now([]value) value {
	return float(time.Since(host.started).Seconds() * 1000)
}

// halt waits to be destroyed, so that the broker can still read what the process used.
func halt([]value) value {
	_, _ = io.Copy(io.Discard, host.reader)
	os.Exit(0)
	return undefined
}
