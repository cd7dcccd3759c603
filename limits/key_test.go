package limits

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestParseReadsWhatFormatWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.SampledFrom(Keys).Draw(t, "key")
		amount := rapid.Int64Range(1, math.MaxInt32).Draw(t, "amount")
		if key != Calls && key != Concurrency {
			amount <<= rapid.IntRange(0, 21).Draw(t, "shift")
		}
		if got, err := key.Parse(key.Format(amount)); got != amount || err != nil {
			t.Fatalf("%s gave %d, %v", key.Format(amount), got, err)
		}
	})
}

// A limit of 0 or less would end every run, or none.
func FuzzParse(f *testing.F) {
	for _, text := range []string{"1.5 GiB", "7d", "0", "-1", "NaN", "inf", "1e99", "1e99d", "0.1b", "0.1ns", "1kk", "0x10", ""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, key := range Keys {
			if amount, err := key.Parse(text); err == nil && amount <= 0 && (key != Calls || amount < 0) {
				t.Errorf("%s %q gave %d", key, text, amount)
			}
		}
	})
}
