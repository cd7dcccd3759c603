package openapi

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"mime/multipart"
	"net/textproto"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pb33f/go-yaml"
	v3 "github.com/pb33f/libopenapi/datamodel/high/v3"

	"mcpx.dev/mcpx/broker/upstream/adapt"
)

const (
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
	bytesType     = "application/octet-stream"
)

// body says how the body argument is sent.
type body struct {
	mediaType string
	required  bool
	binary    bool // the argument is base64, as a Uint8Array becomes

	// Of a form's fields.
	styles    map[string]parameter
	partTypes map[string]string
	files     map[string]bool
}

// body writes the body's schema to input.
func (m *toolmaker) body(input *fragment, request *v3.RequestBody) *body {
	mediaType, content := prefer(request.Content)
	b := &body{mediaType: mediaType, required: isSet(request.Required)}
	schema := nodeOf(content.Schema)
	switch kind := essence(mediaType); {
	case isJSON(kind):
	case kind == formType || kind == multipartType:
		b.styles, b.partTypes, b.files = map[string]parameter{}, map[string]string{}, map[string]bool{}
		for name, node := range pairs(m.inputs.member(content.GoLow().RootNode, "encoding")) {
			var encoding struct {
				Style         string `yaml:"style"`
				Explode       *bool  `yaml:"explode"`
				AllowReserved bool   `yaml:"allowReserved"`
				ContentType   string `yaml:"contentType"`
			}
			_ = node.Decode(&encoding) // what is malformed keeps its default
			style := styled(name, "query", encoding.Style, encoding.Explode, encoding.AllowReserved)
			b.styles[style.name] = style
			if !strings.ContainsAny(encoding.ContentType, "*,\r\n") {
				b.partTypes[style.name] = strings.Clone(encoding.ContentType)
			}
		}
		m.findFiles(schema, b.files, map[*yaml.Node]bool{})
	default:
		if strings.Contains(kind, "*") {
			b.mediaType = bytesType
		}
		b.binary = m.isBinary(schema) || !strings.HasPrefix(kind, "text/") && !strings.HasSuffix(kind, "xml") && !strings.HasSuffix(kind, "yaml")
		schema = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar("type"), scalar("string")}}
		if b.binary {
			schema.Content = append(schema.Content, scalar("format"), scalar("binary"))
		}
	}
	m.inputs.write(input, schema, request.Description)
	return b
}

func (m *toolmaker) findFiles(schema *yaml.Node, files map[string]bool, seen map[*yaml.Node]bool) {
	if schema = m.inputs.follow(schema); seen[schema] {
		return
	}
	seen[schema] = true
	for key, value := range pairs(schema) {
		switch key {
		case "properties":
			for name, property := range pairs(value) {
				if m.isBinary(property) || m.isBinary(m.inputs.member(m.inputs.follow(property), "items")) {
					files[strings.Clone(name)] = true
				}
			}
		case "allOf", "anyOf", "oneOf":
			for _, option := range value.Content {
				m.findFiles(option, files, seen)
			}
		}
	}
}

// isBinary knows 3.0's way to say so, and 3.1's.
func (m *toolmaker) isBinary(schema *yaml.Node) bool {
	schema = m.inputs.follow(schema)
	format := m.inputs.member(schema, "format")
	return format != nil && format.Value == "binary" ||
		m.inputs.member(schema, "contentMediaType") != nil && m.inputs.member(schema, "contentEncoding") == nil
}

func (b *body) encode(value jsontext.Value) (data []byte, contentType string, err error) {
	kind := essence(b.mediaType)
	switch {
	case isJSON(kind):
		return value, b.mediaType, nil
	case b.styles != nil && value.Kind() != '{':
		return nil, "", errors.New("it takes an object of form fields")
	case kind == formType:
		data, err = b.form(value)
	case kind == multipartType:
		return b.multipart(value)
	case value.Kind() != '"':
		return nil, "", fmt.Errorf("it takes a string, which is sent as %s", kind)
	case b.binary:
		data, err = decodeBytes(value)
	default:
		data = []byte(adapt.Text(value))
	}
	return data, b.mediaType, err
}

func (b *body) form(fields jsontext.Value) ([]byte, error) {
	var written []string
	for _, field := range members(fields) {
		style, described := b.styles[field.key]
		if !described {
			style = styled(field.key, "query", "", nil, false)
			if field.value.Kind() == '{' {
				style.style = "json"
			}
		}
		text, err := style.serialise(field.value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field.key, err)
		}
		if text != "" {
			written = append(written, text)
		}
	}
	return []byte(strings.Join(written, "&")), nil
}

func (b *body) multipart(fields jsontext.Value) ([]byte, string, error) {
	var out bytes.Buffer
	form := multipart.NewWriter(&out)
	for _, field := range members(fields) {
		parts := []member{field}
		if field.value.Kind() == '[' {
			parts = members(field.value)
		}
		for _, part := range parts {
			if err := b.writePart(form, field.key, part.value); err != nil {
				return nil, "", fmt.Errorf("%s: %w", field.key, err)
			}
		}
	}
	err := form.Close()
	return out.Bytes(), form.FormDataContentType(), err
}

func (b *body) writePart(form *multipart.Writer, name string, value jsontext.Value) (err error) {
	if strings.ContainsAny(name, "\r\n\"\\") {
		return errors.New("a field's name cannot hold quotes, backslashes or line breaks")
	}
	disposition, contentType, data := `form-data; name="`+name+`"`, b.partTypes[name], []byte(adapt.Text(value))
	if b.files[name] {
		disposition, contentType = multipart.FileContentDisposition(name, name), cmp.Or(contentType, bytesType)
		if data, err = decodeBytes(value); err != nil {
			return err
		}
	} else if value.Kind() == '{' || value.Kind() == '[' {
		contentType = cmp.Or(contentType, "application/json")
	}
	header := textproto.MIMEHeader{"Content-Disposition": {disposition}}
	if contentType != "" {
		header.Set("Content-Type", contentType)
	}
	part, err := form.CreatePart(header)
	if err == nil {
		_, err = part.Write(data)
	}
	return err
}

func decodeBytes(value jsontext.Value) ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(adapt.Text(value))
	if err != nil {
		return nil, errors.New("it takes bytes: a Uint8Array, or a string in base64")
	}
	return data, nil
}
