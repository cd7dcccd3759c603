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
