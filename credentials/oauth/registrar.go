package oauth

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"time"
)

// registration is a dynamic client registration, as it went over the wire.
type registration struct {
	Endpoint string `json:"endpoint"`
	Request  string `json:"request"`
	Answer   string `json:"answer"`
}

const maxRegistration = 64 << 10

// registrar lets a registration outlive go-sdk's handler, which can neither show one nor take one
// back. It repeats the known answer to the same request at the same endpoint, so a registration
// is never offered to another authorization server, nor for another redirect URL.
type registrar struct {
	next  http.RoundTripper
	known *registration
}

func (r *registrar) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodPost || req.Header.Get("Content-Type") != "application/json" || req.Header.Get("Accept") != "application/json" {
		return r.next.RoundTrip(req)
	}
	body, err := req.GetBody()
	if err != nil {
		return nil, err
	}
	request, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	if k := r.known; k == nil || k.Endpoint != req.URL.String() || k.Request != string(request) || k.expired() {
		resp, err := r.next.RoundTrip(req)
		if err != nil || (resp.StatusCode != http.StatusCreated && resp.StatusCode != http.StatusOK) {
			return resp, err
		}
		defer resp.Body.Close()
		answer, err := io.ReadAll(io.LimitReader(resp.Body, maxRegistration))
		if err != nil {
			return nil, err
		}
		r.known = &registration{Endpoint: req.URL.String(), Request: string(request), Answer: string(answer)}
	}
	return &http.Response{
		StatusCode: http.StatusCreated,
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       io.NopCloser(bytes.NewBufferString(r.known.Answer)),
		Request:    req,
	}, nil
}

func (r *registration) expired() bool {
	var answer struct {
		ExpiresAt int64 `json:"client_secret_expires_at"`
	}
	return json.Unmarshal([]byte(r.Answer), &answer) != nil || answer.ExpiresAt != 0 && isPast(time.Unix(answer.ExpiresAt, 0))
}
