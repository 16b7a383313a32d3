package configs

import (
	"fmt"
	"slices"
	"time"

	"kops/ops"
)

// keySampleLifetime is how long a sample of keys stands for what producers write.
const keySampleLifetime = 15 * time.Minute

// StartsCompaction reports whether some broker that holds the topic will begin to compact it.
func (e Effect) StartsCompaction() bool {
	return slices.ContainsFunc(e.views, view.startsCompaction)
}

func (v view) startsCompaction() bool { return v.after.Compacts && !v.before.Compacts }

// CompactsAfter returns the age from which the change lets compaction remove
// records that were kept. It is Unlimited if the change removes nothing sooner.
func (e Effect) CompactsAfter() Limit {
	age := Unlimited
	for _, v := range e.views {
		age = lower(age, compactsAfter(v.before, v.after))
	}
	return age
}

func compactsAfter(before, after Rules) Limit {
	switch {
	case !after.Compacts:
		return Unlimited
	case !before.Compacts, after.compactionLag < before.compactionLag:
		return max(0, after.compactionLag)
	case after.tombstoneTime < before.tombstoneTime:
		return max(0, after.compactionLag, after.tombstoneTime)
	}
	return Unlimited
}

// guardKeys refuses to compact a topic unless its records are known to have keys.
// Kafka accepts the change, and then rejects every write without one.
func guardKeys(s *ops.Snapshot, effect Effect, survey *Survey, unread map[string]bool) []ops.Finding {
	if !effect.StartsCompaction() {
		return nil
	}
	name, sample := effect.Topic.Name, survey.topic(effect.Topic.Name).Keys
	var findings []ops.Finding
	if sample.Keyless > 0 {
		findings = append(findings, CodeKeyless.On(name,
			"topic %s has no key in %d of its %s, and a compacted topic needs one in every record",
			name, sample.Keyless, ops.Count(sample.Records, "latest record")))
	}
	if doubt := doubtAboutKeys(s, effect.Topic, survey, unread); doubt != "" {
		findings = append(findings, CodeKeylessUnknown.On(name, "a compacted topic needs a key in every record, and those of %s are unknown: %s", name, doubt))
	}
	return findings
}

// doubtAboutKeys says why the sample does not speak for the whole topic, or returns "" if it does.
func doubtAboutKeys(s *ops.Snapshot, topic *ops.Topic, survey *Survey, unread map[string]bool) string {
	written := false
	for i := range topic.Partitions {
		partition := &topic.Partitions[i]
		if !hasOffsets(topic, partition, unread) {
			return fmt.Sprintf("the offsets of %s cannot be read", topic.Key(partition))
		}
		written = written || partition.EndOffset > 0
	}
	sample, age := survey.topic(topic.Name).Keys, s.Time.Sub(survey.AsOf)
	switch {
	case !written:
		return ""
	case sample.Unknown != "":
		return sample.Unknown
	case sample.Records == 0:
		return "the topic has been written to, and the sample holds no record"
	case age > keySampleLifetime:
		return "the sample was taken " + ops.Span(age) + " ago"
	}
	return ""
}

// compactable returns the records that compaction may remove. Which of them
// it does remove depends on their keys, and on the keys that are yet to come.
func compactable(s *ops.Snapshot, effect Effect, survey TopicSurvey, unread map[string]bool) Loss {
	loss, age := Loss{Topic: effect.Topic.Name}, effect.CompactsAfter()
	for i := range effect.Topic.Partitions {
		partition := &effect.Topic.Partitions[i]
		if !hasOffsets(effect.Topic, partition, unread) {
			loss.Unknown = append(loss.Unknown, partition.ID)
			continue
		}
		keptFrom := partition.EndOffset
		if age > 0 {
			keptFrom, _ = survey.firstKept(partition, s.Time.UnixMilli()-int64(age))
		}
		loss.addRecords(partition, keptFrom)
	}
	return loss
}

func unreadAndCompactable(reader Reader) ops.Finding {
	finding := CodeUnread.On(reader.Group, "group %s has %s of %s that compaction could remove",
		reader.Group, ops.Count(reader.Records, "unread record"), ops.Some(reader.Topics))
	return finding.WithRemedy("Let them catch up, or with kops config set, give " + ops.CompactionLagKey +
		" a time longer than they are behind. If a group needs only each key's latest value, pass --waive unread-records:GROUP.")
}

// guardTieredCompaction matters for a broker's policy. Kafka refuses to compact a tiered topic, but lets one inherit compaction.
func guardTieredCompaction(effect Effect) []ops.Finding {
	if !effect.StartsCompaction() || !effect.After.Tiered {
		return nil
	}
	name := effect.Topic.Name
	finding := CodeTieringOff.On(name, "topic %s is tiered, and Kafka does not read the remote data of a compacted topic", name)
	return []ops.Finding{finding.WithRemedy("Keep it from being compacted: give the topic " + ops.PolicyKey + "=delete of its own.")}
}
