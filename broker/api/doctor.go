package api

// Doctor checks a broker and its host. It runs one script of its own, starts the caller's servers, and calls no tool.
var Doctor = Op[DoctorRequest, Diagnosis]{Method: "POST", Path: "/v1/doctor", Summary: "Check containers, servers, secrets and policy, and say how to fix what fails"}

// DoctorRequest says what runs the checks should stand for.
type DoctorRequest struct {
	Narrowing
	Isolate string `json:"isolate,omitempty"`
	Runtime string `json:"runtime,omitempty"`
	// HostOnly leaves out all that depends on the state directory: config, secrets and servers.
	HostOnly bool `json:"hostOnly,omitempty"`
}

// Diagnosis is OK unless a check failed.
type Diagnosis struct {
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
}

// CheckStatus is how a Check came out.
type CheckStatus string

// A warning stops nothing that is configured. A skipped check could not be made.
const (
	CheckOK      CheckStatus = "ok"
	CheckWarning CheckStatus = "warning"
	CheckFailed  CheckStatus = "failed"
	CheckSkipped CheckStatus = "skipped"
)

// Check is one finding.
type Check struct {
	Topic  string      `json:"topic"` // broker, container, confinement, cgroup, limit, policy, config, secret, fetch or server
	Name   string      `json:"name,omitempty"`
	Status CheckStatus `json:"status"`
	Detail string      `json:"detail"`
	Fix    string      `json:"fix,omitempty"`
}

// Verdict makes the Check that failed with err, or if err is nil, passed with detail.
func (c Check) Verdict(detail string, err error) Check {
	if c.Status, c.Detail = CheckOK, detail; err != nil {
		failure := AsFailure(err, KindUnavailable)
		c.Fix, failure.Hint = failure.Hint, ""
		c.Status, c.Detail = CheckFailed, failure.Text()
	}
	return c
}

// Diagnose sums checks up.
func Diagnose(checks []Check) Diagnosis {
	diagnosis := Diagnosis{OK: true, Checks: checks}
	for _, check := range checks {
		diagnosis.OK = diagnosis.OK && check.Status != CheckFailed
	}
	return diagnosis
}
