package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/client"
	mcpdoor "mcpx.dev/mcpx/broker/door/mcp"
)

func init() {
	serve := &cobra.Command{Use: "serve", Short: "What mcpx serve runs", Args: cobra.NoArgs, Hidden: true}
	config := serve.Flags().String("config", "", "use only this config `file`")
	session := serve.Flags().String("session", "", "the session's `name`")
	narrowed := serve.Flags().Int("narrowing-fd", -1, "the `descriptor` that holds what to take away, as JSON")
	serve.RunE = func(cmd *cobra.Command, _ []string) error {
		var narrowing api.Narrowing
		if *narrowed >= 0 {
			file := os.NewFile(uintptr(*narrowed), "narrowing")
			if err := errors.Join(json.NewDecoder(file).Decode(&narrowing), file.Close()); err != nil {
				return err
			}
		}
		broker, err := client.New(client.Options{Config: *config})
		if err != nil {
			return err
		}
		broker.Session = cmp.Or(*session, broker.Session)
		// With SIGPIPE caught, a client that dies ends the connection as any other, and its browsers are released.
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
		defer stop()
		return mcpdoor.ServeStdio(ctx, broker, narrowing)
	}
	root.AddCommand(serve)
}
