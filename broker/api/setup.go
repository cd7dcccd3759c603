package api

import "encoding/json"

// SetupAction is a thing to do to the user's config files.
type SetupAction string

// The actions, with the fields of a SetupRequest that they read.
const (
	SetupReview SetupAction = "review" // Files, or else every config that applies
	SetupTrust  SetupAction = "trust"  // Reviews
	SetupRevoke SetupAction = "revoke" // Files, or else the project's configs
	SetupAdd    SetupAction = "add"    // Name, Entry, User
	SetupRemove SetupAction = "remove" // Name, User
	SetupInit   SetupAction = "init"   // Client
	SetupUndo   SetupAction = "undo"   // Client
)

// SetupRequest is what mcpx gives to `mcpxd setup`, which has the parsers. No broker takes part.
type SetupRequest struct {
	Action  SetupAction     `json:"action"`
	Files   []string        `json:"files,omitempty"`
	Reviews []Review        `json:"reviews,omitempty"`
	Name    string          `json:"name,omitempty"`
	Entry   json.RawMessage `json:"entry,omitempty"`
	User    bool            `json:"user,omitempty"` // the user's config rather than the project's
	Client  string          `json:"client,omitempty"`
}

// SetupReply says what was found or done.
type SetupReply struct {
	Reviews []Review      `json:"configs,omitempty"`
	Added   []AddedServer `json:"added,omitempty"`
	Swaps   []Swap        `json:"swaps,omitempty"`
	// Files are those that were created empty, lost a server, or are trusted no longer.
	Files []string `json:"files,omitempty"`
	// Left are servers that could not be imported, and Faults files that could not be read or changed.
	Left    []string `json:"left,omitempty"`
	Faults  []string `json:"faults,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
}

// Review is a config file as its user is shown it, with literal secrets masked.
type Review struct {
	File    string        `json:"file"`
	Digest  string        `json:"digest"`
	Trusted bool          `json:"trusted"`
	Servers []ServerEntry `json:"servers"`
	// Settings are the other keys that mcpx reads.
	Settings map[string]json.RawMessage `json:"settings,omitempty"`
}

// ServerEntry is a server as a file has it.
type ServerEntry struct {
	Name string `json:"name"`
	// State is enabled, disabled, overridden (by a nearer file) or skipped (as mcpx itself).
	State string          `json:"state"`
	Runs  string          `json:"runs"` // its command line, URL or image
	Entry json.RawMessage `json:"entry"`
}

// AddedServer is what became of a server that was put in a file.
type AddedServer struct {
	Name    string `json:"name"`
	File    string `json:"file"`
	Client  string `json:"client,omitempty"`  // that it was imported from
	Already bool   `json:"already,omitempty"` // the file had this very server
	// Stored names the secrets that were moved to the store; Needs, those that the user has still to set.
	Stored []string `json:"stored,omitempty"`
	Needs  []string `json:"needs,omitempty"`
	// Untrusted means that the file cannot be used before `mcpx trust`.
	Untrusted bool `json:"untrusted,omitempty"`
}

// Swap says that mcpx took the place of some servers in another client's file.
type Swap struct {
	Client  string   `json:"client"`
	File    string   `json:"file"`
	Servers []string `json:"servers"`
	// Backup is a copy of the file as it was, if it was. It holds secrets, so it is kept with the broker's state.
	Backup string `json:"backup,omitempty"`
}
