package groups

import (
	"context"
	"fmt"
	"slices"
	"time"

	"kops/ops"
	"kops/plans"
	"kops/plans/offsets"
)

// ResetPlanner plans a reset. It reads whatever needs real records, so that the procedure does not.
type ResetPlanner struct {
	offsets.Request
	// File is the one that FromFile names.
	File         offsets.File
	QuietPeriod  time.Duration
	WaitInactive time.Duration

	Cluster ops.Cluster
	Observe func(ops.Scope) (*ops.Snapshot, error)
	// Waiting, if set, is told of the groups that are waited for.
	Waiting func(active []string)
}

// PlannedReset is a reset with the snapshot that it was planned from, or else why there can be no plan.
type PlannedReset struct {
	Reset    ResetOffsets
	Snapshot *ops.Snapshot
	Refusals []ops.Finding
}

// Plan plans the reset. If it waits for the groups, it plans from where their consumers stopped.
func (p ResetPlanner) Plan(ctx context.Context) (PlannedReset, error) {
	if p.WaitInactive > 0 {
		if err := p.awaitInactive(ctx); err != nil {
			return PlannedReset{}, err
		}
	}
	planned, err := p.choose(ctx)
	if err != nil || planned.Refusals != nil {
		return planned, err
	}
	plan, s := &planned.Reset.Plan, planned.Snapshot
	planned.Refusals = plan.Unreadable(s)
	if planned.Refusals != nil {
		return planned, nil
	}
	found, err := p.searchByTime(ctx, plan.Partitions())
	if err != nil {
		return planned, err
	}
	return planned, plan.Resolve(s, p.Request, found)
}

// choose reads the cluster and selects the positions to change.
func (p *ResetPlanner) choose(ctx context.Context) (planned PlannedReset, err error) {
	scope := p.Scope()
	s, err := p.Observe(scope)
	if err != nil {
		return planned, err
	}
	// Near names are found only among all names, and a file's rows are checked against all topics.
	missing := func(choice offsets.TopicChoice) bool { return s.Topic(choice.Pattern) == nil }
	if scope.Topics != nil && (p.Mode == offsets.FromFile || slices.ContainsFunc(p.Topics, missing)) {
		scope.Topics = nil
		if s, err = p.Observe(scope); err != nil {
			return planned, err
		}
	}
	if p.Mode == offsets.ByDuration {
		p.Time = s.Time.Add(-p.Ago).UTC().Truncate(time.Millisecond)
	}
	planned = PlannedReset{Reset: ResetOffsets{QuietMillis: p.QuietPeriod.Milliseconds()}, Snapshot: s}
	listing, err := p.readListing(ctx, s)
	if err == nil {
		planned.Refusals, err = p.checkGroups(s, p.SelectGroups(s, listing))
	}
	if err == nil && planned.Refusals == nil {
		planned.Reset.Plan, err = offsets.Select(s, p.Request, listing)
	}
	return planned, err
}

// checkGroups refuses the groups for which not even a preview can be made.
func (p ResetPlanner) checkGroups(s *ops.Snapshot, names []string) ([]ops.Finding, error) {
	findings := ops.Unchecked(s, ops.PartGroups)
	// That the list may be incomplete is left to the review, where it can be waived.
	if !slices.ContainsFunc(s.Gaps, func(gap ops.Gap) bool { return gap.Part == ops.PartGroups && gap.Subject != "" }) &&
		(p.CreateGroup || !slices.ContainsFunc(names, func(name string) bool { return s.Group(name) == nil })) {
		findings = nil
	}
	if p.Mode == offsets.ToGroup && s.Group(p.Source) == nil {
		for _, finding := range ops.CheckGroup(s, p.Source, false) {
			if finding.Code == ops.CodeUnknownGroup {
				finding = finding.WithRemedy("Check the name after --to-group: it is the group whose position is copied.")
			}
			findings = append(findings, finding)
		}
	}
	for _, name := range names {
		// An active group gets a preview beside its refusal, if it has anything to preview.
		if group := s.Group(name); group == nil || !group.KeepsOffsets() || (len(group.Offsets) == 0 && p.Groups != nil) {
			findings = append(findings, ops.CheckGroup(s, name, p.CreateGroup)...)
		}
	}
	return findings, OfferNearGroups(p.Observe, findings)
}

// OfferNearGroups adds the nearest name to each finding of an unknown group.
func OfferNearGroups(observe func(ops.Scope) (*ops.Snapshot, error), findings []ops.Finding) (err error) {
	var all *ops.Snapshot
	for i, finding := range findings {
		if finding.Code != ops.CodeUnknownGroup {
			continue
		}
		if all == nil {
			if all, err = observe(ops.Scope{Parts: ops.PartGroups, Topics: []string{}}); err != nil {
				return err
			}
		}
		findings[i].Detail = ops.UnknownGroup(finding.Subject, all.GroupNames()).Detail
	}
	return nil
}

func (p ResetPlanner) awaitInactive(ctx context.Context) error {
	deadline, names := p.Cluster.Now().Add(p.WaitInactive), p.Groups
	if names == nil {
		// Of all groups, only those that the reset touches are waited for.
		planned, err := p.choose(ctx)
		if err != nil || planned.Refusals != nil {
			return err
		}
		names = planned.Reset.Groups()
	}
	for {
		s, err := p.Observe(ops.Scope{Parts: ops.PartGroups, Topics: []string{}, Groups: names})
		if err != nil {
			return err
		}
		active := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return !slices.ContainsFunc(ops.CheckGroup(s, name, true), func(f ops.Finding) bool { return f.Level == ops.Wait })
		})
		left := deadline.Sub(p.Cluster.Now())
		if (len(active) == 0 && !s.Missed(ops.PartGroups)) || left <= 0 {
			return nil
		}
		if p.Waiting != nil && len(active) > 0 {
			p.Waiting(active)
		}
		if err := p.Cluster.Wait(ctx, min(left, inactivePoll)); err != nil {
			return err
		}
	}
}

func (p ResetPlanner) readListing(ctx context.Context, s *ops.Snapshot) (offsets.Listing, error) {
	switch p.Mode {
	case offsets.FromFile:
		return p.File.Listing(s, p.Groups)
	case offsets.FromCheckpoints:
		return p.readCheckpoints(ctx, s)
	}
	return nil, nil
}

func (p ResetPlanner) readCheckpoints(ctx context.Context, s *ops.Snapshot) (offsets.Listing, error) {
	reader := p.Cluster.Live()
	if reader == nil {
		return nil, p.needsRecords()
	}
	topic, err := offsets.CheckpointTopic(s, p.Source)
	if err != nil {
		return nil, err
	}
	var ranges []ops.OffsetRange
	logs := ops.NewLogRanges(s)
	for i := range topic.Partitions {
		log := &topic.Partitions[i]
		if unknown := logs.Check(topic.Key(log), log); unknown != nil {
			return nil, fmt.Errorf("cannot read the checkpoints: %s", unknown[0].Detail)
		}
		ranges = append(ranges, ops.OffsetRange{TopicPartition: topic.Key(log), From: log.StartOffset, To: log.EndOffset})
	}
	// Checkpoints behind an open transaction are not yet valid, and the age of the rest is shown.
	listing := offsets.Listing{}
	_, err = reader.ReadRecords(ctx, ranges, listing.AddCheckpoint)
	return listing, err
}

func (p ResetPlanner) searchByTime(ctx context.Context, keys []ops.TopicPartition) (map[ops.TopicPartition]ops.TimedOffset, error) {
	if !p.Mode.IsTimed() {
		return nil, nil
	}
	index := p.Cluster.Live()
	if index == nil {
		return nil, p.needsRecords()
	}
	times := make(map[ops.TopicPartition]time.Time, len(keys))
	for _, key := range keys {
		times[key] = p.Time
	}
	return index.OffsetsAt(ctx, times)
}

func (p ResetPlanner) needsRecords() error {
	return plans.Invalid("a simulated cluster has no records, so the offsets for a reset %s cannot be known; use a real cluster, or another mode", p.Target())
}
