package limits

import "fmt"

// Quota names a bound on many runs together, as policy files spell it.
type Quota string

// The quotas.
const (
	Runs           Quota = "runs"
	Queued         Quota = "queued"
	Sessions       Quota = "sessions"
	Instances      Quota = "instances"
	Buffered       Quota = "buffered"
	Disk           Quota = "disk"
	CallsPerMinute Quota = "callsPerMinute"
)

// QuotaNames lists every quota, in the manual's order.
var QuotaNames = []Quota{Runs, Queued, Sessions, Instances, Buffered, Disk, CallsPerMinute}

// Allowance gives amounts for some quotas. One that is absent is not bounded.
type Allowance map[Quota]int64

// Quotas bound totals. A request must fit every allowance that covers its caller.
type Quotas struct {
	Principal Allowance            `json:"principal"`        // for each principal
	Groups    map[string]Allowance `json:"groups,omitempty"` // for a group's members together
	Host      Allowance            `json:"host,omitempty"`   // for everyone together
}

// DefaultAllowance is what a principal gets when no policy names an amount.
func DefaultAllowance() Allowance {
	return Allowance{Runs: 64, Queued: 1024, Sessions: 1024, Instances: 32, Buffered: 256 * MiB, Disk: GiB}
}

// Parse reads the amount of a quota: bytes for a size, else a count.
func (q Quota) Parse(text string) (int64, error) {
	switch q {
	case Buffered, Disk:
		return ParseSize(text)
	case Queued:
		return parseCount(text, 0)
	case Runs, Sessions, Instances, CallsPerMinute:
		return parseCount(text, 1)
	}
	return 0, fmt.Errorf("there is no quota %q; the quotas are %v", string(q), QuotaNames)
}
