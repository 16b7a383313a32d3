package configs

import (
	"slices"
	"time"

	"kops/ops"
)

// Binding says what removes a topic's records first.
type Binding string

// The things that can bind.
const (
	ByTime       Binding = "time"
	BySize       Binding = "size"
	ByCompaction Binding = "compaction"
	ByNothing    Binding = "nothing"
	// ByEither means that both limits are set, and the write rate or the size is unknown.
	ByEither Binding = "unknown"
)

// Status is what a topic keeps, and why.
type Status struct {
	Topic     string `json:"topic"`
	Policy    Value  `json:"policy"`
	Time      Value  `json:"time"`
	Size      Value  `json:"size_per_partition"`
	Tiered    bool   `json:"tiered"`
	LocalTime Value  `json:"local_time"`
	LocalSize Value  `json:"local_size_per_partition"`
	// DiskBytes counts all replicas.
	DiskBytes   int64     `json:"disk_bytes"`
	Oldest      time.Time `json:"oldest_record,omitzero"`
	OldestAgeMs *Limit    `json:"oldest_record_age_ms,omitzero"`
	Empty       bool      `json:"empty"`
	Binds       Binding   `json:"binds"`
}

// Statuses describes the topics whose settings could be read.
func Statuses(s *ops.Snapshot, topics []*ops.Topic, survey *Survey) (statuses []Status, findings []ops.Finding) {
	values, brokers, unread := ValuesOf(s), brokerViews(s, nil), gapsIn(s, ops.PartOffsets)
	for _, topic := range topics {
		if topic.Configs == nil {
			continue
		}
		now := func(key string) Value { return values.Now(ops.OfTopic(topic.Name), key) }
		rules, timed := effectOn(topic, nil, brokers).Before, survey.topic(topic.Name)
		status := Status{
			Topic: topic.Name, Policy: now(ops.PolicyKey), Time: now(ops.TimeKey), Size: now(ops.SizeKey), Tiered: rules.Tiered,
			LocalTime: now(ops.LocalTimeKey), LocalSize: now(ops.LocalSizeKey), Oldest: timed.Oldest, Binds: binding(topic, rules, timed),
			Empty: !slices.ContainsFunc(topic.Partitions, func(p ops.Partition) bool { return p.EndOffset > p.StartOffset || !hasOffsets(topic, &p, unread) }),
		}
		if age, known := survey.Age(topic.Name); known {
			status.OldestAgeMs = &age
		}
		for i := range topic.Partitions {
			for _, id := range topic.Partitions[i].Replicas {
				status.DiskBytes += topic.Partitions[i].BytesOn(id)
			}
		}
		statuses, findings = append(statuses, status), append(findings, timed.futureFindings(topic.Name)...)
	}
	return statuses, findings
}

func binding(topic *ops.Topic, rules Rules, survey TopicSurvey) Binding {
	switch limits := rules.total(); {
	case limits.time < 0 && limits.size < 0 && rules.Compacts:
		return ByCompaction
	case limits.time < 0 && limits.size < 0:
		return ByNothing
	case limits.size < 0:
		return ByTime
	case limits.time < 0:
		return BySize
	}
	binds := ByTime
	for i := range topic.Partitions {
		partition := &topic.Partitions[i]
		rate, assumed := survey.rate(partition, rules)
		if partition.SizeBytes >= int64(rules.Size) || (!assumed && rate*float64(rules.Time)/1000 > float64(rules.Size)) {
			return BySize
		}
		// The size limit also counts the remote part, which brokers do not report.
		if assumed || (rules.Tiered && partition.EndOffset > partition.StartOffset) {
			binds = ByEither
		}
	}
	return binds
}
