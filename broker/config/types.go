// Package config finds, merges and resolves the files that name servers and grant origins.
package config

import (
	"encoding/json"
	"slices"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/credentials"
	"mcpx.dev/mcpx/credentials/redact"
	"mcpx.dev/mcpx/policy/glob"
)

// Config is the merged and resolved configuration of one caller. It is immutable.
type Config struct {
	Files   []string  // nearest first
	Isolate string    // the default backend, if the config names one
	Runtime string    // likewise, for JavaScript and TypeScript
	Servers []*Server // enabled ones, by Namespace
	Fetch   map[string]*Grant
	// References are the ${…} that were looked up for this caller, without their values.
	References []Reference
	// Hidden are the paths that a confined server must not read: the user's config, files of secrets,
	// and other configs with a secret written in them. ReadOnly are those that it must not change.
	// Some may not exist.
	Hidden, ReadOnly []string
	// Redactor knows every secret that this principal's configs have held since the broker started.
	Redactor *redact.Redactor
}

// Server finds an enabled server by its namespace or else its key. It returns nil if there is none.
func (c *Config) Server(name string) *Server {
	at := slices.IndexFunc(c.Servers, func(s *Server) bool { return s.Namespace == name })
	if at < 0 {
		at = slices.IndexFunc(c.Servers, func(s *Server) bool { return s.Key == name })
	}
	if at < 0 {
		return nil
	}
	return c.Servers[at]
}

// Reference is one ${…} in a config.
type Reference struct {
	credentials.Reference
	File string
	// Fault is why it has no value. It is nil if it has one, or a default.
	Fault error
}

// Grant lets scripts fetch from one origin.
type Grant struct {
	Origin  string // scheme://host[:port], lower case, without a default port
	Headers map[string]string
	Auth    *Auth
	// Unusable is set when a reference could not be resolved.
	Unusable error
}

// Server is one upstream, with its references resolved and defaults filled in.
type Server struct {
	Key       string // its name in the config, which policy matches
	Namespace string // its name in scripts
	File      string // the config that defines it
	// Fingerprint is a hash of all that decides what an instance is, secrets included.
	// Instances, and cached listings, are shared only between equal fingerprints.
	Fingerprint string
	// Unusable is set when the server cannot be started as defined, as with an unset reference.
	Unusable error

	// A stdio server. Env is its whole environment: the caller's safe variables, then its own.
	Command string
	Args    []string
	Env     map[string]string
	Cwd     string
	Confine bool

	// A stdio server that runs from an OCI image.
	Image   string
	Mounts  []string
	Network bool

	// An HTTP server.
	URL       string
	Transport string // "http", "sse", or empty to find out
	Headers   map[string]string
	Auth      *Auth

	Protocol string // forces a protocol revision

	// A REST API, with Headers and Auth.
	OpenAPI string // absolute path or URL
	BaseURL string
	// AllowRefs lets the description refer to others in its directory, or at its origin.
	AllowRefs bool

	// A command-line program, with Env, Cwd and Confine.
	Program      string
	ProgramTools json.RawMessage

	Pool Pool

	Description  string
	Prelude      string
	Tools        []string
	ExcludeTools []string
	Sampling     bool // whether it may ask the caller's model to sample
}

// Offers reports whether the tool filters let a tool be seen and called.
// A pattern may spell the tool as its server does or as a script does.
func (s *Server) Offers(tool string) bool {
	matches := func(pattern string) bool {
		compiled := glob.Compile(pattern)
		return compiled.Match(tool) || compiled.Match(api.Identifier(tool))
	}
	return (s.Tools == nil || slices.ContainsFunc(s.Tools, matches)) && !slices.ContainsFunc(s.ExcludeTools, matches)
}

// Pool says how a server's instances are shared and bounded.
type Pool struct {
	Scope        string // empty when the config names none
	Exclusive    bool   // one call at a time
	Max          int    // a principal's instances
	MaxTotal     int    // zero: no bound across principals
	Min          int
	Memory       int64 // zero: no bound
	IdleTimeout  time.Duration
	CallTimeout  time.Duration
	StartTimeout time.Duration
}

// Auth is how requests to a server or origin prove who they are.
type Auth struct {
	Type string // bearer, basic, header, query, env, oauth or none

	Token              string // bearer
	Username, Password string // basic
	Name, Value        string // header, query, env

	// oauth; all optional
	ClientID, ClientSecret string
	ClientMetadataURL      string
	Scopes                 []string
	Grant                  string // "authorization_code" (the default) or "client_credentials"
}
