package main

import "github.com/spf13/cobra"

func init() {
	verb(groupOperate, &cobra.Command{
		Use:   "daemon",
		Short: "Run the broker in the foreground",
		Long:  "Run the broker in the foreground. Other commands start one by themselves when there is none.",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return becomeMcpxd("--config", global.config) },
	})
}
