package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"mcpx.dev/mcpx/broker/api"
)

// Do performs an operation.
func Do[In, Out any](ctx context.Context, c *Client, op api.Op[In, Out], in In) (out Out, err error) {
	reply, err := c.request(ctx, op.Method, op.Path, in)
	if err != nil {
		return out, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if text, isText := any(&out).(*api.Text); isText {
		*text = api.Text(body)
	} else if err == nil {
		err = json.Unmarshal(body, &out)
	}
	if err != nil {
		return out, lost(ctx, err)
	}
	return out, nil
}

// Each performs a streaming operation, until it ends or each gives an error, which is returned as it is.
func Each[In, Item any](ctx context.Context, c *Client, op api.Stream[In, Item], in In, each func(Item) error) error {
	reply, err := c.request(ctx, op.Method, op.Path, in)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	for items := json.NewDecoder(reply.Body); ; {
		var item Item
		if err := items.Decode(&item); errors.Is(err, io.EOF) && ctx.Err() == nil {
			break
		} else if err != nil {
			return lost(ctx, err)
		}
		if err := each(item); err != nil {
			return err
		}
	}
	var failure api.Failure
	if json.Unmarshal([]byte(reply.Trailer.Get(api.TrailerFailure)), &failure) == nil {
		return &failure
	}
	return nil
}

// Lines is Each for a stream whose items are wanted as they were sent. A line is valid only during its visit.
func Lines[In any](ctx context.Context, c *Client, op api.Stream[In, json.RawMessage], in In, each func(line []byte) error) error {
	reply, err := c.request(ctx, op.Method, op.Path, in)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	const longestLine = 1 << 20
	for lines := bufio.NewReaderSize(reply.Body, longestLine); ; {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) && ctx.Err() == nil {
			return nil
		} else if err != nil {
			return lost(ctx, err)
		}
		if err := each(line); err != nil {
			return err
		}
	}
}

// Run performs api.Exec, api.Call or api.Batch, whose options must ask for a stream.
// each sees every frame but the last, whose Result is returned.
func Run[In any](ctx context.Context, c *Client, op api.Op[In, api.Result], in In, each func(api.Frame) error) (*api.Result, error) {
	var result *api.Result
	ended := errors.New("ended")
	err := Each(ctx, c, api.Stream[In, api.Frame]{Method: op.Method, Path: op.Path}, in, func(frame api.Frame) error {
		if frame.Type != api.FrameEnd {
			return each(frame)
		}
		result = frame.Run
		return ended
	})
	if result != nil {
		return result, nil
	}
	if err == nil {
		err = lost(ctx, io.ErrUnexpectedEOF)
	}
	return nil, err
}

// OpenArtifact gives an artifact's content.
func (c *Client) OpenArtifact(ctx context.Context, id string) (io.ReadCloser, error) {
	reply, err := c.Send(ctx, http.MethodGet, api.ArtifactList.Path+"/"+url.PathEscape(id), nil)
	if err != nil {
		return nil, err
	}
	return reply.Body, nil
}

func (c *Client) request(ctx context.Context, method, path string, in any) (*http.Response, error) {
	var body bytes.Buffer
	if err := api.NewEncoder(&body).Encode(in); err != nil {
		return nil, api.AsFailure(err, api.KindUsage)
	}
	const maxQuery = 16 << 10 // a shared broker takes only short headers, and a lock file can be long
	if method != http.MethodGet || body.Len() > maxQuery {
		return c.Send(ctx, method, path, body.Bytes())
	}
	var fields map[string]any
	decoder := json.NewDecoder(&body)
	decoder.UseNumber()
	if err := decoder.Decode(&fields); err != nil {
		return nil, api.AsFailure(err, api.KindUsage)
	}
	query := url.Values{}
	for name, field := range fields {
		items, isList := field.([]any)
		if !isList && field != nil {
			items = []any{field}
		}
		for _, item := range items {
			query.Add(name, fmt.Sprint(item))
		}
	}
	return c.Send(ctx, method, path+"?"+query.Encode(), nil)
}
