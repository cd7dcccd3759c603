package api

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"
)

// Op is one operation of the HTTP API. The client, the door and the OpenAPI description all work from it.
// A GET takes the fields of In as query parameters, or if they are long as a JSON body, like any other method.
type Op[In, Out any] struct {
	Method, Path, Summary string
	Admin                 bool // on a shared broker, only for policy's admins
}

// Stream is an operation that replies with a line of JSON for each item, as it comes.
type Stream[In, Item any] Op[In, Item]

// None is an empty request or reply.
type None struct{}

// Text is a reply that is plain text rather than JSON.
type Text string

// Refusal is the body of every reply whose status is not 200.
type Refusal struct {
	Error   string   `json:"error"`
	Failure *Failure `json:"failure"`
}

// NewEncoder writes JSON with & < > left as they are, so that raw values keep their bytes and people can read it.
func NewEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// Headers of the HTTP API.
const (
	HeaderSession = "X-Mcpx-Session"
	HeaderParent  = "X-Mcpx-Parent-Session"
	// HeaderOrigin carries an encoded Origin. Only a personal broker takes it.
	HeaderOrigin = "X-Mcpx-Origin"
	// HeaderPrograms is the directory that the client was run from, so that a broker can notice an upgrade.
	HeaderPrograms = "X-Mcpx-Programs"
	// HeaderRetry marks a refusal by a broker that is being replaced. Nothing was done.
	HeaderRetry = "X-Mcpx-Retry"
	// HeaderRoute is the key by which a proxy chooses among replicas. On a refusal, it is the key to send instead.
	HeaderRoute = "X-Mcpx-Route"
	// HeaderReplica asks a proxy for one replica by name. The proxy lists all names in HeaderReplicas.
	HeaderReplica  = "X-Mcpx-Replica"
	HeaderReplicas = "X-Mcpx-Replicas"
	// TrailerFailure ends a stream that failed, with a Failure as JSON.
	TrailerFailure = "X-Mcpx-Failure"
)

// Encode writes an Origin as a header value. It is not JSON, since paths and variables need not be UTF-8.
func (o Origin) Encode() string {
	fields := append([]string{o.Dir, o.Config, strconv.Itoa(o.PID)}, o.Env...)
	return base64.StdEncoding.EncodeToString([]byte(strings.Join(fields, "\x00")))
}

// DecodeOrigin reads what Encode wrote.
func DecodeOrigin(header string) (Origin, error) {
	joined, err := base64.StdEncoding.DecodeString(header)
	fields := strings.Split(string(joined), "\x00")
	if err != nil || len(fields) < 3 {
		return Origin{}, errors.New(HeaderOrigin + " is malformed; leave it out")
	}
	pid, _ := strconv.Atoi(fields[2])
	return Origin{Dir: fields[0], Config: fields[1], PID: pid, Env: fields[3:]}, nil
}
