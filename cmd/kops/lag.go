package main

import (
	"cmp"
	"time"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/view"
	"kops/ops"
	"kops/plans"
	"kops/plans/lag"
	"kops/runbooks/groups"
)

const (
	// defaultSample spans two of a consumer's automatic commits.
	defaultSample = 10 * time.Second
	lagRefresh    = 2 * time.Second
)

type lagOptions struct {
	groups           *cmdline.Value[[]string]
	allGroups, watch *cmdline.Value[bool]
	sample, maxDrain *cmdline.Value[time.Duration]
}

func lagCommand() *command {
	c := newCommand(cmdline.Command{Path: "lag", Summary: "Show how far consumer groups are behind", Example: "lag --group billing --sample 10s"})
	o := lagOptions{
		groups:    c.Flags.Repeated("group", "only the group `NAME`"),
		allGroups: c.Flags.Switch("all-groups", "", cmdline.Hidden()),
		sample:    c.Flags.Duration("sample", "measure rates and time to drain over `TIME`"),
		maxDrain:  c.Flags.Duration("max-drain", "exit 3 unless every group drains within `TIME`"),
		watch:     c.Flags.Switch("watch", "refresh until interrupted", cmdline.Is(cmdline.NeverEnds)),
	}
	return c.onCluster(o.run)
}

func (o lagOptions) run(s *session) error {
	if err := cmp.Or(
		cmdline.Exclusive(o.groups, o.allGroups),
		cmdline.Exclusive(o.watch, o.maxDrain),
		cmdline.Rule(o.sample.IsSet() && o.sample.Get() == 0, "--sample needs a time above 0, such as 10s"),
	); err != nil {
		return err
	}
	report, err := o.read(s)
	if err != nil {
		return err
	}
	sample := cmp.Or(o.sample.Get(), defaultSample)
	switch {
	case !cmdline.AnySet(o.sample, o.maxDrain, o.watch):
	case s.operator.IsSimulated():
		s.log.Wrapf("A simulated cluster has no traffic, so rates and trends cannot be known.")
		report.Compare(lag.Report{})
	case o.watch.Get():
		return o.keepWatching(s, report, sample)
	default:
		if report, err = o.readAfter(s, report, sample); err != nil {
			return err
		}
	}
	failure := exitFailed
	if o.maxDrain.IsSet() {
		report.Findings, failure = append(report.Findings, report.CheckDrain(o.maxDrain.Get())...), exitRefused
	}
	if err := show(s, report, func(p view.Page) { p.ShowLag(report, o.groups.IsSet()) }); err != nil || !ops.AnyBlocks(report.Findings) {
		return err
	}
	return failure
}

func (o lagOptions) read(s *session) (lag.Report, error) {
	observe := s.observeWith(ops.EveryTopic)
	report, err := lag.Read(observe, o.groups.Get())
	if err != nil {
		return report, err
	}
	if err := groups.OfferNearGroups(observe, report.Findings); err != nil {
		return report, err
	}
	for _, finding := range report.Findings {
		if finding.Code == ops.CodeUnknownGroup {
			return report, plans.Invalid("%s", finding.Detail)
		}
	}
	return report, nil
}

func (o lagOptions) readAfter(s *session, earlier lag.Report, sample time.Duration) (lag.Report, error) {
	s.log.Status("Sampling for " + ops.Span(sample))
	defer s.log.ClearStatus()
	if err := s.operator.Cluster.Wait(s.ctx, sample); err != nil {
		return lag.Report{}, err
	}
	report, err := o.read(s)
	report.Compare(earlier)
	return report, err
}

// keepWatching measures each refresh against the last one that is a whole sample older. It outlives a read that fails.
func (o lagOptions) keepWatching(s *session, report lag.Report, sample time.Duration) error {
	var earlier []lag.Report
	for err := error(nil); ; report, err = o.read(s) {
		if err != nil && s.ctx.Err() == nil {
			s.log.Wrapf("%s: %s", s.program, err)
		} else if err == nil {
			for len(earlier) > 1 && report.Time.Sub(earlier[1].Time) >= sample {
				earlier = earlier[1:]
			}
			if len(earlier) > 0 && report.Time.Sub(earlier[0].Time) >= sample {
				report.Compare(earlier[0])
			}
			earlier = append(earlier, report)
			if err := show(s, report, func(p view.Page) { p.RedrawLag(report, o.groups.IsSet()) }); err != nil {
				return err
			}
		}
		if s.operator.Cluster.Wait(s.ctx, min(sample, lagRefresh)) != nil {
			return nil // Ctrl-C is how a watch ends
		}
	}
}
