package setup

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/config/jsonc"
	"mcpx.dev/mcpx/broker/config/locate"
)

// Review is a config file as its user is shown it, with literal secrets masked.
type Review struct {
	File    string   `json:"file"`
	Trusted bool     `json:"trusted"`
	Servers []Server `json:"servers"`
	// Settings are the other keys that mcpx reads.
	Settings map[string]json.RawMessage `json:"settings,omitempty"`
	content  []byte
}

// Server is one entry of a file.
type Server struct {
	Name  string          `json:"name"`
	Entry json.RawMessage `json:"entry"`
	// Idle says why the entry is not in use: disabled, overridden, or skipped as mcpx itself.
	Idle string `json:"idle,omitempty"`
}

// Reviews describes the configs that apply, nearest first.
func (e *Editor) Reviews() ([]Review, error) {
	reviews := []Review{}
	defined := map[string]bool{}
	for _, place := range e.existing() {
		review, err := e.Review(place)
		if errors.Is(err, fs.ErrPermission) && filepath.Dir(place.Path) == locate.SystemDir {
			continue
		} else if err != nil {
			return nil, err
		}
		for i, server := range review.Servers {
			if defined[server.Name] {
				review.Servers[i].Idle = "overridden"
			}
			defined[server.Name] = defined[server.Name] || server.Idle != "skipped"
		}
		reviews = append(reviews, review)
	}
	return reviews, nil
}

// Review describes one file.
func (e *Editor) Review(place locate.Place) (Review, error) {
	content, err := config.ReadFile(place.Path, config.MaxFile)
	if err != nil {
		return Review{}, err
	}
	doc, err := jsonc.Parse(place.Path, content)
	if err != nil {
		return Review{}, err
	}
	if err := config.Validate(doc); err != nil {
		return Review{}, err
	}
	if doc, err = masked(doc); err != nil {
		return Review{}, err
	}
	review := Review{File: place.Path, Servers: []Server{}, Settings: map[string]json.RawMessage{}, content: content}
	review.Trusted = place.Project == "" || config.OpenTrust(e.StateDir).Check(place.Path, content) == nil
	for _, entry := range config.Entries(doc.Root()) {
		server := Server{Name: entry.Name, Entry: entry.JSON()}
		if config.StartsMcpx(entry) {
			server.Idle = "skipped"
		} else if entry.Get("disabled").Kind() == 't' || entry.Get("mcpx").Get("disabled").Kind() == 't' || entry.Get("enabled").Kind() == 'f' {
			server.Idle = "disabled"
		}
		review.Servers = append(review.Servers, server)
	}
	for _, key := range []string{"fetch", "pool", "isolate", "inputs"} {
		if setting := doc.At(key); setting.Exists() {
			review.Settings[key] = setting.JSON()
		}
	}
	return review, nil
}

// Trust records the content that was reviewed, whatever the file holds by now.
func (e *Editor) Trust(review Review) error {
	return config.OpenTrust(e.StateDir).Record(review.File, review.content)
}

func masked(doc *jsonc.Document) (*jsonc.Document, error) {
	var nodes []jsonc.Node
	var texts []string
	for _, literal := range config.Literals(doc.Root()) {
		text := literal.Scalar()
		for _, secret := range literal.Secrets {
			// A command must not be able to hide from review by posing as a secret.
			if !strings.ContainsAny(secret, " \t\n`(|<>;&$") {
				text = strings.ReplaceAll(text, secret, "[hidden]")
			}
		}
		nodes, texts = append(nodes, literal.Node), append(texts, text)
	}
	return doc.Rewrite(nodes, texts)
}
