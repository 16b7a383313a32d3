package ops

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// KindCopyRecords is the kind of CopyRecords.
var KindCopyRecords = defineKind("copy-records", guardEach(CopyRecords.guard))

// Findings about where records would go.
var (
	CodeReplayLoop = Define("replay-loop", Rule{
		Title: "Records would go back into the dead-letter topic", Level: Refuse, Unwaivable: true,
		Remedy: "Name another topic with --to, or leave these records out with --source.",
	})
	CodeTargetUnknown = Define("target-unknown", Rule{
		Title: "Records have no topic to go to", Level: Refuse, Unwaivable: true,
		Remedy: "Name a topic that exists with --to, or choose the records with --source or --source-header.",
	})
)

// Size returns how many bytes a record takes in an uncompressed batch, or a few more.
func (r Record) Size() int {
	var scratch [binary.MaxVarintLen64]byte
	framed := func(length int) int { return binary.PutVarint(scratch[:], int64(length)) + length }
	const fixedFields = 12
	size := fixedFields + framed(len(r.Key)) + framed(len(r.Value))
	for _, header := range r.Headers {
		size += framed(len(header.Key)) + framed(len(header.Value))
	}
	return size
}

// Clone frees a record of its fetch's memory. A null stays null, and an empty value empty.
func (r Record) Clone() Record {
	r.Key, r.Value, r.Headers = slices.Clone(r.Key), slices.Clone(r.Value), slices.Clone(r.Headers)
	for i := range r.Headers {
		r.Headers[i].Value = slices.Clone(r.Headers[i].Value)
	}
	return r
}

// IsCompacted reports whether the topic keeps only the latest value of each key. It needs Scope.AllSettings.
func (t *Topic) IsCompacted() bool {
	return strings.Contains(t.Settings["cleanup.policy"].Value, "compact")
}

// CopyRecords writes one batch of a topic's records to other topics. It names the records, and never holds them.
type CopyRecords struct {
	Topic   string `json:"topic"`
	TopicID string `json:"topic_id,omitempty"`
	Letters
	// Except names those that have been sent before.
	Except []Letters `json:"except,omitempty"`
	// To is empty to send each record to its source topic.
	To string `json:"to,omitempty"`
	// Records and Targets are what the preview found. If the log now gives anything else, nothing is written.
	Records int      `json:"records"`
	Targets []string `json:"targets"`
}

// Takes reports whether a record is to be copied.
func (c CopyRecords) Takes(record Record) bool {
	return c.Has(record) && !slices.ContainsFunc(c.Except, func(sent Letters) bool { return sent.Has(record) })
}

// TargetOf returns the topic that a record goes to.
func (c CopyRecords) TargetOf(record Record) string { return cmp.Or(c.To, c.Filter.SourceOf(record)) }

// Kind implements Action.
func (CopyRecords) Kind() Kind { return KindCopyRecords }

// Subject implements Action. The batches of a replay never overlap, so each is known by where it starts.
func (c CopyRecords) Subject() string {
	if len(c.Ranges) == 0 {
		return c.Topic
	}
	return fmt.Sprintf("%s at offset %d", c.Ranges[0].TopicPartition, c.Ranges[0].From)
}

func (c CopyRecords) String() string {
	return fmt.Sprintf("copy %s from %s to %s", Count(c.Records, "record"), c.Subject(), Some(c.Targets))
}

// Holds implements Action. No snapshot shows a copy: the proof is the acknowledgement of every in-sync replica.
func (CopyRecords) Holds(*Snapshot) bool { return false }

// Inverse implements Action. There is none, since consumers may have acted on the records.
func (CopyRecords) Inverse() Action { return nil }

func (CopyRecords) needs() need { return need{parts: PartTopicConfigs, everyTopic: true} }

func (c CopyRecords) guard(s *Snapshot) []Finding {
	findings := guardPlannedTopic(s, c.Topic, c.TopicID)
	for _, name := range c.Targets {
		switch target := s.Topic(name); {
		case name == c.Topic:
			findings = append(findings, CodeReplayLoop.On(name, "topic %s is both the source and the target", name))
		case name == "":
			findings = append(findings, CodeTargetUnknown.On(c.Topic, "some records of %s have no header that names their source topic", c.Topic))
		case target == nil:
			findings = append(findings, CodeTargetUnknown.On(name, "%s", unknownTopic(s, name, false).Detail))
		case target.IsKafkasOwn():
			findings = append(findings, CodeKafkasOwnTopic.On(name, "topic %s takes no records from clients", name))
		default:
			findings = append(findings, unwritable(s, target)...)
		}
	}
	return findings
}

// unwritable finds the partitions that would turn down an acks=all write, and so leave a batch half written.
func unwritable(s *Snapshot, topic *Topic) (findings []Finding) {
	for i := range topic.Partitions {
		if partition := &topic.Partitions[i]; partition.IsOffline() || s.IsBelowMinISR(topic, partition) {
			findings = append(findings, s.sickness(topic, partition))
		}
	}
	return findings
}
