package httpdoor

import (
	"mime"
	"net/http"
	"strings"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/artifact"
	"mcpx.dev/mcpx/limits"
	"mcpx.dev/mcpx/policy"
)

func init() {
	handle(api.ArtifactList, func(d *Door, r *Request, query api.ArtifactQuery) ([]api.Artifact, error) {
		return d.Runner.Artifacts.List(r.Caller.Principal, query)
	})
	handle(api.ArtifactPut, (*Door).putArtifact)
	handleRaw(http.MethodGet, api.ArtifactList.Path+"/{id}", "Get an artifact's content", (*Door).artifact)
}

func (d *Door) putArtifact(r *Request, in api.ArtifactUpload) (api.Artifact, error) {
	snapshot, err := d.snapshot(r, api.Narrowing{})
	if err != nil {
		return api.Artifact{}, err
	}
	const maxNotes = 8 * limits.KiB // they are not counted against the quota
	if len(in.RunID)+len(strings.Join(in.Labels, ",")) > maxNotes {
		return api.Artifact{}, api.Failf(api.KindUsage, "runId and labels are longer than %s", limits.FormatSize(maxNotes))
	}
	draft := artifact.Record{Labels: policy.Claimed(in.Labels)}
	draft.Name, draft.RunID, draft.Size = in.Name, in.RunID, int64(len(in.Text))
	if draft.MIME = "text/plain"; strings.HasSuffix(in.Name, ".json") {
		draft.MIME = "application/json"
	}
	return d.Runner.Artifacts.Put(snapshot.Subject(), draft, strings.NewReader(in.Text))
}

func (d *Door) artifact(r *Request) error {
	record, content, err := d.Runner.Artifacts.Open(r.Caller.Principal, r.PathValue("id"))
	if err != nil {
		return statusError{http.StatusNotFound, api.AsFailure(err, api.KindUsage)}
	}
	defer content.Close()
	if err := d.passLabels(r, record.Labels); err != nil {
		return err
	}
	// A script wrote it, so no browser may take it for a page of ours.
	header := r.w.Header()
	header.Set("Content-Type", record.MIME)
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": record.Name}))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "sandbox")
	header.Set("ETag", `"`+record.SHA256+`"`)
	http.ServeContent(r.w, r.Request, "", record.Created, content)
	return nil
}

// passLabels sticks an artifact's labels to the session that reads it.
func (d *Door) passLabels(r *Request, labels []string) error {
	if len(labels) == 0 || r.Caller.Session == "" {
		return nil
	}
	reader, err := d.Sessions.Open(r.Caller, "")
	if err != nil {
		return err
	}
	defer reader.Close()
	return reader.Label(labels, false)
}
