package main

import "github.com/spf13/cobra"

func init() {
	serve := withNarrowingFlags(&cobra.Command{
		Use:   "serve",
		Short: "Be an MCP server on standard input and output",
		Long:  "Be an MCP server on standard input and output, with a few tools that find and script those of all your servers.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			narrowed, err := narrowing(cmd)
			if err != nil {
				return err
			}
			return becomeMcpxd("serve", "--config", global.config, "--session", runFlags.Session, "--narrowing", narrowed.InQuery().JSON())
		},
	})
	serve.Flags().StringVar(&runFlags.Session, "session", "", "keep servers and state under this `name`, beyond this connection")
	verb(groupOperate, serve)
}
