package api

import (
	"strings"
	"time"
)

// ArtifactList gives the caller's artifacts, oldest first. GET /v1/artifacts/ID gives one's content.
var ArtifactList = Op[ArtifactQuery, []Artifact]{Method: "GET", Path: "/v1/artifacts", Summary: "List artifacts"}

// ArtifactPut keeps text that is too long to show.
var ArtifactPut = Op[ArtifactUpload, Artifact]{Method: "POST", Path: ArtifactList.Path, Summary: "Keep text as an artifact"}

// ArtifactUpload is text to keep. Text that came from a run takes that Result's RunID and Labels.
type ArtifactUpload struct {
	Name   string   `json:"name"`
	Text   string   `json:"text"`
	RunID  string   `json:"runId,omitempty"`
	Labels []string `json:"labels,omitempty"`
}

// ArtifactQuery narrows a list of artifacts.
type ArtifactQuery struct {
	Run string `json:"run,omitempty"`
	ID  string `json:"id,omitempty"`
}

// ArtifactScheme comes before an ID in an artifact's URI.
const ArtifactScheme = "mcpx://artifacts/"

// Artifact is a file that a script kept for its caller.
type Artifact struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"` // never a path
	URI     string    `json:"uri"`
	Size    int64     `json:"size"`
	MIME    string    `json:"mime"`
	SHA256  string    `json:"sha256"`
	RunID   string    `json:"runId"`
	Created time.Time `json:"created"`
}

// Textual reports whether the artifact's type is one of text.
func (a Artifact) Textual() bool {
	media, _, _ := strings.Cut(a.MIME, ";")
	return strings.HasPrefix(media, "text/") || strings.HasSuffix(media, "json") || strings.HasSuffix(media, "xml") || strings.HasSuffix(media, "yaml")
}
