// Command hostile stands in for mcpx-guest, as a runtime that a script has taken over.
// It is confined as usual, and then does the thing whose name is in the script.
package main

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"io"
	"log"
	"os"
	"runtime"

	"mcpx.dev/mcpx/isolate/confine"
	"mcpx.dev/mcpx/isolate/guest"
	"mcpx.dev/mcpx/isolate/wire"
)

func frame(kind wire.Type, head, body string) []byte {
	return append(header(kind, uint32(len(head)), uint32(len(body))), head+body...)
}

func header(kind wire.Type, head, body uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{byte(kind), 0, 0, 0, 1}, head), body)
}

func once(data ...[]byte) io.Reader { return bytes.NewReader(bytes.Join(data, nil)) }

type endless []byte

func (e endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat(e, len(p)/len(e))), nil }

var acts = map[string]io.Reader{
	"behave":          once(frame(wire.Done, `{}`, `"fine"`)),
	"noise":           io.MultiReader(once([]byte{0xff}), rand.Reader),
	"broker-frame":    once(frame(wire.Run, "", "")),
	"bad-head":        once(frame(wire.Request, `{"op":`, "")),
	"admin-op":        once(frame(wire.Request, `{"op":"stop"}`, "")),
	"bad-value":       once(frame(wire.Done, `{}`, `1,"calls":[]`)),
	"huge-head":       once(header(wire.Request, 1<<32-1, 0)),
	"huge-call":       once(header(wire.Request, 13, 1<<32-1), []byte(`{"op":"call"}`)),
	"huge-output":     io.MultiReader(once(header(wire.Stdout, 0, 1<<32-1)), endless("x")),
	"half-frame":      once(header(wire.Stdout, 0, 10), []byte("abc")),
	"endless-empties": endless(frame(wire.Stdout, "", "")),
	"endless-calls":   endless(frame(wire.Request, `{"op":"call","ns":"none","name":"x"}`, "{}")),
	"never-reads":     endless(frame(wire.Request, `{"op":"state.keys"}`, "")),
	"forged-denial":   once(frame(wire.Done, `{"error":{"message":"no","kind":"denied","request":7}}`, "")),
	"other-identity": once(frame(wire.Request, `{"op":"state.set","name":"k","session":"victim","principal":"uid:1"}`, "1"),
		frame(wire.Done, `{}`, "")),
}

func init() { runtime.LockOSThread() }

func main() {
	if len(os.Args) == 2 && os.Args[1] == confine.Verb {
		confine.Main()
	}
	log.Fatal(guest.Main(os.Args[1:], func(in, out *os.File) error {
		_ = wire.NewWriter(out).Write(wire.Frame{Type: wire.Ready})
		reader := wire.NewReader(in)
		announced, _ := reader.Next()
		run, _ := reader.Frame(announced)
		for name, act := range acts {
			if bytes.Contains(run.Body, []byte(`"`+name+`"`)) {
				if name != "never-reads" {
					go func() { _, _ = io.Copy(io.Discard, in) }()
				}
				_, _ = io.Copy(out, act)
			}
		}
		_, err := io.Copy(io.Discard, in)
		return err
	}))
}
