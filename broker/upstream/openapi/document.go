package openapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/pb33f/go-yaml"
	"github.com/pb33f/libopenapi/datamodel"
	v3 "github.com/pb33f/libopenapi/datamodel/high/v3"
	low "github.com/pb33f/libopenapi/datamodel/low/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"mcpx.dev/mcpx/broker/upstream/outbound"
	"mcpx.dev/mcpx/limits"
)

// maxDocument bounds a description together with the files that it refers to.
const maxDocument = 64 * limits.MiB

// source reads a description. The library is given no way to read anything itself.
type source struct {
	location  *url.URL // file, http or https
	client    *http.Client
	allowRefs bool

	size     int64
	nodes    int64
	included *yaml.Node
	prefixes map[string]string // by location, the pointer at which a file is hung
}

// document is a description with every reference made local.
type document struct {
	*v3.Document
	root *yaml.Node
}

func (s *source) load(ctx context.Context) (*document, error) {
	text, err := s.read(ctx, s.location)
	if err != nil {
		return nil, err
	}
	options := &datamodel.DocumentConfiguration{
		Logger: slog.New(slog.DiscardHandler), SkipJSONConversion: true, SkipMetadataCollection: true,
		SkipCircularReferenceCheck: true, ExcludeExtensionRefs: true,
	}
	info, err := datamodel.ExtractSpecInfoWithConfig(text, options)
	if err != nil {
		return nil, fmt.Errorf("it is not an OpenAPI description in JSON or YAML: %w", err)
	}
	if info.SpecType != "openapi" || !strings.HasPrefix(info.Version, "3.") {
		return nil, fmt.Errorf("it is %s %s; convert it to OpenAPI 3.0 or 3.1", info.SpecType, info.Version)
	}
	root := info.RootNode.Content[0]
	s.included, s.prefixes = &yaml.Node{Kind: yaml.MappingNode}, map[string]string{s.location.String(): ""}
	if err := s.localise(ctx, root, place{base: s.location}); err != nil {
		return nil, err
	}
	root.Content = append(root.Content, scalar(includedKey), s.included)
	model, err := low.CreateDocumentFromConfig(info, options)
	if err != nil {
		return nil, fmt.Errorf("%.1000s", err.Error())
	}
	return &document{Document: v3.NewDocument(model), root: root}, nil
}

func (s *source) read(ctx context.Context, location *url.URL) ([]byte, error) {
	read := s.download
	if location.Scheme == "file" {
		read = s.readFile
	}
	data, err := read(ctx, location)
	s.size += int64(len(data))
	if _, tooLong := errors.AsType[*limits.Exceeded](err); tooLong || s.size > maxDocument {
		return nil, fmt.Errorf("it is larger than %s", limits.FormatSize(maxDocument))
	} else if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

func (s *source) download(ctx context.Context, location *url.URL) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, location.String(), nil)
	if err != nil {
		return nil, err
	}
	resp, err := outbound.Send(s.client, req, maxDocument)
	if err != nil {
		return nil, err
	}
	if resp.Status != http.StatusOK {
		return nil, fmt.Errorf("%s answered %d %s", outbound.Origin(location), resp.Status, http.StatusText(resp.Status))
	}
	return resp.Body, nil
}

func (s *source) readFile(_ context.Context, location *url.URL) ([]byte, error) {
	open := os.Open
	if location != s.location {
		open = func(path string) (*os.File, error) {
			dir := filepath.Dir(s.location.Path)
			relative, _ := filepath.Rel(dir, path)
			return os.OpenInRoot(dir, relative)
		}
	}
	if info, err := os.Stat(location.Path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	file, err := open(location.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxDocument+1))
}

func scalar(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}
