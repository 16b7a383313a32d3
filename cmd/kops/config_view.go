package main

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans/retention"
	"kops/runbooks/engine"
	"kops/runbooks/settings"
)

// settingChange is one key of one resource, as it is in force before and after.
type settingChange struct {
	Resource ops.Resource    `json:"resource"`
	Before   retention.Value `json:"before"`
	After    retention.Value `json:"after"`
}

type configDetails struct {
	Changes []settingChange `json:"changes"`
	retention.Assessment
}

func init() {
	describe(func(s *session, plan settings.Configure, p *proposal) {
		*plan.Survey = *plan.Refresh(s.ctx, s.connection.cluster, p.snapshot).(settings.Configure).Survey
		details, values := configDetails{Assessment: plan.Assess(p.snapshot)}, retention.ValuesOf(p.snapshot)
		for _, change := range plan.Pending(p.snapshot) {
			details.Changes = append(details.Changes, settingChange{change.Resource, values.Now(change.Resource, change.Key), values.With(change.Resource, change.Key, change.To)})
		}
		p.details = func() document { return documentOf(details) }
		p.preview = func() {
			s.showSettingChanges(details.Changes)
			if retention.ReachesAllTopics(plan.Changes) {
				s.out.Wrapf("  It reaches %s with no override.", ops.Count(len(details.Effects), "topic"))
			}
			if s.connection.isSimulated() {
				s.out.Wrapf("  No broker has validated this, since the cluster is simulated.")
			}
			s.showLosses(details.Assessment)
			s.showGrowth(details.Assessment)
		}
		p.after = func(run *engine.Run, _ engine.Ending) error { return s.showConfigResults(plan, run) }
	})
}

// showSetting writes a value for people, then as it is stored and where it comes from.
func showSetting(value retention.Value) string {
	source := string(value.Source)
	if value.Varies {
		source += ", differs between brokers"
	}
	if value.Static {
		source += ", needs a restart"
	}
	switch {
	case value.Source == "":
		return "unset"
	case value.Sensitive:
		return "[hidden] (" + source + ")"
	case value.Human != "":
		return value.Human + " (" + value.Value + ", " + source + ")"
	}
	return cmp.Or(value.Value, `""`) + " (" + source + ")"
}

// showSettingChanges shows each distinct change once, with the resources that it is made to.
func (s *session) showSettingChanges(changes []settingChange) {
	var distinct [][2]retention.Value
	resources := map[[2]retention.Value][]ops.Resource{}
	for _, change := range changes {
		pair := [2]retention.Value{change.Before, change.After}
		if resources[pair] == nil {
			distinct = append(distinct, pair)
		}
		resources[pair] = append(resources[pair], change.Resource)
	}
	if len(distinct) == 0 {
		s.out.Linef("  No setting differs.")
	}
	shown := s.out.Shown(len(distinct), rowsShown)
	for _, pair := range distinct[:shown] {
		key, unit := pair[0].Key, ""
		if strings.HasSuffix(key, ops.SizeKey) {
			unit = ", per partition"
		}
		s.out.Wrapf("  %s of %s%s", screen.Bold.Of(key), s.listResources(resources[pair]), unit)
		s.out.Wrapf("    %s", screen.Bad.Of("- "+showSetting(pair[0])))
		s.out.Wrapf("    %s", screen.Good.Of("+ "+showSetting(pair[1])))
	}
	s.out.More("  ", len(distinct)-shown)
}

func (s *session) listResources(resources []ops.Resource) string {
	if len(resources) == 1 {
		return resources[0].String()
	}
	names := make([]string, len(resources))
	for i, resource := range resources {
		names[i] = resource.Name
	}
	if s.out.Verbose {
		return nameResources(resources) + " (" + strings.Join(names, ", ") + ")"
	}
	return nameResources(resources) + " (" + ops.Some(names) + ")"
}

func (s *session) showLosses(a retention.Assessment) {
	if len(a.Losses) == 0 {
		return
	}
	losses := slices.Clone(a.Losses)
	// A loss of unknown size may be the largest, so it must not be the one that is left off.
	rank := func(loss retention.Loss) int64 {
		if loss.BytesUnknown != "" {
			return math.MaxInt64
		}
		return loss.EstimatedBytes
	}
	slices.SortStableFunc(losses, func(a, b retention.Loss) int { return cmp.Compare(rank(b), rank(a)) })
	s.out.Blank()
	s.out.Linef("  Deletable as of %s:", a.AsOf.Format(time.RFC3339))
	table, shown := screen.NewTable("TOPIC", ">RECORDS", ">OF", ">EST. BYTES", ">EST. AT MOST"), s.out.Shown(len(losses), rowsShown)
	row := func(loss retention.Loss) {
		records := humanize.Comma(loss.Records)
		if loss.WorstCase || loss.RecordsEstimated {
			records = "up to " + records
		}
		bytes, mostBytes := retention.Bytes(loss.EstimatedBytes), retention.Bytes(loss.EstimatedMostBytes)
		if loss.BytesUnknown != "" {
			bytes, mostBytes = "unknown", "unknown"
		}
		table.Row(loss.Topic, records, humanize.Comma(loss.OfRecords), bytes, mostBytes)
	}
	for _, loss := range losses[:shown] {
		row(loss)
	}
	total := retention.Total(losses)
	if total.Topic = "all " + ops.Count(len(losses), "topic"); len(losses) > 1 {
		row(total)
	}
	s.out.Table(table)
	s.out.More("  ", len(losses)-shown)
	s.out.Wrapf("  Bytes are estimates, for all replicas. Kafka deletes whole segments, so it may free less.")
	if total.EstimatedRemoteBytes > 0 {
		s.out.Wrapf("  They include about %s in remote storage, estimated from a sample of records.", retention.Bytes(total.EstimatedRemoteBytes))
	}
	for _, loss := range losses[:shown] {
		if loss.BytesUnknown != "" {
			s.out.Wrapf("  The bytes of topic %s are unknown: %s.", loss.Topic, loss.BytesUnknown)
		}
	}
	if total.RecordsEstimated {
		s.out.Wrapf("  The records lost to a size limit are an estimate too, on the high side.")
	}
	if total.WorstCase {
		s.out.Wrapf("  This is the worst case, in which every record goes: %s.", cmp.Or(a.Untimed, "the size of a log, or of its remote part, is unknown"))
	}
	if len(total.Unknown) > 0 {
		s.out.Wrapf("  Not counted, since their offsets cannot be read: %s.", ops.Count(len(total.Unknown), "partition"))
	}
}

func (s *session) showGrowth(a retention.Assessment) {
	if len(a.Growth) == 0 {
		return
	}
	growth, disks := slices.Clone(a.Growth), slices.Clone(a.Disks)
	slices.SortStableFunc(growth, func(a, b retention.Growth) int { return cmp.Compare(b.ProjectedBytes, a.ProjectedBytes) })
	slices.SortStableFunc(disks, func(a, b retention.Disk) int { return cmp.Compare(b.ProjectedBytes, a.ProjectedBytes) })
	s.out.Blank()
	s.out.Linef("  Estimated as write rate × retention × replicas:")
	table, shown := screen.NewTable("TOPIC", ">WRITES", ">NOW", ">PROJECTED"), s.out.Shown(len(growth), rowsShown)
	for _, topic := range growth[:shown] {
		table.Row(topic.Topic, retention.Bytes(int64(topic.Rate))+"/s", retention.Bytes(topic.Bytes), retention.Bytes(topic.ProjectedBytes))
	}
	s.out.Table(table)
	s.out.More("  ", len(growth)-shown)
	if slices.ContainsFunc(growth, func(topic retention.Growth) bool { return topic.RateAssumed }) {
		s.out.Wrapf("  The rate assumes that a topic holds just its present retention: %s.", cmp.Or(a.Untimed, "it could not be measured"))
	}
	if len(disks) == 0 {
		return
	}
	table, shown = screen.NewTable("BROKER", ">USED", ">PROJECTED", ">DISK", ">FULL"), s.out.Shown(len(disks), rowsShown)
	for _, disk := range disks[:shown] {
		capacity, share := "unknown", "?"
		if disk.TotalBytes > 0 {
			capacity, share = retention.Bytes(disk.TotalBytes), ops.Percent(disk.ProjectedBytes, disk.TotalBytes)
		}
		table.Row(disk.Broker, retention.Bytes(disk.UsedBytes), retention.Bytes(disk.ProjectedBytes), capacity, share)
	}
	s.out.Blank()
	s.out.Table(table)
	s.out.More("  ", len(disks)-shown)
}

type configResults struct {
	Type    string                  `json:"type"`
	Results []settings.ConfigResult `json:"results"`
}

func (s *session) showConfigResults(plan settings.Configure, run *engine.Run) error {
	results, err := plan.Results(context.WithoutCancel(s.ctx), s.connection.cluster, run.History())
	if err != nil {
		return err
	}
	if s.wantsJSON() {
		return writeJSON(s, configResults{"results", results})
	}
	shown, finished := s.out.Shown(len(results), rowsShown), 0
	for i, result := range results {
		mark := screen.Cross
		if result.Holds {
			mark, finished = screen.Tick, finished+1
		}
		if i < shown {
			s.out.Wrapf("  %s %s: %s", mark, result.Resource, result.Detail)
		}
	}
	s.out.More("  ", len(results)-shown)
	if len(results) > 1 {
		s.out.Linef("  %d of %d are as planned.", finished, len(results))
	}
	return nil
}
