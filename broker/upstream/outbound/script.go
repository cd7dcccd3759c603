package outbound

import (
	"fmt"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// CheckHeader judges a header that a script chose. A managed one is the transport's to write, and is left out.
func CheckHeader(name, value string) (managed bool, err error) {
	if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		return false, fmt.Errorf("the header %q has a character that HTTP does not allow", name)
	}
	// Servers in the CGI tradition read _ as -.
	switch strings.ReplaceAll(strings.ToLower(name), "_", "-") {
	case "accept-encoding", "accept-charset", "connection", "content-length", "expect", "keep-alive",
		"te", "trailer", "transfer-encoding", "upgrade":
		return true, nil
	case "range", "if-range", "request-range":
		return false, fmt.Errorf("the header %s is not allowed, as an answer in pieces cannot be redacted", name)
	case "host", "forwarded", "x-forwarded-host", "x-original-url", "x-rewrite-url", "proxy-authorization",
		"x-http-method", "x-http-method-override", "x-method-override":
		return false, fmt.Errorf("the header %s is not allowed, as it changes where the request goes or what it does", name)
	}
	return false, nil
}

// CheckPath refuses a decoded path that some server would take to climb, however it was spelled.
func CheckPath(path string) error {
	for segment := range strings.FieldsFuncSeq(path, func(c rune) bool { return c == '/' || c == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == "." || name == ".." {
			return fmt.Errorf("the path may not have a %q segment", name)
		}
	}
	return nil
}

// Headers gives a response's headers as a script may see them, with names in lower case.
func (r *Response) Headers() map[string]string {
	headers := make(map[string]string, len(r.Header))
	for name, values := range r.Header {
		headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	delete(headers, "set-cookie") // a session cookie would be a credential in the script's hands
	return headers
}
