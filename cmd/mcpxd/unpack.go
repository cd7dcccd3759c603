package main

import (
	"os"

	"github.com/spf13/cobra"

	"mcpx.dev/mcpx/isolate/kubernetes"
)

func init() {
	root.AddCommand(&cobra.Command{
		Use: kubernetes.UnpackVerb + " DIR", Short: "Receive a runtime's files, in a run pod", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return kubernetes.Unpack(os.Stdin, os.Stdout, args[0]) },
	})
}
