package call

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"sync"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/upstream"
	"mcpx.dev/mcpx/limits"
)

const (
	// A failure's message is kept for the whole run. The server's own words stay whole in the raw result.
	maxMessage = 8 * limits.KiB
	maxName    = 128

	invalidParams = -32602 // JSON-RPC's code
)

func statusOf(err error) api.CallStatus {
	if err == nil {
		return api.CallOK
	}
	if failed, ok := errors.AsType[*upstream.Error](err); ok && failed.Outcome == upstream.Unknown {
		return api.CallUnknown
	}
	if failure, ok := errors.AsType[*api.Failure](err); ok && failure.Kind == api.KindDenied {
		return api.CallDenied
	}
	return api.CallError
}

// Describe is api.AsFailure for an error that may be a limit's or a quota's.
func Describe(err error, otherwise api.Kind) *api.Failure {
	failure := api.AsFailure(err, otherwise)
	if exceeded, ok := errors.AsType[*limits.Exceeded](err); ok {
		failure.Kind, failure.Limit = api.KindLimit, string(exceeded.Key)
	} else if full, ok := errors.AsType[*limits.Bound](err); ok {
		failure.Kind, failure.Limit = api.KindLimit, string(full.Quota)
	}
	return failure
}

// How servers built on the common SDKs word a result that rejects the arguments.
var rejectsArguments = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)-32602|validat|invalid (arg|param|input)|required|unexpected keyword|unmarshal`)
})

// describe words an error for the script, with no secret in it.
func (c *call) describe(err error) *api.Failure {
	if err == nil {
		return nil
	}
	failure := Describe(err, api.KindTool)
	failure.Message = cut(c.Config.Redactor.String(failure.Message), maxMessage)
	failure.Hint = c.Config.Redactor.String(failure.Hint)
	failed, _ := errors.AsType[*upstream.Error](err)
	switch {
	case failed != nil && failed.Outcome == upstream.Unknown:
		failure.Hint = cmp.Or(failure.Hint, "the call was sent and may have run; check before you repeat it")
	case failure.Hint != "" || failure.Kind != api.KindTool || c.tool == nil:
	case failed != nil && failed.Code == invalidParams || rejectsArguments().MatchString(failure.Message):
		failure.Hint = "the signature is " + c.tool.Signature()
	}
	return failure
}

// clip bounds a name that a script made up.
func clip(name string) string { return cut(name, maxName) }

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
