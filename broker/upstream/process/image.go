package process

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/continuity/fs"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/images"
	"mcpx.dev/mcpx/images/store"
	"mcpx.dev/mcpx/isolate/confine"
)

// fromImage rewrites spec to run in the server's image, whose files stay until release.
// As with Docker, a command replaces the image's entrypoint, and arguments replace its command.
func (s *Supervisor) fromImage(ctx context.Context, server *config.Server, spec *confine.Spec) (release func() error, err error) {
	if !confine.Available {
		return nil, api.Failf(api.KindUnavailable, "a server that runs from an image needs Linux").
			WithHint(`write "command": "docker", "args": ["run", "-i", "--rm", %q]`, server.Image)
	}
	image, err := s.Images.Get(ctx, server.Image, nil)
	if err != nil && ctx.Err() != nil {
		return nil, api.Failf(api.KindUnavailable, "its image was not pulled in time").WithHint("run `mcpx images pull %s` first", server.Image)
	} else if err != nil {
		return nil, err
	}
	if err := describeContainer(server, image, spec); err != nil {
		image.Close()
		return nil, api.AsFailure(err, api.KindUsage)
	}
	return image.Close, nil
}

func describeContainer(server *config.Server, image *store.Unpacked, spec *confine.Spec) (err error) {
	line := slices.Concat(image.Config.Entrypoint, image.Config.Cmd)
	if spec.Command != "" {
		line = append([]string{spec.Command}, spec.Args...)
	} else if len(spec.Args) > 0 {
		line = slices.Concat(image.Config.Entrypoint, spec.Args)
	}
	if len(line) == 0 {
		return fmt.Errorf(`the image %s names no program; give the server a "command"`, image.Name)
	}
	env := map[string]string{"PATH": images.DefaultPath, "HOME": "/tmp"}
	for _, setting := range image.Config.Env {
		name, value, _ := strings.Cut(setting, "=")
		env[name] = value
	}
	maps.Copy(env, server.Env)
	spec.Command, spec.Args, spec.Env = line[0], line[1:], environment(env, "/tmp")
	spec.Dir, spec.Confined = path.Join("/", cmp.Or(server.Cwd, image.Config.WorkingDir)), true

	spec.Container = &confine.Container{Image: image.Root, Network: server.Network}
	spec.Container.Binds, err = bindsOf(server, image.Root)
	return err
}

func bindsOf(server *config.Server, image string) (binds []confine.Bind, err error) {
	if server.Network {
		for _, file := range []string{"/etc/resolv.conf", "/etc/hosts"} {
			if source, err := filepath.EvalSymlinks(file); err == nil {
				binds = append(binds, confine.Bind{Source: source, Target: file})
			}
		}
	}
	for _, mount := range server.Mounts {
		bind, err := parseMount(mount)
		if err != nil {
			return nil, fmt.Errorf("its mount %q: %w", mount, err)
		}
		binds = append(binds, bind)
	}
	for i, bind := range binds {
		onHost, err := fs.RootPath(image, bind.Target) // /var/run, say, is usually a link
		if err != nil {
			return nil, err
		}
		if binds[i].Target = strings.TrimPrefix(onHost, image); binds[i].Target == "" {
			return nil, fmt.Errorf("its mount of %s would cover the whole image; give it another target", bind.Source)
		}
	}
	// A directory is mounted before what lies in it.
	slices.SortStableFunc(binds, func(a, b confine.Bind) int { return strings.Compare(a.Target, b.Target) })
	return binds, nil
}

// parseMount reads SOURCE[:TARGET][:ro|:rw].
func parseMount(mount string) (bind confine.Bind, err error) {
	paths, writable := strings.CutSuffix(mount, ":rw")
	if !writable {
		paths = strings.TrimSuffix(mount, ":ro")
	}
	source, target, moved := strings.Cut(paths, ":")
	if !moved {
		target = source
	}
	if !path.IsAbs(target) || strings.Contains(target, ":") {
		return bind, fmt.Errorf("write SOURCE, SOURCE:/TARGET or SOURCE:/TARGET:rw")
	}
	// An agent that can write in the project could otherwise point a mount at any of the user's files.
	if resolved, err := filepath.EvalSymlinks(source); err != nil {
		return bind, err
	} else if resolved != filepath.Clean(source) {
		return bind, fmt.Errorf("a symbolic link leads it to %s; if that is meant, write that path", resolved)
	}
	return confine.Bind{Source: source, Target: target, Writable: writable}, nil
}
