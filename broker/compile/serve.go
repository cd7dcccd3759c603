package compile

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/compile/translate"
	"mcpx.dev/mcpx/isolate/wire"
	"mcpx.dev/mcpx/limits"
)

const (
	memoryLimit = 512 * limits.MiB
	stackLimit  = 32 * limits.MiB // a few thousand levels of nesting

	exitUnconfined = api.ExitUnavailable
)

// Serve is a helper's whole life: it gives up all that it does not need, then compiles what arrives on
// standard input. It ends the process when that closes, as it does when the broker dies.
func Serve() {
	// esbuild spreads even one line over goroutines, and waking threads for them costs more than the work.
	runtime.GOMAXPROCS(1)
	debug.SetMaxStack(stackLimit)
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(memoryLimit / 2)
	debug.SetTraceback("none")
	// A read that blocked would hold on to the only thread.
	err := syscall.SetNonblock(syscall.Stdin, true)
	questions := wire.NewReader(os.NewFile(uintptr(syscall.Stdin), "questions"))
	if err == nil {
		err = confine()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(exitUnconfined)
	}
	answers := wire.NewWriter(os.Stdout)
	for {
		header, err := questions.Next()
		exitOn(err)
		question, err := questions.Frame(header)
		exitOn(err)
		// Reading goes on meanwhile, to notice the broker's death.
		go func() { exitOn(respond(answers, question.Head)) }()
	}
}

func respond(answers *wire.Writer, question []byte) error {
	var in translate.Input
	if err := json.Unmarshal(question, &in); err != nil {
		return err
	}
	answer, err := json.Marshal(translate.Script(in))
	if err != nil {
		return err
	}
	return answers.Write(wire.Frame{Type: wire.Reply, Head: answer})
}

func exitOn(err error) {
	if err != nil {
		os.Exit(1)
	}
}
