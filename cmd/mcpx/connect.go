package main

import (
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/client"
	"mcpx.dev/mcpx/broker/home"
)

func connect() (*client.Client, error) { return client.New(client.Options{Config: global.config}) }

// do performs one operation, starting the broker if need be.
func do[In, Out any](cmd *cobra.Command, op api.Op[In, Out], in In) (out Out, err error) {
	broker, err := connect()
	if err != nil {
		return out, err
	}
	return client.Do(cmd.Context(), broker, op, in)
}

// doIfRunning is do for a verb that has nothing to do without a broker. running is false if there is none.
func doIfRunning[In, Out any](cmd *cobra.Command, op api.Op[In, Out], in In) (out Out, running bool, err error) {
	broker, err := client.New(client.Options{Config: global.config, NoStart: true})
	if err == nil {
		out, err = client.Do(cmd.Context(), broker, op, in)
	}
	if client.NotRunning(err) {
		return out, false, nil
	}
	return out, true, err
}

// becomeMcpxd hands a verb that needs the broker's libraries to mcpxd, in this process.
func becomeMcpxd(args ...string) error {
	program, err := home.Program("mcpxd")
	if err == nil {
		err = syscall.Exec(program, append([]string{program}, args...), os.Environ())
	}
	return api.AsFailure(err, api.KindUnavailable)
}
