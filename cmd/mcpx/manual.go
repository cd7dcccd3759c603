//go:build manual

package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"mcpx.dev/mcpx/broker/api"
)

// Only make dist builds this verb, so that its libraries add nothing to mcpx's start.
func init() {
	root.AddCommand(&cobra.Command{
		Use: "manual DIRECTORY", Short: "Write the man pages", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			root.DisableAutoGenTag = true
			return doc.GenManTree(root, &doc.GenManHeader{Source: "mcpx " + api.Version, Manual: "mcpx manual"}, args[0])
		},
	})
}
