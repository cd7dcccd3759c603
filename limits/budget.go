package limits

import (
	"fmt"
	"time"
)

// Set gives amounts for some limits.
type Set map[Key]int64

var defaults = Set{
	Timeout:     int64(120 * time.Second),
	CPU:         int64(30 * time.Second),
	Memory:      256 * MiB,
	Calls:       1000,
	Output:      1 * MiB,
	Transfer:    512 * MiB,
	Concurrency: 16,
	Message:     32 * MiB,
	Artifacts:   256 * MiB,
	State:       1 * MiB,
	Source:      1 * MiB,
}

// Default is the amount that a run gets when nobody names one.
func (k Key) Default() int64 { return defaults[k] }

// Resolve gives a run's budget, which has every key. A default above its ceiling is lowered;
// an amount that was asked for above its ceiling is an *AboveCeiling.
func Resolve(asked, ceilings Set) (Set, error) {
	budget := make(Set, len(Keys))
	for _, key := range Keys {
		amount, wasAsked := asked[key]
		if !wasAsked {
			amount = key.Default()
		}
		if ceiling, capped := ceilings[key]; capped && amount > ceiling {
			if wasAsked {
				return nil, &AboveCeiling{Key: key, Asked: amount, Ceiling: ceiling}
			}
			amount = ceiling
		}
		budget[key] = amount
	}
	return budget, nil
}

// AboveCeiling refuses a limit that a caller raised past what policy allows.
type AboveCeiling struct {
	Key            Key
	Asked, Ceiling int64
}

func (e *AboveCeiling) Error() string {
	return fmt.Sprintf("%s %s is above policy's ceiling of %s", e.Key, e.Key.Format(e.Asked), e.Key.Format(e.Ceiling))
}

// Exceeded says that a run reached one of its limits.
type Exceeded struct {
	Key    Key
	Amount int64 // the limit, not what was used
}

func (e *Exceeded) Error() string {
	amount := e.Key.Format(e.Amount)
	switch e.Key {
	case Timeout:
		return "the script timed out after " + amount
	case CPU:
		return "the script used its " + amount + " of CPU"
	case Calls:
		return "the script used its " + amount + " calls"
	case Message:
		return "the message is larger than the limit of " + amount
	case Source:
		return "the script's source is larger than the limit of " + amount
	case State:
		return "the state is larger than the limit of " + amount
	}
	return "the script used its " + amount + " of " + string(e.Key)
}

// Hint says what to do about it.
func (e *Exceeded) Hint() string {
	switch e.Key {
	case Timeout:
		return "look for a promise that never settles, or raise --timeout"
	case CPU:
		return "look for an endless loop, or raise --cpu"
	case Memory:
		return "keep less data at once, or raise --memory"
	case Calls:
		return "ask for more in each call, or raise --max-calls"
	case Output:
		return "print a summary and keep the rest with artifact(), or raise --max-output"
	case Transfer:
		return "ask for less data, or raise --max-transfer"
	case Source:
		return "pass data with --input instead of inside the script"
	}
	return "use smaller pieces, or raise it with --limit " + string(e.Key) + "=SIZE"
}
