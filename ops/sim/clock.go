package sim

import (
	"context"
	"slices"
	"time"
)

type timer struct {
	at   time.Time
	fire func()
}

// Now implements ops.Cluster.
func (c *Cluster) Now() time.Time { return c.state.Time }

// After runs an event once this much virtual time has passed.
func (c *Cluster) After(delay time.Duration, event func()) {
	at := c.Now().Add(delay)
	i := slices.IndexFunc(c.timers, func(t timer) bool { return t.at.After(at) })
	if i < 0 {
		i = len(c.timers)
	}
	c.timers = slices.Insert(c.timers, i, timer{at, event})
}

// Wait implements ops.Cluster. While data is being copied it runs on to the
// next event, so that a day's work takes no more polls than a minute's.
func (c *Cluster) Wait(ctx context.Context, atLeast time.Duration) error {
	until := c.Now().Add(atLeast)
	for first := true; first || c.Now().Before(until); first = false {
		step := until.Sub(c.Now())
		if next, flowing := c.shareBandwidth(); flowing && (first || next < step) {
			if c.LongestJump > 0 {
				next = min(next, step+c.LongestJump)
			}
			step = next
		}
		if len(c.timers) > 0 {
			step = min(step, c.timers[0].at.Sub(c.Now()))
		}
		c.state.Time = c.Now().Add(step)
		c.copyFor(step)
		for len(c.timers) > 0 && !c.timers[0].at.After(c.Now()) {
			due := c.timers[0]
			c.timers = c.timers[1:]
			due.fire()
		}
	}
	return ctx.Err()
}

// IsAtRest reports whether waiting would change nothing.
func (c *Cluster) IsAtRest() bool {
	_, flowing := c.shareBandwidth()
	return !flowing && len(c.timers) == 0
}
