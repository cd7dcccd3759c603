package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config/setup"
	"mcpx.dev/mcpx/broker/home"
	"mcpx.dev/mcpx/credentials"
	"mcpx.dev/mcpx/credentials/keyring"
)

func init() {
	root.AddCommand(&cobra.Command{
		Use:    "setup CONFIG",
		Short:  "Change config files for mcpx, as the request on standard input says",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var request api.SetupRequest
			place, homeErr := home.Personal()
			origin, originErr := api.Here(args[0])
			self, selfErr := home.Program("mcpx")
			if err := errors.Join(homeErr, originErr, selfErr, json.NewDecoder(os.Stdin).Decode(&request)); err != nil {
				return err
			}
			editor := setup.Editor{
				Origin: origin, StateDir: place.State, Self: self,
				Secrets: credentials.Open(place.State, keyring.OfSession()), Principal: fmt.Sprint("uid:", os.Geteuid()),
			}
			return api.NewEncoder(os.Stdout).Encode(editor.Do(cmd.Context(), request))
		},
	})
}
