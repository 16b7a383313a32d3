package main

import (
	"cmp"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/target"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/replicas"
)

// paceOptions belong to every command that copies replicas.
type paceOptions struct {
	throttle *cmdline.Value[ops.Rate]
	maxMoves *cmdline.Value[int]
	maxBytes *cmdline.Value[int64]
}

func declareThrottle(flags *cmdline.Set, usage string) *cmdline.Value[ops.Rate] {
	return cmdline.Parsed(flags, "throttle", plans.ParseRate, usage, cmdline.Env(target.Variable("throttle")))
}

func declarePaceOptions(flags *cmdline.Set) paceOptions {
	return paceOptions{
		throttle: declareThrottle(flags, "limit each broker to `RATE`, such as 100MB/s, or none (default: 50MB/s)"),
		maxMoves: flags.Count("max-moves-per-broker", "at most `N` moves to, and from, a broker at once (default: 400)"),
		maxBytes: cmdline.Parsed(flags, "max-bytes-per-broker", plans.ParseSize,
			"at most `SIZE` on its way to, and from, a broker (default: a minute at the throttle)"),
	}
}

// orInherited takes the throttle from a text if the flag is not given. With neither, the pace has none.
func (o paceOptions) orInherited(throttle string) (replicas.Pace, error) {
	rate, err := o.throttle.GetOr(throttle)
	return replicas.Pace{Throttle: rate, MaxMoves: o.maxMoves.Get(), MaxBytes: o.maxBytes.Get()}, err
}

// forNewRun falls back on the environment, the context and the default, in that order.
func (o paceOptions) forNewRun(s *session) (replicas.Pace, error) {
	pace, err := o.orInherited(s.target.Throttle())
	pace.Throttle = cmp.Or(pace.Throttle, replicas.DefaultThrottle)
	return pace, err
}
