package run

import (
	"context"
	"slices"
	"sync"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/images"
	"mcpx.dev/mcpx/images/store"
)

// openImage gives the image that a plan names, if any, pulling it if need be. Its files stay until release.
func (rn *Runner) openImage(ctx context.Context, p *plan) (image *images.Image, release func(), err error) {
	ref := p.options.Image
	if ref == "" {
		return nil, func() {}, nil
	}
	if err := p.snapshot.Policy.CheckImage(ref); err != nil {
		return nil, nil, api.AsFailure(err, api.KindDenied)
	}
	if err := store.Check(ref); err != nil {
		return nil, nil, api.AsFailure(err, api.KindUsage)
	}
	if p.start.Runtime == images.Embedded {
		return &images.Image{}, func() {}, nil // it is refused whatever it holds, so nothing is pulled
	}
	var progress store.Progress
	if p.Stream != nil && slices.Contains(p.options.Interactive, api.FrameStarting) {
		announce := sync.OnceFunc(func() { p.Stream.Send(api.Frame{Type: api.FrameStarting, Text: "the image " + ref}) })
		progress = func(store.Step) { announce() }
		defer p.Stream.Send(api.Frame{Type: api.FrameStarting})
	}
	var held *store.Unpacked
	if rn.Shared || p.Origin.Token != nil {
		// A pull would reach a host of the caller's choosing, with the broker's credentials.
		if held, err = rn.Images.Open(ctx, ref); err != nil {
			return nil, nil, api.Failf(api.KindDenied, "this broker is shared, and has no image %.200s", ref).WithHint("its admin adds one with mcpx images pull")
		}
	} else {
		held, err = rn.Images.Get(ctx, ref, progress)
	}
	if err != nil {
		return nil, nil, api.AsFailure(err, api.KindUnavailable)
	}
	p.start.Image = held.Digest.String()
	return &images.Image{
		// Containers that were started before an image was removed and added again have lost their files.
		ID:   held.ID.String() + held.Added.String(),
		Root: held.Root, Env: held.Config.Env, WorkingDir: held.Config.WorkingDir,
	}, func() { _ = held.Close() }, nil
}
