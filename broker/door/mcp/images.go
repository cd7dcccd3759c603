package mcpdoor

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/call"
)

// Models take few images of few types, and their APIs refuse a whole request over one that is too large.
const (
	maxImages    = 8
	maxImageSize = 5_000_000 * 3 / 4
)

// gallery is the images of a reply. They are outside its budget, which is for text.
type gallery struct{ shown []mcp.Content }

func (g *gallery) takes(mime string, size int64) bool {
	return len(g.shown) < maxImages && 0 < size && size <= maxImageSize && slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mime)
}

// add gives the image's number. One that is both returned and kept as an artifact is shown once.
func (g *gallery) add(mime string, data []byte) int {
	at := slices.IndexFunc(g.shown, func(c mcp.Content) bool { return bytes.Equal(c.(*mcp.ImageContent).Data, data) })
	if at < 0 {
		at, g.shown = len(g.shown), append(g.shown, &mcp.ImageContent{MIMEType: mime, Data: data})
	}
	return at + 1
}

func (g *gallery) addArtifact(r *request, artifact api.Artifact) {
	if g.takes(artifact.MIME, artifact.Size) {
		if data, err := contentOf(r.ctx, r.broker, artifact); err == nil { // else the reply still names it
			g.add(artifact.MIME, data)
		}
	}
}

// block is what has been read of an object that may be an image.
type block struct {
	key, kind, mime, data string
	start, end            int64 // of data in the JSON
}

// lift takes the image blocks out of a JSON value, wherever they are, and leaves a label as each one's data.
func (g *gallery) lift(value []byte) []byte {
	if !bytes.Contains(value, []byte(`"mimeType"`)) {
		return value
	}
	var rest []byte
	var copied int64
	open := []block{{}}
	for dec := jsontext.NewDecoder(bytes.NewBuffer(value), call.Lenient); ; {
		before := dec.InputOffset()
		token, err := dec.ReadToken()
		if err != nil {
			return append(rest, value[copied:]...)
		}
		b := &open[len(open)-1]
		switch within, count := dec.StackIndex(dec.StackDepth()); {
		case token.Kind() == '{':
			open = append(open, block{})
		case token.Kind() == '}':
			if data := b.image(); g.takes(b.mime, int64(len(data))) && b.start >= copied {
				rest = fmt.Appendf(append(rest, value[copied:b.start]...), `:"[image %d]"`, g.add(b.mime, data))
				copied = b.end
			}
			open = open[:len(open)-1]
		case token.Kind() != '"' || within != '{':
		case count%2 == 1:
			b.key = token.String()
		case b.key == "type":
			b.kind = token.String()
		case b.key == "mimeType":
			b.mime = token.String()
		case b.key == "data":
			b.data, b.start, b.end = token.String(), before, dec.InputOffset()
		}
	}
}

func (b *block) image() []byte {
	if b.kind != "image" {
		return nil
	}
	data, err := base64.StdEncoding.DecodeString(b.data)
	if err != nil {
		return nil
	}
	return data
}
