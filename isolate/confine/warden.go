package confine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	brokerFD = 3
	// A program gets this long to leave at the end of its input, and then after SIGTERM.
	inputGrace  = 200 * time.Millisecond
	signalGrace = time.Second
	memoryPoll  = 100 * time.Millisecond
)

// Main is the warden's whole life. It does not return.
func Main() {
	syscall.CloseOnExec(brokerFD)
	broker := os.NewFile(brokerFD, "broker")
	orders, reports := json.NewDecoder(broker), json.NewEncoder(broker)
	var spec Spec
	if err := orders.Decode(&spec); err != nil {
		fmt.Fprintln(os.Stderr, "mcpx-guest confine is started by the broker, not by hand:", err)
		os.Exit(2)
	}
	report := ward(&spec, orders, func() { _ = reports.Encode(Report{}) })
	if spec.Confined {
		revealTemp(spec.Temp)
	}
	_ = RemoveTemp(spec.Temp) // the broker, or the next one, tries again
	_ = reports.Encode(report)
	os.Exit(0)
}

// enclosure is what surrounds a program.
type enclosure struct {
	protect func(Paths) error
	contain func() error // moves the calling thread into the Spec's Container
}

func unenclosed() *enclosure { return &enclosure{protect: func(Paths) error { return nil }} }

func ward(spec *Spec, orders *json.Decoder, started func()) Report {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	around, err := enclose(spec, stop)
	if err != nil {
		return Report{Error: err.Error(), Unconfinable: true}
	}
	launched := make(chan Report)
	var pid int
	go func() {
		// What this thread gives up, the program inherits. It stays locked, and so serves nothing else.
		runtime.LockOSThread()
		var report Report
		pid, report = launch(spec, around)
		launched <- report
		select {}
	}()
	if report := <-launched; report.Error != "" {
		return report
	}
	// The program alone must hold its pipes, so that the broker sees when it closes them.
	_, _ = os.Stdin.Close(), os.Stdout.Close()
	started()
	go func() {
		for {
			var more Paths
			if orders.Decode(&more) != nil || around.protect(more) != nil {
				stop <- syscall.SIGTERM
				return
			}
		}
	}()
	return watch(pid, spec, stop)
}

func launch(spec *Spec, around *enclosure) (int, Report) {
	if spec.Container != nil {
		if err := around.contain(); err != nil {
			return 0, Report{Error: "cannot make its container: " + err.Error()}
		}
	}
	if spec.Confined {
		if err := renounce(spec.Paths); err != nil {
			return 0, Report{Error: err.Error(), Unconfinable: true}
		}
	}
	// Entered only now, since a working directory would keep a view of what was covered after it.
	if err := os.Chdir(spec.Dir); err != nil {
		return 0, Report{Error: fmt.Sprintf("cannot enter its working directory %s: %v", spec.Dir, errors.Unwrap(err))}
	}
	for _, pair := range spec.Env {
		if path, ok := strings.CutPrefix(pair, "PATH="); ok {
			_ = os.Setenv("PATH", path)
		}
	}
	program, err := exec.LookPath(spec.Command)
	if errors.Is(err, exec.ErrNotFound) {
		return 0, Report{Error: fmt.Sprintf("command %q is not on its PATH (%s); install it, or give its full path", spec.Command, os.Getenv("PATH"))}
	}
	pid := 0
	if err == nil {
		pid, err = syscall.ForkExec(program, append([]string{spec.Command}, spec.Args...),
			&syscall.ProcAttr{Env: spec.Env, Files: []uintptr{0, 1, 2}, Sys: programAttr()})
	}
	if err != nil {
		return 0, Report{Error: fmt.Sprintf("cannot run %s: %v", spec.Command, err)}
	}
	return pid, Report{}
}

// watch waits for a reason to end the program's processes, and ends them.
func watch(pid int, spec *Spec, stop <-chan os.Signal) Report {
	ended, empty := make(chan syscall.WaitStatus, 1), make(chan struct{})
	go reap(pid, ended, empty)
	var poll <-chan time.Time
	if spec.Memory > 0 {
		poll = time.Tick(memoryPoll)
	}
	var report Report
	emptyWithin := func(grace time.Duration) bool {
		select {
		case <-empty:
			return true
		case <-time.After(grace):
			return false
		}
	}
	for running := true; running; {
		select {
		case status := <-ended:
			ended <- status
			running = false
		case <-stop:
			running = false
			emptyWithin(inputGrace)
		case <-poll:
			report.OutOfMemory = memoryOfAll() > spec.Memory
			running = !report.OutOfMemory
		}
	}
	if !report.OutOfMemory {
		signalAll(pid, syscall.SIGTERM)
		emptyWithin(signalGrace)
	}
	// Again and again, since a process may fork while the others are being listed.
	for gone := false; !gone; gone = emptyWithin(20 * time.Millisecond) {
		signalAll(pid, syscall.SIGKILL)
	}
	if status := <-ended; status.Signaled() {
		report.Signal = int(status.Signal())
	} else {
		report.Code = status.ExitStatus()
	}
	return report
}

// reap collects the program and every orphan, until no child is left.
func reap(program int, ended chan<- syscall.WaitStatus, empty chan<- struct{}) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if pid == program {
			ended <- status
		} else if errors.Is(err, syscall.ECHILD) {
			close(empty)
			return
		}
	}
}

// RemoveTemp removes a program's directory, even the parts that it made read-only.
func RemoveTemp(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
