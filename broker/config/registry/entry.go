package registry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/api"
)

// Entry is a server as a config writes it.
type Entry struct {
	Command string            `json:"command,omitempty"`
	Image   string            `json:"image,omitempty"`
	Network bool              `json:"network,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Type    string            `json:"type,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// ShortName is the name that a server gets in a config unless its user picks one.
func (s Server) ShortName() string { return s.Name[strings.LastIndex(s.Name, "/")+1:] }

// Entry takes the first package that mcpx can run at a pinned version or, failing that or when
// remote is set, a remote. given holds the user's values for the server's inputs, by name.
func (s Server) Entry(given map[string]string, remote bool) (Entry, error) {
	var unusable []string
	for _, p := range s.Packages {
		if remote {
			break
		}
		f := newFiller(s.Name, given)
		entry, err := p.entry(f)
		if err == nil {
			return entry, f.finish()
		}
		unusable = append(unusable, fmt.Sprintf("its %s package %v", p.RegistryType, err))
	}
	// Streamable HTTP, if it is there, is the newer.
	for _, kind := range [][2]string{{"streamable-http", "http"}, {"sse", "sse"}} {
		if i := slices.IndexFunc(s.Remotes, func(t Transport) bool { return t.Type == kind[0] }); i >= 0 {
			f := newFiller(s.Name, given)
			address, _ := f.value("url", Input{Value: s.Remotes[i].URL, Variables: s.Remotes[i].Variables, IsRequired: true})
			entry := Entry{Type: kind[1], URL: address, Headers: f.table(s.Remotes[i].Headers)}
			return entry, f.finish()
		}
	}
	return Entry{}, api.Failf(api.KindUsage, "%s cannot be added: %s", s.Name, strings.Join(append(unusable, "it has no remote"), "; "))
}

// launcher runs the packages of one registry.
type launcher struct {
	command, consent string
	pin              string // between a name and its version
	option, index    string // how to name a registry, and where one that is given as a bare host keeps its index
	name             string // a pattern that no URL, path or option fits
}

func launcherFor(registryType string) (launcher, bool) {
	l, known := map[string]launcher{
		"npm":   {"npx", "-y", "@", "--registry=", "", `(@[\w.-]+/)?\w[\w.-]*`},
		"pypi":  {"uvx", "", "==", "--default-index=", "/simple", `\w[\w.-]*(\[[\w,-]+\])?`},
		"nuget": {"dnx", "--yes", "@", "--source=", "/v3/index.json", `\w[\w.-]*`},
	}[registryType]
	return l, known
}

func (p Package) entry(f *filler) (Entry, error) {
	if cmp.Or(p.Transport.Type, "stdio") != "stdio" {
		return Entry{}, errors.New("has to be started by hand, and reached by its URL")
	}
	if p.RegistryType == "oci" {
		return p.imageEntry(f)
	}
	l, known := launcherFor(p.RegistryType)
	switch {
	case !known:
		return Entry{}, errors.New("is of a kind that mcpx cannot run")
	case !matches(l.name, p.Identifier):
		return Entry{}, fmt.Errorf("has the name %q, which is not a package's", p.Identifier)
	case !matches(`v?\d+(\.\d+)*([-+.]?[a-wA-W\d][\w.+-]*)?`, p.Version) || p.RegistryType == "npm" && !matches(`v?\d+\.\d+\.\d+([-+].*)?`, p.Version):
		return Entry{}, fmt.Errorf("has the version %q, which is not an exact one", p.Version)
	}
	args := f.arguments(p.RuntimeArguments)
	if l.consent != "" && !slices.Contains(args, l.consent) {
		args = append([]string{l.consent}, args...)
	}
	// Named even if it is the usual one, since a package of that name elsewhere is another's.
	if source := strings.TrimSuffix(p.RegistryBaseURL, "/"); source != "" {
		if strings.Count(source, "/") == 2 {
			source += l.index
		}
		args = append(args, l.option+literal(source))
	}
	args = append(args, p.Identifier+l.pin+p.Version)
	own := f.arguments(p.PackageArguments)
	if l.command == "dnx" && len(own) > 0 {
		args = append(args, "--")
	}
	return Entry{Command: l.command, Args: append(args, own...), Env: f.table(p.Environment)}, nil
}

func (p Package) imageEntry(f *filler) (Entry, error) {
	image := p.Identifier
	if host := strings.TrimPrefix(p.RegistryBaseURL, "https://"); host != "" && !strings.HasPrefix(image, host+"/") {
		image = host + "/" + image
	}
	if !strings.Contains(image[strings.LastIndex(image, "/")+1:], ":") {
		image += ":" + p.Version
	}
	if !matches(`\w[\w.:/@-]*:\w[\w.-]*`, image) || strings.HasSuffix(image, ":latest") {
		return Entry{}, fmt.Errorf("is %q, which is not an exact version of an image", image)
	}
	entry := Entry{Image: image, Network: true, Args: f.arguments(p.PackageArguments), Env: f.table(p.Environment)}
	for options := f.arguments(p.RuntimeArguments); len(options) > 0; options = options[1:] {
		switch option := options[0]; {
		case slices.Contains([]string{"run", "-i", "--interactive", "--rm", "--init"}, option):
		case (option == "-e" || option == "--env") && len(options) > 1:
			options = options[1:]
			if name, value, isSet := strings.Cut(options[0], "="); isSet {
				entry.Env[name] = value
			}
		default:
			return Entry{}, fmt.Errorf("needs Docker's option %q", option)
		}
	}
	return entry, nil
}

func matches(pattern, text string) bool {
	return regexp.MustCompile("^(?:" + pattern + ")$").MatchString(text)
}

// filler finds the values of a server's inputs.
type filler struct {
	server  string
	given   map[string]string
	known   map[string]bool
	missing []string
}

func newFiller(server string, given map[string]string) *filler {
	return &filler{server: server, given: given, known: map[string]bool{}}
}

// literal keeps a publisher's text from being read as a reference to one of the user's secrets.
func literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// value gives an input as a config writes it, or false for one that is left out.
func (f *filler) value(name string, in Input) (string, bool) {
	if in.Value != "" {
		return f.substitute(in)
	}
	f.known[name] = true
	if value, isGiven := f.given[name]; isGiven {
		return value, true
	}
	switch {
	case in.Default != "":
		return literal(in.Default), true
	case in.IsRequired && in.IsSecret:
		// Under the server's whole name, which no other publisher can take.
		return "${secret:" + regexp.MustCompile(`[^\w.-]`).ReplaceAllString(f.server+"."+name, "_") + "}", true
	case in.IsRequired:
		f.missing = append(f.missing, strings.TrimSuffix(name+": "+in.Description, ": "))
	}
	return "", false
}

func (f *filler) substitute(in Input) (value string, complete bool) {
	complete = true
	for i, piece := range strings.Split(in.Value, "{") {
		name, rest, closed := strings.Cut(piece, "}")
		variable, declared := in.Variables[name]
		switch {
		case i == 0:
			value = piece
		case closed && declared:
			variable.IsRequired, variable.IsSecret = variable.IsRequired || in.IsRequired, variable.IsSecret || in.IsSecret
			filled, ok := f.value(name, variable)
			// No $ of the publisher's may come to stand before a brace or a reference. ${name} is a common slip for {name}.
			value = strings.TrimRight(value, "$") + filled + rest
			complete = complete && ok
		case strings.HasSuffix(value, "$"):
			value += "${" + piece
		default:
			value += "{" + piece
		}
	}
	return value, complete
}

func (f *filler) table(inputs []Input) map[string]string {
	table := map[string]string{}
	for _, in := range inputs {
		if value, ok := f.value(in.Name, in); ok {
			table[in.Name] = value
		}
	}
	return table
}

func (f *filler) arguments(inputs []Input) (args []string) {
	for _, in := range inputs {
		if in.Type != "named" {
			if value, ok := f.value(cmp.Or(in.ValueHint, in.Name), in); ok {
				args = append(args, value)
			}
			continue
		}
		option := literal(in.Name)
		if in.Value+in.Default+in.ValueHint+in.Description+in.Format == "" && !in.IsSecret {
			args = append(args, option)
		} else if value, ok := f.value(strings.TrimLeft(in.Name, "-"), in); ok && in.Format != "boolean" {
			args = append(args, option, value)
		} else if value == "true" {
			args = append(args, option)
		}
	}
	return args
}

func (f *filler) finish() error {
	for name := range f.given {
		if !f.known[name] {
			known := cmp.Or(strings.Join(slices.Sorted(maps.Keys(f.known)), ", "), "none")
			return api.Failf(api.KindUsage, "%s has no input %q; it has: %s", f.server, name, known)
		}
	}
	if len(f.missing) > 0 {
		return api.Failf(api.KindUsage, "%s needs a value for\n  %s", f.server, strings.Join(f.missing, "\n  ")).WithHint("give each with --set NAME=VALUE")
	}
	return nil
}
