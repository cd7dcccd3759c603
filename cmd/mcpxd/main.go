// Command mcpxd is the broker. mcpx starts it when it is needed, and hands it the verbs that need its libraries.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/compile"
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
	if err := root.Execute(); err != nil {
		failure := api.AsFailure(err, api.KindUsage)
		fmt.Fprintln(os.Stderr, "mcpxd:", failure.Text())
		os.Exit(failure.ExitCode())
	}
}
