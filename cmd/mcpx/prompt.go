package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/client"
	"mcpx.dev/mcpx/cmd/mcpx/internal/terminal"
)

// A prompter puts a run's approvals to the person at its terminal.
type prompter struct {
	in    *os.File
	out   io.Writer
	lines chan string // nil until the first question, so that a run with none leaves the keyboard alone
}

// newPrompter gives nil if there is nobody to ask. Standard input may be the script, and standard
// error a log, so either of them being a terminal will do.
func newPrompter() *prompter {
	in, out := os.Stdin, os.Stderr
	if !terminal.Is(in) || !terminal.Is(out) {
		if !terminal.Is(in) && !terminal.Is(out) {
			return nil
		}
		tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
		if err != nil {
			return nil
		}
		in, out = tty, tty
	}
	return &prompter{in: in, out: terminal.Safe(out)}
}

func (p *prompter) typed() <-chan string {
	if p.lines == nil {
		p.lines = make(chan string)
		go func() {
			defer close(p.lines) // after which every answer is empty, and so no
			for lines := bufio.NewScanner(p.in); lines.Scan(); {
				p.lines <- strings.ToLower(strings.TrimSpace(lines.Text()))
			}
		}()
	}
	return p.lines
}

// ask holds up the run's output until it is answered, so that a script cannot print over the question.
func (r *runner) ask(inquiry *api.Inquiry) error {
	var approval api.Approval
	if err := json.Unmarshal(inquiry.Params, &approval); err != nil {
		return err
	}
	r.spin("")
	out := r.prompter.out
	fmt.Fprint(out, "\nmcpx: approval ")
	printApproval(out, approval)
	for {
		fmt.Fprintf(out, "Allow %s.%s? [y]es, [N]o, or yes for the whole [r]un: ", approval.Server, approval.Tool)
		line, open := r.awaitLine(approval.ID)
		if !open {
			fmt.Fprintln(out, "\nmcpx: that call is no longer waiting")
			return nil
		}
		answer, understood := map[string]api.Answer{
			"y": {Approve: true}, "yes": {Approve: true}, "r": {Approve: true, ForRun: true}, "run": {Approve: true, ForRun: true},
			"": {}, "n": {}, "no": {},
		}[line]
		if understood {
			if _, err := client.Do(r.ctx, r.broker, api.ApprovalAnswer, api.ApprovalReply{ID: approval.ID, Answer: answer}); err != nil {
				say("%v", err) // the run goes on, and says what became of the call
			}
			return nil
		}
	}
}

// awaitLine gives up when the call is answered elsewhere, expires or is cancelled.
func (r *runner) awaitLine(id string) (line string, open bool) {
	for {
		select {
		case line := <-r.prompter.typed():
			return line, true
		case <-r.ctx.Done():
			return "", false
		case <-time.After(time.Second / 2):
		}
		waiting, _ := client.Do(r.ctx, r.broker, api.ApprovalList, api.None{}) // a lost broker has none
		if !slices.ContainsFunc(waiting, func(a api.Approval) bool { return a.ID == id }) {
			return "", false
		}
	}
}
