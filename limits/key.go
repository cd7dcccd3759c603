// Package limits holds the budget of a run, its meters, and the quotas and queue that bound many runs together.
package limits

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Key names a limit, as policy files spell it.
type Key string

// The limits of one run.
const (
	Timeout     Key = "timeout"
	CPU         Key = "cpu"
	Memory      Key = "memory"
	Calls       Key = "calls"
	Output      Key = "output"
	Transfer    Key = "transfer"
	Concurrency Key = "concurrency"
	Message     Key = "message"
	Artifacts   Key = "artifacts"
	State       Key = "state"
	Source      Key = "source"
)

// Keys lists every limit, in the manual's order.
var Keys = []Key{Timeout, CPU, Memory, Calls, Output, Transfer, Concurrency, Message, Artifacts, State, Source}

// Sizes in bytes.
const (
	KiB = 1 << 10
	MiB = 1 << 20
	GiB = 1 << 30
)

// Parse reads the amount of a limit: nanoseconds for a time, bytes for a size, else a count.
func (k Key) Parse(text string) (int64, error) {
	switch k {
	case Timeout, CPU:
		d, err := ParseDuration(text)
		return int64(d), err
	case Calls:
		return parseCount(text, 0)
	case Concurrency:
		return parseCount(text, 1)
	}
	if !slices.Contains(Keys, k) {
		return 0, fmt.Errorf("there is no limit %q; the limits are %v", string(k), Keys)
	}
	return ParseSize(text)
}

// Format writes an amount so that Parse reads it back.
func (k Key) Format(amount int64) string {
	switch k {
	case Timeout, CPU:
		return time.Duration(amount).String()
	case Calls, Concurrency:
		return strconv.FormatInt(amount, 10)
	}
	return FormatSize(amount)
}

func parseCount(text string, least int64) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil || n < least {
		return 0, fmt.Errorf("%q is not a count; write a whole number, %d or more", text, least)
	}
	return n, nil
}

// ParseDuration reads a positive time such as 500ms, 2m or 7d. A bare number is seconds.
func ParseDuration(text string) (time.Duration, error) {
	spelled := strings.ReplaceAll(text, " ", "")
	if _, err := strconv.ParseFloat(spelled, 64); err == nil {
		spelled += "s"
	}
	if days, err := strconv.ParseFloat(strings.TrimSuffix(spelled, "d"), 64); err == nil {
		spelled = strconv.FormatFloat(days*24, 'f', -1, 64) + "h"
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a time; write one above zero, such as 500ms, 30s or 5m", text)
	}
	return d, nil
}

var sizeUnits = map[string]float64{
	"": 1, "b": 1,
	"k": KiB, "ki": KiB, "kib": KiB, "kb": 1e3,
	"m": MiB, "mi": MiB, "mib": MiB, "mb": 1e6,
	"g": GiB, "gi": GiB, "gib": GiB, "gb": 1e9,
}

// ParseSize reads a positive size such as 64KiB, 256MB or 1G. A bare number is bytes.
func ParseSize(text string) (int64, error) {
	spelled := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	number := strings.TrimRight(spelled, "kmgib")
	n, err := strconv.ParseFloat(number, 64)
	size := n * sizeUnits[spelled[len(number):]]
	if err != nil || !(size >= 1 && size < math.MaxInt64/4) {
		return 0, fmt.Errorf("%q is not a size; write one above zero, such as 64KiB, 256MiB or 1GiB", text)
	}
	return int64(size), nil
}

// FormatSize writes a size in the largest unit that holds it exactly.
func FormatSize(size int64) string {
	unit := 0
	for ; unit < 3 && size != 0 && size%KiB == 0; unit++ {
		size /= KiB
	}
	return strconv.FormatInt(size, 10) + [...]string{"B", "KiB", "MiB", "GiB"}[unit]
}
