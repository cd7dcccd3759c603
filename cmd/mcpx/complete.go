package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mcpx.dev/mcpx/broker/api"
)

// completions asks the broker without keeping a shell waiting. A failure leaves nothing to offer.
func completions[In, Out any](cmd *cobra.Command, op api.Op[In, Out], in In) Out {
	ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
	defer cancel()
	cmd.SetContext(ctx)
	out, _ := do(cmd, op, in)
	return out
}

func completeNamespace(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	for _, namespace := range completions(cmd, api.ListNamespaces, api.Narrowed{}) {
		if strings.HasPrefix(namespace.Name, typed) {
			names = append(names, cobra.CompletionWithDesc(namespace.Name, namespace.Description))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeTool offers namespaces, and after a dot that namespace's tools.
func completeTool(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	namespace, start, dotted := strings.Cut(typed, ".")
	if !dotted {
		names, directive := completeNamespace(cmd, args, typed)
		return names, directive | cobra.ShellCompDirectiveNoSpace
	}
	for _, tool := range completions(cmd, api.ListTools, api.ListQuery{NS: namespace}).Items {
		// A server chose the name, so one that a shell could act on is not offered.
		plain := strings.Trim(tool.Tool, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./") == ""
		if plain && strings.HasPrefix(tool.Tool, start) {
			names = append(names, cobra.CompletionWithDesc(namespace+"."+tool.Tool, tool.Description))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// firstOnly completes a verb's first argument.
func firstOnly(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}
