// Command mcpxd is the broker. mcpx starts it when it is needed, and hands it the verbs that need its libraries.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"mcpx.dev/mcpx/broker"
	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/compile"
	"mcpx.dev/mcpx/broker/daemon"
	"mcpx.dev/mcpx/broker/home"
	"mcpx.dev/mcpx/limits"
)

var root = &cobra.Command{
	Use:           "mcpxd",
	Short:         "The mcpx broker; mcpx daemon runs it in the foreground",
	Version:       api.Version,
	Args:          cobra.NoArgs,
	SilenceErrors: true,
	SilenceUsage:  true,
}

func main() {
	if len(os.Args) == 2 && os.Args[1] == "compile" {
		compile.Serve()
	}
	options := broker.Options{Backends: backends, DefaultBackend: defaultBackend()}
	flags := root.Flags()
	config := flags.String("config", "", "the config `file` of requests that name none")
	detach := flags.Bool("detach", false, "log to a file, and leave after MCPX_IDLE_TIMEOUT (15m) unused")
	flags.StringVar(&options.Private, "private", "", "serve one command from this `directory`, until standard input ends")
	flags.IntVar(&options.ListenFD, "listen-fd", 0, "listen on this inherited `descriptor`")
	root.RunE = func(*cobra.Command, []string) error {
		var homeErr, originErr, idleErr error
		options.Home, homeErr = home.Personal()
		options.Origin, originErr = api.Here(*config)
		if *detach {
			options.Idle, idleErr = limits.ParseDuration(cmp.Or(os.Getenv("MCPX_IDLE_TIMEOUT"), "15m"))
		}
		if err := errors.Join(homeErr, originErr, idleErr); err != nil {
			return err
		}
		if err := daemon.Run(options.Options, func(life *daemon.Life) (daemon.Service, error) { return broker.New(options, life) }); err != nil {
			return api.AsFailure(err, api.KindUnavailable)
		}
		return nil
	}
	if err := root.Execute(); err != nil {
		failure := api.AsFailure(err, api.KindUsage)
		fmt.Fprintln(os.Stderr, "mcpxd:", failure.Text())
		os.Exit(failure.ExitCode())
	}
}
