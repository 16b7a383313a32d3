package configs

import (
	"slices"
	"strings"
	"time"

	"kops/ops"
)

// Assessment is all that a change of settings does to the topics that it reaches.
type Assessment struct {
	AsOf time.Time `json:"as_of"`
	// Untimed, if set, says why timestamps are missing.
	Untimed string   `json:"untimed,omitempty"`
	Losses  []Loss   `json:"losses"`
	Readers []Reader `json:"readers"`
	Growth  []Growth `json:"growth"`
	Disks   []Disk   `json:"disks"`
	// CompactionReaders holds the groups whose unread records compaction could remove.
	CompactionReaders []Reader `json:"compaction_readers,omitempty"`

	Effects  []Effect      `json:"-"`
	Findings []ops.Finding `json:"-"`
}

// Assess judges changes on a snapshot that has the topics' settings, sizes, offsets and groups.
func Assess(s *ops.Snapshot, changes []ops.SetConfig, survey *Survey) Assessment {
	a := Assessment{AsOf: s.Time.UTC(), Untimed: survey.Untimed, Effects: Effects(s, changes)}
	unread, growth := gapsIn(s, ops.PartOffsets), projection{}
	var compacted []Loss
	for _, effect := range a.Effects {
		topic := survey.topic(effect.Topic.Name)
		a.note(guardRetention(effect), guardSettings(s, effect), guardKeys(s, effect, survey, unread))
		a.note(futureRecords(effect, topic), evictsEarly(effect, topic))
		if effect.StartsCompaction() {
			s.Checked(checkKeys)
		}
		if effect.Cut.Compaction {
			compacted = append(compacted, compactable(s, effect, topic, unread))
		}
		if effect.Cut.truncates() {
			a.Losses = append(a.Losses, lossOf(s, effect, topic, unread))
		}
		if effect.Rises() {
			a.project(growth, effect, topic)
		}
	}
	a.judgeReaders(s, compacted)
	if len(a.Losses) > 0 {
		// Lowering retention is how a full disk is freed, so poor health must not prevent it.
		a.note(ops.AllAt(ops.Warn, ops.Health(s)))
	}
	if len(a.Growth) > 0 {
		disks, findings := growth.disks(s)
		a.Disks = disks
		s.Checked(checkGrowth)
		a.note(findings, ops.Unchecked(s, ops.PartDisks))
	}
	a.note(guardReach(s, changes))
	return a
}

func (a *Assessment) note(findings ...[]ops.Finding) {
	a.Findings = append(a.Findings, slices.Concat(findings...)...)
}

func (a *Assessment) project(growth projection, effect Effect, survey TopicSurvey) {
	name := effect.Topic.Name
	if !effect.After.Deletes && effect.After.Compacts {
		a.Findings = append(a.Findings, CodeGrowthUnknown.On(name, "topic %s will only be compacted, so its size depends on its keys", name))
		return
	}
	if effect.After.onDisk() == (bounds{Unlimited, Unlimited}) {
		a.Findings = append(a.Findings, CodeGrowthUnknown.On(name, "topic %s will have no limit; the projection is for %s", name, horizon.Time()))
	}
	grown, findings := growth.add(effect, survey)
	a.Growth = append(a.Growth, grown)
	a.note(findings)
}

func (a *Assessment) judgeReaders(s *ops.Snapshot, compacted []Loss) {
	if len(a.Losses)+len(compacted) > 0 {
		s.Checked(checkReaders)
	}
	var doubts, compactionDoubts []string
	a.Readers, doubts = readersOf(s, a.Losses)
	for _, reader := range a.Readers {
		finding := CodeUnread.On(reader.Group, "group %s would lose up to %s of %s", reader.Group,
			ops.Count(reader.Records, "unread record"), ops.Some(reader.Topics))
		if reader.WorstCase {
			finding.Detail += " (the worst case: which records go is unknown)"
		}
		a.Findings = append(a.Findings, a.withPolicyAdvice(finding))
	}
	a.CompactionReaders, compactionDoubts = readersOf(s, compacted)
	for _, reader := range a.CompactionReaders {
		a.Findings = append(a.Findings, unreadAndCompactable(reader))
	}
	for _, doubt := range compactionDoubts {
		if !slices.Contains(doubts, doubt) {
			doubts = append(doubts, doubt)
		}
	}
	if len(doubts) > 0 {
		a.Findings = append(a.Findings, a.withPolicyAdvice(CodeReadersUnknown.On(ops.WholeCluster, "%s", ops.Some(doubts))))
	}
}

// withPolicyAdvice keeps the way out of compaction open. It is the limits that the delete policy brings into force that lose records.
func (a *Assessment) withPolicyAdvice(finding ops.Finding) ops.Finding {
	if slices.ContainsFunc(a.Effects, func(e Effect) bool { return e.After.Deletes && !e.Before.Deletes }) {
		finding.Remedy += " To change the policy and delete nothing, use kops retention set with --time unlimited --size unlimited."
	}
	return finding
}

// IsInternal reports whether a topic holds the state of Kafka itself or of a schema registry.
func IsInternal(topic *ops.Topic) bool {
	return topic.Internal || strings.HasPrefix(topic.Name, "__") || topic.Name == "_schemas"
}

func (e Effect) names(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(e.named, key) })
}

func (e Effect) namesRetention() bool {
	return e.names(ops.PolicyKey, ops.TimeKey, ops.SizeKey, ops.LocalTimeKey, ops.LocalSizeKey)
}

// guardSettings judges what needs no records, so it serves new topics too.
func guardSettings(s *ops.Snapshot, e Effect) []ops.Finding {
	return slices.Concat(guardLocalLimits(e), guardWrites(s, e), guardTieredCompaction(e), idleSettings(e))
}

// guardRetention judges what becomes of the records that a topic holds.
func guardRetention(e Effect) []ops.Finding {
	var findings []ops.Finding
	name := e.Topic.Name
	for _, key := range e.blind {
		findings = append(findings, CodeInheritedUnknown.On(name, "no broker shows its settings, so the %s that topic %s would inherit is unknown", key, name))
	}
	if IsInternal(e.Topic) && (e.Cut.truncates() || e.Cut.Compaction || e.namesRetention()) {
		findings = append(findings, CodeInternalTopic.On(name, "topic %s is internal", name))
	}
	if e.Cut.Remote {
		findings = append(findings, CodeTieringOff.On(name, "topic %s would keep only what is on the brokers' disks", name))
	}
	if e.Cut.Compaction {
		findings = append(findings, CodeCompaction.On(name, "which records topic %s loses depends on their keys, and is not predicted", name))
	}
	return findings
}

func guardLocalLimits(e Effect) []ops.Finding {
	var findings []ops.Finding
	name, after := e.Topic.Name, e.After
	for _, pair := range []struct {
		key, totalKey string
		local, total  Limit
	}{{ops.LocalTimeKey, ops.TimeKey, after.LocalTime, after.Time}, {ops.LocalSizeKey, ops.SizeKey, after.LocalSize, after.Size}} {
		// A local limit that Kafka ignores must not keep the total from falling.
		matters := e.names(pair.key) || (after.Tiered && (e.Cut.truncates() || !e.Before.Tiered))
		if matters && pair.local != AsTotal && pair.total.Below(pair.local) {
			findings = append(findings, CodeLocalAboveTotal.On(name, "topic %s would have %s %s and %s %s",
				name, pair.key, Human(pair.key, pair.local.stored()), pair.totalKey, Human(pair.totalKey, pair.total.stored())))
		}
	}
	return findings
}

func guardWrites(s *ops.Snapshot, e Effect) []ops.Finding {
	var findings []ops.Finding
	name := e.Topic.Name
	if e.enablesUnclean() {
		findings = append(findings, CodeEnablesUnclean.On(name, "topic %s could elect a replica that is out of sync", name))
	}
	for _, v := range e.views {
		if v.after.minISR > v.before.minISR {
			findings = append(findings, guardMinISR(s, e.Topic, v)...)
		}
	}
	return findings
}

func guardMinISR(s *ops.Snapshot, topic *ops.Topic, v view) []ops.Finding {
	needed := int(v.after.minISR)
	short, factor, stopped := 0, needed+1, false
	for i := range topic.Partitions {
		partition := &topic.Partitions[i]
		if !slices.ContainsFunc(partition.Replicas, v.includes) {
			continue
		}
		factor = min(factor, len(partition.Target()))
		// A leader that caps min ISR at the number of replicas needs no more than it did, if it needed them all.
		if len(partition.Replicas) <= int(v.before.minISR) && s.CapsMinISR(partition.Leader) {
			continue
		}
		stopped = stopped || len(partition.Target()) < needed
		if len(partition.ISR) < needed {
			short++
		}
	}
	switch {
	case stopped:
		return []ops.Finding{CodeStopsWrites.On(topic.Name, "topic %s has replication factor %d, and would need %d in sync", topic.Name, factor, needed)}
	case short > 0:
		return []ops.Finding{CodeStopsWrites.On(topic.Name,
			"topic %s has %s with fewer than %d in sync, which would refuse acks=all writes", topic.Name, ops.Count(short, "partition"), needed)}
	case factor <= needed:
		return []ops.Finding{ops.CodeNoTolerance.On(topic.Name, "topic %s would have replication factor %d and min ISR %d", topic.Name, factor, needed)}
	}
	return nil
}

func idleSettings(e Effect) []ops.Finding {
	name := e.Topic.Name
	switch {
	case !e.After.Deletes && e.names(ops.TimeKey, ops.SizeKey, ops.LocalTimeKey, ops.LocalSizeKey):
		return []ops.Finding{CodeNoEffect.On(name, "the %s of topic %s lacks delete, so Kafka ignores its time and size limits", ops.PolicyKey, name)}
	case !e.After.Tiered && e.names(ops.LocalTimeKey, ops.LocalSizeKey):
		return []ops.Finding{CodeNoEffect.On(name, "topic %s is not tiered, so Kafka ignores its local limits", name)}
	}
	return nil
}

func futureRecords(e Effect, survey TopicSurvey) []ops.Finding {
	if e.After.total().time < 0 {
		return nil
	}
	return survey.futureFindings(e.Topic.Name)
}

func (t TopicSurvey) futureFindings(topic string) []ops.Finding {
	if t.Future.IsZero() {
		return nil
	}
	when := t.Future.Format(time.RFC3339)
	if t.Future.Equal(FarFuture) {
		when = "after the year 9999, perhaps in microseconds"
	}
	return []ops.Finding{CodeFutureTimestamps.On(topic, "topic %s has a record stamped %s", topic, when)}
}

// FarFuture stands for every later time, since JSON cannot hold them.
var FarFuture = time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)

// ReachesAllTopics reports whether any change is to a broker key that topics inherit.
func ReachesAllTopics(changes []ops.SetConfig) bool {
	return slices.ContainsFunc(changes, func(change ops.SetConfig) bool {
		return change.Resource.Type != ops.TopicResource && TopicKey(change.Resource.Type, change.Key) != ""
	})
}

// guardReach covers the topics that a broker's key reaches and kops cannot see: hidden ones, and those not yet made.
func guardReach(s *ops.Snapshot, changes []ops.SetConfig) []ops.Finding {
	if !ReachesAllTopics(changes) {
		return nil
	}
	findings := ops.Unchecked(s, ops.PartTopicConfigs)
	for _, hidden := range s.Hidden {
		findings = append(findings, ops.CodeHiddenTopics.On(hidden.Name, "topic %s may inherit the change, and its settings cannot be read", hidden.Name))
	}
	return append(findings, guardFutureTopics(s, changes)...)
}

// guardFutureTopics looks at the values in force, since dropping an override can uncover one in a broker's file.
func guardFutureTopics(s *ops.Snapshot, changes []ops.SetConfig) []ops.Finding {
	var findings []ops.Finding
	views := brokerViews(s, groupByResource(changes))
	uncoversUnclean := slices.ContainsFunc(views, view.enablesUnclean)
	startsCompaction := slices.ContainsFunc(views, view.startsCompaction)
	for _, change := range changes {
		switch TopicKey(change.Resource.Type, change.Key) {
		case ops.UncleanElectionKey:
			setsUnclean := change.To != nil && strings.EqualFold(strings.TrimSpace(*change.To), "true")
			if setsUnclean || uncoversUnclean {
				findings = append(findings, CodeEnablesUnclean.On(ops.WholeCluster, "new topics would inherit it from %s", change.Resource))
			}
		case ops.PolicyKey:
			if startsCompaction {
				finding := CodeCompaction.On(ops.WholeCluster, "new topics would inherit compaction from %s, and reject records without a key", change.Resource)
				findings = append(findings, finding.WithRemedy("Create topics whose records have no keys with "+ops.PolicyKey+"=delete."))
			}
		}
	}
	return findings
}
