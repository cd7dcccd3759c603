package web

import (
	"encoding/json"

	"github.com/nlnwa/whatwg-url/url"
)

// parseURL takes {input, base, set, to}, and gives the parts of the URL once the part named by set is changed.
func parseURL(request []byte) ([]byte, error) {
	var asked struct {
		Input, Set, To string
		Base           *string
	}
	if err := json.Unmarshal(request, &asked); err != nil {
		return nil, err
	}
	u, err := resolve(asked.Input, asked.Base)
	if err != nil {
		return nil, err
	}
	if asked.Set != "" {
		map[string]func(string){
			"protocol": u.SetProtocol, "username": u.SetUsername, "password": u.SetPassword, "host": u.SetHost, "hostname": u.SetHostname,
			"port": u.SetPort, "pathname": u.SetPathname, "search": u.SetSearch, "hash": u.SetHash,
		}[asked.Set](asked.To)
	}
	return json.Marshal(map[string]string{
		"href": u.Href(false), "protocol": u.Protocol(), "username": u.Username(), "password": u.Password(), "host": u.Host(),
		"hostname": u.Hostname(), "port": u.Port(), "pathname": u.Pathname(), "search": u.Search(), "hash": u.Hash(),
	})
}

func resolve(input string, base *string) (*url.Url, error) {
	if base == nil {
		return url.Parse(input)
	}
	parsed, err := url.Parse(*base)
	if err != nil {
		return nil, err
	}
	return parsed.Parse(input)
}
