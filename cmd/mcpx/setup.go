package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/home"
)

// setUp has mcpxd read or change the config files. Linking their parsers here would slow every run's start.
func setUp(cmd *cobra.Command, request api.SetupRequest) (reply api.SetupReply, err error) {
	program, err := home.Program("mcpxd")
	if err != nil {
		return reply, api.AsFailure(err, api.KindUnavailable)
	}
	input, err := jsonLine(request)
	if err != nil {
		return reply, err
	}
	helper := exec.CommandContext(cmd.Context(), program, "setup", "--", global.config)
	helper.Stdin, helper.Stderr = bytes.NewReader(input), os.Stderr
	output, err := helper.Output()
	if err == nil {
		err = json.Unmarshal(output, &reply)
	}
	if err == nil && reply.Failure != nil {
		err = reply.Failure
	}
	return reply, err
}

// jsonLine leaves & < > as they are, for a file that people read.
func jsonLine(value any) ([]byte, error) {
	var text bytes.Buffer
	err := api.NewEncoder(&text).Encode(value)
	return text.Bytes(), err
}

// printAdded says what became of each server, and what is left to do.
func printAdded(servers []api.AddedServer) {
	for _, s := range servers {
		name := s.Name
		if s.Client != "" {
			name += " from " + s.Client
		}
		if s.Already {
			fmt.Fprintf(stdout, "%s is already in %s\n", name, s.File)
		} else {
			fmt.Fprintf(stdout, "added %s to %s\n", name, s.File)
		}
		for _, secret := range s.Stored {
			fmt.Fprintf(stdout, "  moved a secret to the store, as %s\n", secret)
		}
		for _, secret := range s.Needs {
			fmt.Fprintf(stdout, "  it needs a secret: mcpx secret set %s\n", secret)
		}
	}
	for _, s := range servers {
		if s.Untrusted {
			say("%s is not trusted yet; review it, then run: mcpx trust", s.File)
			break
		}
	}
}
