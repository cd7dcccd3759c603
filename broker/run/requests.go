package run

import (
	"cmp"
	"encoding/base64"
	stdjson "encoding/json"
	"io"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/artifact"
	"mcpx.dev/mcpx/broker/call"
	"mcpx.dev/mcpx/broker/catalog"
	"mcpx.dev/mcpx/images"
	"mcpx.dev/mcpx/isolate/wire"
	"mcpx.dev/mcpx/limits"
)

// request is the head of a wire.Request. Nothing in it says who is asking.
type request struct {
	Op     string `json:"op"`
	NS     string `json:"ns"`
	Name   string `json:"name"`
	Limit  int    `json:"limit"`
	Bytes  bool   `json:"bytes"`
	MIME   string `json:"mime"`
	Base64 bool   `json:"base64"`
}

// request serves all that a script can ask for. Calls go on beside the run; the rest is done here, in order.
// An error ends the run.
func (c *channel) request(header wire.Header, head []byte) error {
	var asked request
	if json.Unmarshal(head, &asked, call.Lenient) != nil {
		return errMalformed
	}
	if err := c.count(header.Body); err != nil {
		return err
	}
	body := &io.LimitedReader{R: c.reader, N: header.Body}
	var value any
	var err error
	switch asked.Op {
	case "call":
		return c.call(header, call.Tool, asked)
	case "resource":
		return c.call(header, call.Resource, asked)
	case "prompt":
		return c.call(header, call.Prompt, asked)
	case "fetch":
		return c.call(header, call.Fetch, asked)
	case "names":
		value, err = c.calls.View.Names(c.ctx, asked.Name)
	case "search":
		value = c.calls.View.Search(c.ctx, asked.Name, asked.Limit, nil).Items
	case "describe":
		value, err = c.calls.View.Types(c.ctx, []string{asked.Name}, c.language())
	case "input":
		value, err = c.input(asked)
	case "artifact":
		value, err = c.keepArtifact(asked, body)
	case "artifact.read":
		value, err = c.readArtifact(asked)
	case "state.get":
		value, err = c.calls.Session.Get(asked.Name)
	case "state.set":
		err = c.setState(asked.Name, body)
	case "state.delete":
		err = c.calls.Session.Set(asked.Name, nil, 0)
	case "state.keys":
		value, err = c.calls.Session.Keys()
	default:
		return errMalformed
	}
	if _, _ = io.Copy(io.Discard, body); body.N > 0 {
		return errHungUp
	}
	// Not from here: a container that is busy writing to us would never read it.
	c.launchReply(header.ID, value, err)
	return nil
}

func (c *channel) call(header wire.Header, kind call.Kind, asked request) (err error) {
	made := call.Request{Kind: kind, Namespace: asked.NS, Name: asked.Name}
	give := func() {}
	if limit := c.budget[limits.Message]; header.Body > limit {
		made.Unread = &limits.Exceeded{Key: limits.Message, Amount: limit}
	} else if held, full := c.buffer(int(header.Body)); full != nil {
		made.Unread = full
	} else {
		give = held
	}
	if made.Unread == nil {
		made.Args, err = c.read(header.Body)
	} else if _, err = io.CopyN(io.Discard, c.reader, header.Body); err != nil {
		err = errHungUp
	}
	var number int
	if err == nil {
		number, err = c.calls.Admit()
	}
	if err != nil {
		give()
		return err
	}
	c.launch(c.slots, func() {
		reply := c.calls.Do(c.ctx, number, made)
		give()
		c.reply(header.ID, wire.Reply, reply)
	})
	return nil
}

// content is a reply that is not JSON.
type content struct {
	data   []byte
	binary bool
}

func (c *channel) launchReply(id uint32, value any, err error) {
	var reply call.Reply
	kind := wire.Reply
	switch value := value.(type) {
	case stdjson.RawMessage:
		reply.Raw = value
	case content:
		if reply.Raw = value.data; value.binary {
			kind = wire.ReplyBytes
		}
	default:
		reply.Raw, _ = json.Marshal(value, call.Lenient) // the values are our own types
	}
	if err != nil {
		if reply = (call.Reply{Failure: call.Describe(err, api.KindScript)}); reply.Failure.Kind == api.KindUsage {
			reply.Failure.Kind = api.KindScript
		}
	}
	slots := c.slots
	if id == 0 {
		slots = c.blocking
	}
	c.launch(slots, func() { c.reply(id, kind, reply) })
}

func (c *channel) language() catalog.Language {
	if c.start.Runtime == images.Python {
		return catalog.Python
	}
	return catalog.TypeScript
}

func (c *channel) input(asked request) (content, error) {
	data, given := c.options.Inputs[asked.Name]
	if !given {
		return content{}, api.Failf(api.KindScript, "there is no input %.100q among %q", asked.Name, slices.Sorted(maps.Keys(c.options.Inputs))).
			WithHint("give it with --input NAME=FILE")
	}
	return asContent(data, asked.Bytes)
}

func asContent(data []byte, binary bool) (_ content, err error) {
	if !binary {
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	}
	return content{data, binary}, err
}

func (c *channel) setState(key string, body *io.LimitedReader) error {
	limit := c.budget[limits.State]
	if body.N > limit {
		return &limits.Exceeded{Key: limits.State, Amount: limit}
	}
	value, err := io.ReadAll(body)
	if err != nil || body.N > 0 || !call.Embeddable(value) {
		return api.Failf(api.KindScript, "state takes JSON that is nested at most %d deep", call.MaxDepth)
	}
	if !c.calls.Session.Counted() {
		if err := c.runner.Path.Ledger.Fits(c.snapshot.Subject(), limits.Sessions, 1, c.runner.Path.Sessions); err != nil {
			return err
		}
	}
	return c.calls.Session.Set(key, value, limit)
}

func (c *channel) keepArtifact(asked request, body *io.LimitedReader) (api.Artifact, error) {
	draft := artifact.Record{Labels: c.calls.Session.Labels()}
	draft.Name, draft.MIME, draft.RunID, draft.Size = asked.Name, asked.MIME, c.result.RunID, body.N
	var data io.Reader = whole{body}
	if asked.Base64 {
		data, draft.Size = base64.NewDecoder(base64.StdEncoding, data), int64(base64.StdEncoding.DecodedLen(int(body.N)))
	}
	if limit := c.budget[limits.Artifacts]; c.artifactBytes+draft.Size > limit {
		return api.Artifact{}, &limits.Exceeded{Key: limits.Artifacts, Amount: limit}
	}
	kept, err := c.runner.Artifacts.Put(c.snapshot.Subject(), draft, data)
	if err == nil {
		c.artifactBytes += kept.Size
		c.result.Artifacts = append(c.result.Artifacts, kept)
		c.send(api.Frame{Type: api.FrameArtifact, Artifact: &kept})
	}
	return kept, err
}

// whole fails, rather than ends, if the container stops before the body does.
type whole struct{ *io.LimitedReader }

func (w whole) Read(p []byte) (int, error) {
	n, err := w.LimitedReader.Read(p)
	if err != nil && w.N > 0 {
		err = errHungUp
	}
	return n, err
}

func (c *channel) readArtifact(asked request) (content, error) {
	record, file, err := c.runner.Artifacts.Open(c.Caller.Principal, asked.Name)
	if err != nil {
		return content{}, err
	}
	defer file.Close()
	if limit := c.budget[limits.Message]; record.Size > limit {
		return content{}, &limits.Exceeded{Key: limits.Message, Amount: limit}
	}
	data, err := io.ReadAll(file)
	if err = cmp.Or(err, c.calls.Session.Label(record.Labels, c.snapshot.Policy.LabelPrincipal)); err != nil {
		return content{}, err
	}
	return asContent(data, asked.Bytes || !record.Textual())
}
