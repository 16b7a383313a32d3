package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans/keys"
)

var describeTopicCommand = command{
	path: "topic describe", summary: "Show a topic's partitions, their skew and the hottest keys",
	example: "topic describe --topic orders --keys",
	flags:   []flagSpec{oneTopicFlag, {name: "keys", kind: switchFlag, usage: "sample recent records for the hottest keys"}, keySampleFlag},
	run:     describeTopic,
}

type topicDocument struct {
	Topic      string         `json:"topic"`
	Configs    ops.Configs    `json:"configs"`
	Partitions []partitionRow `json:"partitions"`
	Keys       *keyDocument   `json:"keys,omitzero"`
	Findings   []ops.Finding  `json:"findings"`
}

// partitionRow has null for a figure that could not be read.
type partitionRow struct {
	ID          int32          `json:"id"`
	Leader      ops.BrokerID   `json:"leader"`
	Replicas    []ops.BrokerID `json:"replicas"`
	ISR         []ops.BrokerID `json:"isr"`
	ELR         []ops.BrokerID `json:"elr,omitempty"`
	SizeBytes   *int64         `json:"size_bytes"`
	StartOffset *int64         `json:"start_offset"`
	EndOffset   *int64         `json:"end_offset"`
}

type keyDocument struct {
	keys.Sample
	Keys []keyRow `json:"keys"`
}

type keyRow struct {
	Key     *payload `json:"key"`
	Records int      `json:"records"`
	Before  int32    `json:"partition"`
	After   int32    `json:"new_partition"`
}

// payload is a key or a value in JSON: as text if it is UTF-8, and otherwise in base64.
type payload struct {
	Text   *string `json:"text,omitzero"`
	Base64 []byte  `json:"base64,omitzero"`
}

func payloadOf(bytes []byte) *payload {
	switch {
	case bytes == nil:
		return nil
	case utf8.Valid(bytes):
		return &payload{Text: new(string(bytes))}
	}
	return &payload{Base64: bytes}
}

// excerpt quotes the start of a key or a value, or under --verbose all of it. Null is told from empty.
func (s *session) excerpt(bytes []byte, width int) string {
	if bytes == nil {
		return "null"
	}
	text := []rune(screen.Escape(string(bytes)))
	if len(text) <= width || s.out.Verbose {
		return `"` + string(text) + `"`
	}
	return `"` + string(text[:width-3]) + `"...`
}

func keyDocumentOf(sample keys.Sample) *keyDocument {
	shown := &keyDocument{Sample: sample}
	for _, key := range sample.Keys {
		shown.Keys = append(shown.Keys, keyRow{payloadOf(key.Bytes), key.Records, key.Before, key.After})
	}
	return shown
}

func describeTopic(s *session) error {
	const parts = ops.PartDisks | ops.PartOffsets | ops.PartTopicConfigs | ops.PartRecovery
	limit := s.count("sample")
	snapshot, topic, err := s.observeTopic(parts)
	if err != nil {
		return err
	}
	shown := topicDocument{Topic: topic.Name, Configs: topic.Configs, Findings: ops.AllAt(ops.Warn, ops.Unchecked(snapshot, parts))}
	unread := map[string]bool{}
	for _, gap := range snapshot.Gaps {
		unread[gap.Subject] = true
	}
	for i := range topic.Partitions {
		partition := &topic.Partitions[i]
		row := partitionRow{ID: partition.ID, Leader: partition.Leader, Replicas: partition.Replicas, ISR: partition.ISR, ELR: partition.ELR()}
		if partition.SizeBytes > 0 || (!partition.IsOffline() && !snapshot.Missed(ops.PartDisks)) {
			row.SizeBytes = &partition.SizeBytes
		}
		if !unread[topic.Key(partition).String()] {
			row.StartOffset, row.EndOffset = &partition.StartOffset, &partition.EndOffset
		}
		shown.Partitions = append(shown.Partitions, row)
	}
	if s.has("keys") || s.has("sample") {
		shown.Keys = keyDocumentOf(keys.Take(s.ctx, s.connection.cluster, snapshot, topic, limit, len(topic.Partitions)))
	}
	return cmp.Or(s.ctx.Err(), show(s, shown, func() { s.showTopic(shown) }))
}

func (s *session) showTopic(topic topicDocument) {
	const partitionsShown, barWidth = 30, 10
	sizeOf := func(row partitionRow) int64 { return *cmp.Or(row.SizeBytes, new(int64)) }
	var total, largest int64
	for _, row := range topic.Partitions {
		total, largest = total+sizeOf(row), max(largest, sizeOf(row))
	}
	s.out.Wrapf("%s on %s", screen.Bold.Of("Topic "+topic.Topic), s.connection.name())
	rows, skew := slices.Clone(topic.Partitions), ""
	if total > 0 {
		skew = fmt.Sprintf(", %s a copy; the largest is %.1f× the mean", ops.Bytes(total), float64(largest)*float64(len(rows))/float64(total))
	}
	s.out.Wrapf("  %s%s", ops.Count(len(rows), "partition"), skew)
	for _, key := range slices.Sorted(maps.Keys(topic.Configs)) {
		s.out.Wrapf("  %s=%s", key, topic.Configs[key])
	}
	s.out.Blank()
	shown := s.out.Shown(len(rows), partitionsShown)
	if shown < len(rows) {
		s.out.Linef("  Those out of sync first, then the largest:")
		slices.SortStableFunc(rows, func(a, b partitionRow) int {
			return cmp.Or(cmp.Compare(len(b.Replicas)-len(b.ISR), len(a.Replicas)-len(a.ISR)), cmp.Compare(sizeOf(b), sizeOf(a)))
		})
	}
	table := screen.NewTable(">ID", ">LEADER", "REPLICAS", "ISR", ">START", ">END", ">SIZE", "SKEW")
	number := func(offset int64) string { return fmt.Sprint(offset) }
	for _, row := range rows[:shown] {
		leader, isr := screen.Plain.Of(row.Leader.String()), screen.Plain.Of(ops.JoinBrokers(row.ISR))
		if row.Leader == ops.NoLeader {
			leader = screen.Bad.Of("none")
		}
		if len(row.ISR) < len(row.Replicas) {
			isr.Style = screen.Notice
		}
		if len(row.ELR) > 0 {
			isr.Text = orDash(isr.Text) + " (ELR " + ops.JoinBrokers(row.ELR) + ")"
		}
		table.Row(row.ID, leader, ops.JoinBrokers(row.Replicas), isr, ifRead(row.StartOffset, number), ifRead(row.EndOffset, number),
			ifRead(row.SizeBytes, ops.Bytes), screen.Bar(float64(sizeOf(row))/float64(max(1, largest)), barWidth))
	}
	s.out.Table(table)
	s.out.More("  ", len(rows)-shown)
	if topic.Keys != nil {
		s.showKeys(topic.Keys.Sample, false)
	}
	s.out.Findings(topic.Findings)
}

func ifRead(figure *int64, format func(int64) string) string {
	if figure == nil {
		return "?"
	}
	return format(*figure)
}

// showKeys lists the hottest keys with their partitions, and if growing with their new ones.
func (s *session) showKeys(sample keys.Sample, growing bool) {
	const keysShown, keyWidth = 10, 36
	s.out.Blank()
	if sample.Unknown != "" {
		s.out.Wrapf("  %s The keys are not known: %s.", screen.Caution, sample.Unknown)
		return
	}
	s.out.Wrapf("  Sampled %s: %s with a key, %s.", ops.Count(sample.Records, "recent record"), humanize.Comma(int64(sample.Keyed)), ops.Count(sample.Distinct, "distinct key"))
	if sample.Misplaced > 0 {
		s.out.Wrapf("  %s of the keyed records are not where the Java client would put them now: the topic has grown, or a producer has another partitioner.",
			ops.Percent(int64(sample.Misplaced), int64(sample.Keyed)))
	}
	if len(sample.Keys) == 0 {
		return
	}
	table, shown := screen.NewTable("KEY", ">RECORDS", ">SHARE", ">PARTITION"), s.out.Shown(len(sample.Keys), keysShown)
	for _, key := range sample.Keys[:shown] {
		place := fmt.Sprint(key.Before)
		if growing {
			place += fmt.Sprint(" → ", key.After)
		}
		table.Row(s.excerpt(key.Bytes, keyWidth), key.Records, ops.Percent(int64(key.Records), int64(sample.Records)), place)
	}
	s.out.Table(table)
	s.out.More("  ", len(sample.Keys)-shown)
}
