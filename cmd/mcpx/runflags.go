package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/client"
	"mcpx.dev/mcpx/limits"
	"mcpx.dev/mcpx/policy/places"
)

// runFlags are the flags of the verbs that make a run. One verb runs, so they share one value.
var runFlags struct {
	api.Options
	noDaemon     bool
	artifactsDir string
	evidenceDir  string
	policyFiles  []string
	// Each of these holds KEY=VALUE pairs.
	limits, policyVars, env, inputs []string
}

var limitFlags = [...]struct {
	name  string
	key   limits.Key
	usage string
}{
	{"timeout", limits.Timeout, "wall `time` (default 120s)"},
	{"max-calls", limits.Calls, "`number` of calls (default 1000)"},
	// The rest are a script's alone.
	{"cpu", limits.CPU, "CPU `time` (default 30s)"},
	{"memory", limits.Memory, "memory `size` (default 256MiB)"},
	{"max-output", limits.Output, "`size` of all output (default 1MiB)"},
	{"max-transfer", limits.Transfer, "`size` of all that crosses the socket (default 512MiB)"},
}

// withNarrowingFlags adds the flags that take tools away.
func withNarrowingFlags(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.StringSliceVar(&runFlags.NS, "ns", nil, "use only these `namespaces`")
	_ = cmd.RegisterFlagCompletionFunc("ns", completeNamespace) // fails only for a flag that does not exist
	flags.StringArrayVar(&runFlags.Allow, "allow", nil, "allow only tools that match these `globs`, as in github.get_*")
	flags.StringArrayVar(&runFlags.policyFiles, "policy", nil, "add a policy `file`, which can only narrow")
	flags.StringArrayVar(&runFlags.policyVars, "policy-var", nil, "give policy's conditions a variable, as `K=V`")
	return cmd
}

// withRunFlags adds the flags of every run.
func withRunFlags(cmd *cobra.Command) *cobra.Command {
	flags := withNarrowingFlags(cmd).Flags()
	flags.StringVar(&runFlags.Session, "session", "", "keep servers and state under this `name` between runs")
	flags.StringVar(&runFlags.Output, "output", "text", "`form` of output: text, structured or stream")
	flags.BoolVar(&runFlags.FailOnDenied, "fail-on-denied", false, "exit 77 after any denied call, even one that was caught")
	flags.StringVar(&runFlags.evidenceDir, "evidence", "", "keep the script, policy, result and audit records in this `directory`")
	flags.BoolVar(&runFlags.noDaemon, "no-daemon", false, "use a broker for this command alone")
	flags.StringArrayVar(&runFlags.limits, "limit", nil, "set any limit by policy's key, as `KEY=AMOUNT`")
	for _, limit := range limitFlags[:2] {
		flags.String(limit.name, "", "limit: "+limit.usage)
	}
	return cmd
}

// withScriptFlags adds the flags of a run that has a script.
func withScriptFlags(cmd *cobra.Command) *cobra.Command {
	flags := withRunFlags(cmd).Flags()
	flags.StringVar(&runFlags.Isolate, "isolate", "", "container `backend`, as in --isolate=runsc; a script is always isolated")
	flags.Lookup("isolate").NoOptDefVal = "default"
	flags.StringVar(&runFlags.Runtime, "runtime", "", "`runtime`: quickjs (the default), bun, deno, node or python")
	flags.StringVar(&runFlags.Image, "image", "", "take the runtime and its libraries from this OCI `image`")
	flags.BoolVar(&runFlags.Typecheck, "typecheck", false, "check the script against the tools' types before it runs")
	flags.StringVar(&runFlags.Export, "export", "", "call this exported `function`")
	flags.StringArrayVar(&runFlags.env, "env", nil, "give the script a variable, as `K=V`")
	flags.StringArrayVar(&runFlags.inputs, "input", nil, "give the script a file, as `NAME=FILE`; - is standard input")
	flags.StringVar(&runFlags.artifactsDir, "artifacts-dir", "", "save the run's artifacts in this `directory`")
	for _, limit := range limitFlags[2:] {
		flags.String(limit.name, "", "limit: "+limit.usage)
	}
	return cmd
}

// narrowing gives what withNarrowingFlags and MCPX_POLICY ask for.
func narrowing(cmd *cobra.Command) (api.Narrowing, error) {
	narrowed := runFlags.Narrowing
	// An empty variable in --ns "$NS" must not mean everything.
	if cmd.Flags().Changed("ns") && len(narrowed.NS) == 0 {
		return narrowed, api.Failf(api.KindUsage, "--ns names no namespace").WithHint("name one, or leave the flag out")
	}
	files := runFlags.policyFiles
	if file := os.Getenv("MCPX_POLICY"); file != "" {
		files = append(files, file)
	}
	if client.SharedEndpoint() != "" && !runFlags.noDaemon {
		files = append(files, ownPolicies()...)
	}
	var err error
	if narrowed.Policies, err = readPolicies(files); err != nil {
		return narrowed, err
	}
	narrowed.PolicyVars, err = pairs[string]("policy-var", runFlags.policyVars)
	return narrowed, err
}

func readPolicies(paths []string) (files []api.PolicyFile, err error) {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the policy: %w", err)
		}
		data, err := readAtMost(file, maxText)
		if file.Close(); err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", path, err)
		}
		files = append(files, api.PolicyFile{Name: path, Data: data, Lock: places.IsLock(path)})
	}
	return files, nil
}

// ownPolicies finds the user's and the project's files, which a shared broker does not read itself.
func ownPolicies() (paths []string) {
	if home := os.Getenv("HOME"); home != "" {
		paths = places.Policies(places.User(home))
	}
	dir, _ := os.Getwd() // without one, no broker is reached either
	paths = append(paths, places.Projects(dir)...)
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Lstat(path)
		return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	})
}

// runOptions gives what the flags ask of a run, inputs aside.
func runOptions(cmd *cobra.Command) (options api.Options, err error) {
	options = runFlags.Options
	if !slices.Contains([]string{"text", "structured", "stream"}, options.Output) {
		return options, fmt.Errorf("--output takes text, structured or stream, not %q", options.Output)
	}
	if runFlags.noDaemon && options.Session != "" {
		return options, api.Failf(api.KindUsage, "a --no-daemon broker ends with this command, so it has no sessions").WithHint("drop --session or --no-daemon")
	}
	if options.Limits, err = pairs[api.Amount]("limit", runFlags.limits); err != nil {
		return options, err
	}
	for _, limit := range limitFlags {
		if flag := cmd.Flags().Lookup(limit.name); flag != nil && flag.Changed {
			if _, err := limit.key.Parse(flag.Value.String()); err != nil {
				return options, fmt.Errorf("--%s: %w", limit.name, err)
			}
			options.Limits[string(limit.key)] = api.Amount(flag.Value.String())
		}
	}
	if options.Env, err = pairs[string]("env", runFlags.env); err != nil {
		return options, err
	}
	options.Narrowing, err = narrowing(cmd)
	options.Output = "stream" // whatever is printed, questions and interrupts need it
	return options, err
}

func pairs[V ~string](flag string, given []string) (map[string]V, error) {
	values := make(map[string]V, len(given))
	for _, pair := range given {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("--%s takes NAME=VALUE, not %q", flag, pair)
		}
		values[key] = V(value)
	}
	return values, nil
}
