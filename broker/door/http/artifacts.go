package httpdoor

import (
	"mime"
	"net/http"

	"mcpx.dev/mcpx/broker/api"
)

func init() {
	handle(api.ArtifactList, func(d *Door, r *Request, query api.ArtifactQuery) ([]api.Artifact, error) {
		return d.Runner.Artifacts.List(r.Caller.Principal, query)
	})
	handleRaw(http.MethodGet, api.ArtifactList.Path+"/{id}", "Get an artifact's content", (*Door).artifact)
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
