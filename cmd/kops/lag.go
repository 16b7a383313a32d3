package main

import (
	"cmp"
	"slices"
	"time"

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

func init() {
	register(command{
		path: "lag", summary: "Show how far consumer groups are behind",
		example: "lag --group billing --sample 10s",
		flags: []flagSpec{
			{name: "group", kind: listFlag, usage: "only the group `NAME`"},
			{name: "all-groups", kind: switchFlag, hidden: true},
			{name: "sample", usage: "measure rates and time to drain over `TIME`"},
			{name: "max-drain", usage: "exit 3 unless every group drains within `TIME`"},
			{name: "watch", kind: switchFlag, usage: "refresh until interrupted"},
		},
		run: runLag,
	})
}

func runLag(s *session) error {
	s.exclusive("group", "all-groups")
	s.exclusive("watch", "max-drain")
	sample, limit := s.duration("sample"), s.duration("max-drain")
	if s.has("sample") && sample == 0 {
		s.failf("--sample needs a time above 0, such as 10s")
	}
	report, err := s.readLag()
	switch sample = cmp.Or(sample, defaultSample); {
	case err != nil:
		return err
	case !s.has("sample") && !s.has("max-drain") && !s.has("watch"):
	case s.connection.isSimulated():
		s.log.Wrapf("A simulated cluster has no traffic, so rates and trends cannot be known.")
		report.Compare(lag.Report{})
	case s.has("watch"):
		return s.watchLag(report, sample)
	default:
		if report, err = s.sampleLag(report, sample); err != nil {
			return err
		}
	}
	failure := exitFailed
	if s.has("max-drain") {
		report.Findings, failure = append(report.Findings, report.CheckDrain(limit)...), exitRefused
	}
	if err := show(s, report, func() { s.showLag(report) }); err != nil || !ops.AnyBlocks(report.Findings) {
		return err
	}
	return failure
}

func (s *session) readLag() (lag.Report, error) {
	report, err := lag.Read(s.observe, s.given["group"])
	if err == nil {
		err = groups.OfferNearGroups(s.observe, report.Findings)
	}
	if i := slices.IndexFunc(report.Findings, func(f ops.Finding) bool { return f.Code == ops.CodeUnknownGroup }); i >= 0 && err == nil {
		err = plans.Invalid("%s", report.Findings[i].Detail)
	}
	return report, err
}

func (s *session) sampleLag(earlier lag.Report, sample time.Duration) (lag.Report, error) {
	s.log.Status("Sampling for " + ops.Span(sample))
	defer s.log.ClearStatus()
	if err := s.connection.cluster.Wait(s.ctx, sample); err != nil {
		return lag.Report{}, err
	}
	report, err := s.readLag()
	report.Compare(earlier)
	return report, err
}

// watchLag measures each refresh against the last one that is a whole sample older. It outlives a read that fails.
func (s *session) watchLag(report lag.Report, sample time.Duration) error {
	var earlier []lag.Report
	for err := error(nil); ; report, err = s.readLag() {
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
			if err := show(s, report, func() { s.redrawLag(report) }); err != nil {
				return err
			}
		}
		if s.connection.cluster.Wait(s.ctx, min(sample, lagRefresh)) != nil {
			return nil // Ctrl-C is how a watch ends
		}
	}
}
