package main

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"mcpx.dev/mcpx/broker"
	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/daemon"
	httpdoor "mcpx.dev/mcpx/broker/door/http"
	"mcpx.dev/mcpx/broker/home"
	"mcpx.dev/mcpx/limits"
	"mcpx.dev/mcpx/policy"
)

func init() {
	network := &httpdoor.Network{}
	options := broker.Options{Backends: backends, DefaultBackend: defaultBackend(), Network: network}
	flags := root.Flags()
	config := flags.String("config", "", "the config `file` of requests that name none")
	asJSON := flags.Bool("json", false, "log JSON rather than key=value lines")
	flags.BoolVar(&options.System, "system", false, "serve every user, with the admin's config and policy alone")
	flags.StringVar(&options.SystemDir, "system-dir", policy.AdminDir, "the `directory` of the admin's config and policy")
	flags.StringVar(&options.Listen, "listen", "", "also listen on this TCP `address`, where every request needs a token")
	flags.StringVar(&network.CertFile, "tls-cert", "", "the certificate `file` for --listen")
	flags.StringVar(&network.KeyFile, "tls-key", "", "the key `file` for --listen")
	flags.BoolVar(&network.Plain, "behind-proxy", false, "allow --listen without TLS, because a proxy has it")
	flags.StringSliceVar(&network.Hosts, "allow-host", nil, "answer to this host `name` too")
	flags.StringSliceVar(&network.Origins, "allow-origin", nil, "take requests that carry this `origin`")
	flags.StringVar(&options.Replica, "replica", "", "be the replica of this `name`, among system brokers that share a state directory")
	flags.StringVar(&options.ReplicaProxy, "replica-proxy", "", "the `URL` at which a replica reaches the proxy")
	root.MarkFlagsRequiredTogether("replica", "replica-proxy")
	detach := flags.Bool("detach", false, "log to a file, and leave after MCPX_IDLE_TIMEOUT (15m) unused")
	flags.StringVar(&options.Private, "private", "", "serve one command from this `directory`, until standard input ends")

	root.RunE = func(*cobra.Command, []string) error {
		if slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil))); *asJSON {
			slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
		}
		if err := locate(&options, *config, *detach); err != nil {
			return err
		}
		if err := daemon.Run(options.Options, func(life *daemon.Life) (daemon.Service, error) { return broker.New(options, life) }); err != nil {
			return api.AsFailure(err, api.KindUnavailable)
		}
		return nil
	}
}

// locate fills in what comes from the process's surroundings.
func locate(options *broker.Options, config string, detach bool) (err error) {
	if options.Inherited, err = daemon.Inherit(detach); err != nil {
		return err
	}
	if options.Origin, err = api.Here(config); err != nil {
		return err
	}
	for _, path := range []*string{&options.SystemDir, &options.Network.CertFile, &options.Network.KeyFile} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(options.Origin.Dir, *path)
		}
	}
	if detach {
		if options.Idle, err = limits.ParseDuration(cmp.Or(os.Getenv("MCPX_IDLE_TIMEOUT"), "15m")); err != nil {
			return err
		}
	}
	if !options.System {
		options.Home, err = home.Personal()
	} else if options.Home, err = home.System(); options.Origin.Config != "" {
		err = errors.New("the system broker reads config.json in --system-dir; drop --config and MCPX_CONFIG")
	}
	if name := options.Replica; name != "" {
		if !options.System || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
			return errors.New("--replica needs --system, and takes lower-case letters, digits and dashes")
		}
		options.Home.Run = filepath.Join(options.Home.State, "replicas", name)
	}
	return err
}
