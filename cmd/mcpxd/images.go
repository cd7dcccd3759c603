package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/home"
	"mcpx.dev/mcpx/images/store"
)

const progressInterval = 100 * time.Millisecond

// This is the working half of `mcpx images`. It runs as the caller, with the caller's Docker credentials, and needs no broker.
func init() {
	root.AddCommand(&cobra.Command{Use: "images VERB IMAGE", Hidden: true, DisableFlagParsing: true, Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			events := json.NewEncoder(os.Stdout)
			var shown time.Time
			images, err := imageVerb(ctx, args[0], args[1], func(step store.Step) {
				if time.Since(shown) >= progressInterval {
					shown, _ = time.Now(), events.Encode(api.ImageEvent{Stage: step.Stage, Done: step.Done, Total: step.Total})
				}
			})
			outcome := api.ImageEvent{Images: []api.Image{}}
			for _, image := range images {
				outcome.Images = append(outcome.Images, api.Image{Name: image.Name, Digest: image.Digest.String(), Size: image.Size, Added: image.Added})
			}
			switch {
			case err == nil:
			case ctx.Err() != nil:
				outcome.Failure = api.Failf(api.KindCancelled, "interrupted")
			case args[0] == "pull" && store.Check(args[1]) == nil:
				outcome.Failure = api.AsFailure(err, api.KindUnavailable)
			default:
				outcome.Failure = api.AsFailure(err, api.KindUsage)
			}
			return events.Encode(outcome)
		}})
}

func imageVerb(ctx context.Context, verb, ref string, progress store.Progress) ([]store.Image, error) {
	place, err := home.Personal()
	if err != nil {
		return nil, err
	}
	images := store.New(place.Images())
	switch verb {
	case "pull":
		image, err := images.Pull(ctx, ref, progress)
		return []store.Image{image}, err
	case "import":
		return images.Import(ctx, os.Stdin, ref, progress)
	case "list":
		return images.List()
	case "remove":
		return images.Remove(ctx, ref)
	}
	return nil, fmt.Errorf("there is no verb %q", verb)
}
