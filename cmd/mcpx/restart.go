package main

import (
	"github.com/spf13/cobra"

	"mcpx.dev/mcpx/broker/api"
)

func init() {
	verb(groupOperate, &cobra.Command{
		Use:               "restart [NS…]",
		Short:             "End servers, so that their next call starts them afresh",
		ValidArgsFunction: completeNamespace,
		RunE: func(cmd *cobra.Command, args []string) error {
			ended, err := do(cmd, api.Restart, api.ServerNames{Servers: args})
			if err != nil {
				return err
			}
			return showEnded(ended, "no server was running", "restarted")
		},
	})
	verb(groupOperate, &cobra.Command{
		Use:               "refresh [NS…]",
		Short:             "Ask servers again what they offer",
		ValidArgsFunction: completeNamespace,
		RunE: func(cmd *cobra.Command, args []string) error {
			return showNamespaces(discover(cmd, api.Refresh, api.ServerNames{Servers: args}))
		},
	})
}
