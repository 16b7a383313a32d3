package topics

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"kops/ops"
	"kops/plans/keys"
	"kops/runbooks/engine"
)

// KindGrowTopic is the kind of GrowTopic.
const KindGrowTopic engine.Kind = "add-partitions"

// Findings about adding partitions.
var (
	CodeKeysMove = ops.Define("keys-move", ops.Rule{
		Title: "Keys would change partition", Level: ops.Refuse,
		Remedy: "A key's new records could be read before its old ones, and compaction would never remove the old. " +
			"Stop the producers and let the consumers catch up first, or move to a new topic.",
	})
	CodeKeysUnknown = ops.Define("keys-unknown", ops.Rule{
		Title: "The topic may be keyed", Level: ops.Refuse,
		Remedy: "Run this where the topic's records can be read, or ask its owners whether the order of a key matters.",
	})
	CodeMayMissRecords = ops.Define("may-miss-records", ops.Rule{
		Title: "Groups could miss the new partitions' first records", Level: ops.Warn,
		Remedy: "With auto.offset.reset=latest, Kafka's default, a consumer skips what is written before it notices a partition, " +
			"which can take 5 minutes. Set it to earliest first.",
	})
)

// GrowTopic adds partitions to a topic.
type GrowTopic struct {
	Add    ops.AddPartitions `json:"add"`
	Sample keys.Sample       `json:"sample"`
}

// Kind implements Procedure.
func (GrowTopic) Kind() engine.Kind { return KindGrowTopic }

// Brief implements Procedure.
func (g GrowTopic) Brief() engine.Brief {
	brief := engine.Brief{
		Title: fmt.Sprintf("Take topic %s to %s", g.Add.Topic, ops.Count(g.Add.To, "partition")), Final: true,
		Scope: ops.Scope{Parts: ops.PartMoves | ops.PartTopicConfigs | ops.PartOffsets | ops.PartGroups, AllSettings: true},
	}
	if g.Add.To > g.Add.From {
		brief.Irreversible = []engine.Irreversible{{Name: g.Add.Topic, Consequence: "Kafka can never remove the new partitions"}}
	}
	return brief
}

// Preflight implements Procedure.
func (g GrowTopic) Preflight(s *ops.Snapshot) []ops.Finding {
	name := g.Add.Topic
	findings, topic := ops.Guard(s, []ops.Action{g.Add}, ops.Job{}), s.Topic(name)
	if topic == nil || g.Add.To <= len(topic.Partitions) {
		return findings
	}
	return slices.Concat(findings, ops.Unchecked(s.About(name), ops.PartTopicConfigs), g.checkKeys(s, topic), groupsAtRisk(s, name))
}

func (g GrowTopic) checkKeys(s *ops.Snapshot, topic *ops.Topic) []ops.Finding {
	name, sample := topic.Name, g.Sample
	// Only a topic that has never been written to is known to have no keys without a sample.
	written := s.About(name).Missed(ops.PartOffsets) || slices.ContainsFunc(topic.Partitions, func(p ops.Partition) bool { return p.EndOffset > 0 })
	var findings []ops.Finding
	if sample.Keyed > 0 {
		findings = append(findings, CodeKeysMove.On(name, "%s of the sampled keys of %s (%d of %d) would go to another partition",
			ops.Percent(int64(sample.Moving), int64(sample.Distinct)), name, sample.Moving, sample.Distinct))
	}
	switch {
	case topic.IsCompacted():
		findings = append(findings, CodeKeysMove.On(name, "topic %s is compacted, so all its records have keys", name))
	case sample.Unknown != "":
		findings = append(findings, CodeKeysUnknown.On(name, "the keys of %s could not be sampled: %s", name, sample.Unknown))
	case sample.Records == 0 && written:
		findings = append(findings, CodeKeysUnknown.On(name, "topic %s has been written to, and the sample found no record", name))
	}
	return findings
}

// groupsAtRisk names every group that reads the topic, since brokers do not know a consumer's auto.offset.reset.
func groupsAtRisk(s *ops.Snapshot, topic string) []ops.Finding {
	findings := ops.AllAt(ops.Warn, ops.Unchecked(s, ops.PartGroups))
	inTopic := func(key ops.TopicPartition) bool { return key.Topic == topic }
	for _, group := range s.Groups {
		assigned := slices.ContainsFunc(group.Members, func(m ops.Member) bool { return slices.ContainsFunc(m.Assigned, inTopic) })
		if assigned || slices.ContainsFunc(slices.Collect(maps.Keys(group.Offsets)), inTopic) {
			findings = append(findings, CodeMayMissRecords.On(group.Name, "group %s reads %s", group.Name, topic))
		}
	}
	return findings
}

// Steps implements Procedure.
func (g GrowTopic) Steps() []engine.Step {
	return []engine.Step{engine.Ensure("add-partitions", "Add the partitions", []ops.Action{g.Add})}
}

// Verify implements Procedure.
func (g GrowTopic) Verify(s *ops.Snapshot, _ *engine.History) []ops.Finding {
	return engine.NotShownBy(s, g.Add)
}

// Reach implements Procedure.
func (GrowTopic) Reach() ops.Reach { return ops.EveryMove }

// CheckPlan implements Procedure.
func (g GrowTopic) CheckPlan() error { return checkPartitionCount(g.Add.To) }

// Cleanup implements Procedure.
func (GrowTopic) Cleanup() engine.Cleanup { return engine.Cleanup{} }

// CheckLive implements Procedure. It samples again for a plan that was saved or interrupted, since producers may have begun to set keys.
func (g GrowTopic) CheckLive(ctx context.Context, cluster ops.Cluster, dryRun engine.Review) ([]ops.Finding, error) {
	findings := askController(ctx, cluster.Live(), dryRun.Taken)
	if g.Sample.Fresh || dryRun.Actions == 0 {
		return findings, nil
	}
	s, err := cluster.Observe(ctx, ops.Scope{Parts: ops.PartOffsets, Topics: []string{g.Add.Topic}})
	if err != nil {
		return nil, err
	}
	topic := s.Topic(g.Add.Topic)
	if topic == nil {
		return findings, nil // the action's own guard refuses that
	}
	g.Sample = keys.Take(ctx, cluster, s, topic, keys.DefaultRecords, g.Add.To)
	reported := slices.Concat(dryRun.Findings, dryRun.Waived)
	for _, finding := range g.checkKeys(s, topic) {
		if !slices.ContainsFunc(reported, func(other ops.Finding) bool { return other.Code == finding.Code }) {
			findings = append(findings, finding)
		}
	}
	return findings, nil
}
