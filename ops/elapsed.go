package ops

import "time"

// Elapsed returns the time between two readings of a clock, by whichever measure is longer. The
// monotonic clock stands still while a machine sleeps, and the wall clock can be set back.
func Elapsed(from, to time.Time) time.Duration {
	return max(to.Sub(from), to.Round(0).Sub(from.Round(0)))
}
