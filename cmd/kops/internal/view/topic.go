package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/plans/keys"
	"kops/runbooks/topics"
)

// Topic describes one topic.
type Topic struct {
	Topic      string         `json:"topic"`
	Configs    ops.Configs    `json:"configs"`
	Partitions []PartitionRow `json:"partitions"`
	Keys       *Keys          `json:"keys,omitzero"`
	Findings   []ops.Finding  `json:"findings"`
}

// PartitionRow has null for a figure that could not be read.
type PartitionRow struct {
	ID          int32          `json:"id"`
	Leader      ops.BrokerID   `json:"leader"`
	Replicas    []ops.BrokerID `json:"replicas"`
	ISR         []ops.BrokerID `json:"isr"`
	ELR         []ops.BrokerID `json:"elr,omitempty"`
	SizeBytes   *int64         `json:"size_bytes"`
	StartOffset *int64         `json:"start_offset"`
	EndOffset   *int64         `json:"end_offset"`
}

// Keys summarizes a sample of record keys.
type Keys struct {
	keys.Sample
	Keys []KeyRow `json:"keys"`
}

// KeyRow is one key of the sample.
type KeyRow struct {
	Key     *Payload `json:"key"`
	Records int      `json:"records"`
	Before  int32    `json:"partition"`
	After   int32    `json:"new_partition"`
}

// Payload is a key or a value in JSON: as text if it is UTF-8, and otherwise in base64.
type Payload struct {
	Text   *string `json:"text,omitzero"`
	Base64 []byte  `json:"base64,omitzero"`
}

func payloadOf(bytes []byte) *Payload {
	switch {
	case bytes == nil:
		return nil
	case utf8.Valid(bytes):
		return &Payload{Text: new(string(bytes))}
	}
	return &Payload{Base64: bytes}
}

// excerpt quotes the start of a key or a value, or under --verbose all of it. Null is told from empty.
func (p Page) excerpt(bytes []byte, width int) string {
	if bytes == nil {
		return "null"
	}
	text := []rune(screen.Escape(string(bytes)))
	if len(text) <= width || p.Verbose {
		return `"` + string(text) + `"`
	}
	return `"` + string(text[:width-3]) + `"...`
}

// KeysOf prepares a sample for output.
func KeysOf(sample keys.Sample) *Keys {
	shown := &Keys{Sample: sample}
	for _, key := range sample.Keys {
		shown.Keys = append(shown.Keys, KeyRow{payloadOf(key.Bytes), key.Records, key.Before, key.After})
	}
	return shown
}

// ShowTopic draws a topic and its keys.
func (p Page) ShowTopic(topic Topic) {
	const partitionsShown, barWidth = 30, 10
	sizeOf := func(row PartitionRow) int64 { return *cmp.Or(row.SizeBytes, new(int64)) }
	var total, largest int64
	for _, row := range topic.Partitions {
		total, largest = total+sizeOf(row), max(largest, sizeOf(row))
	}
	p.Wrapf("%s on %s", screen.Bold.Of("Topic "+topic.Topic), p.Cluster)
	rows, skew := slices.Clone(topic.Partitions), ""
	if total > 0 {
		skew = fmt.Sprintf(", %s a copy; the largest is %.1f× the mean", ops.Bytes(total), float64(largest)*float64(len(rows))/float64(total))
	}
	p.Wrapf("  %s%s", ops.Count(len(rows), "partition"), skew)
	for _, key := range slices.Sorted(maps.Keys(topic.Configs)) {
		p.Wrapf("  %s=%s", key, topic.Configs[key])
	}
	p.Blank()
	table := p.NewTable(partitionsShown, ">ID", ">LEADER", "REPLICAS", "ISR", ">START", ">END", ">SIZE", "SKEW")
	if table.Cuts(len(rows)) {
		p.Linef("  Those out of sync first, then the largest:")
		slices.SortStableFunc(rows, func(a, b PartitionRow) int {
			return cmp.Or(cmp.Compare(len(b.Replicas)-len(b.ISR), len(a.Replicas)-len(a.ISR)), cmp.Compare(sizeOf(b), sizeOf(a)))
		})
	}
	number := func(offset int64) string { return fmt.Sprint(offset) }
	for _, row := range screen.Fit(table, rows) {
		leader, isr := screen.Plain.Of(row.Leader.String()), screen.Plain.Of(ops.JoinBrokers(row.ISR))
		if row.Leader == ops.NoLeader {
			leader = screen.Bad.Of("none")
		}
		if len(row.ISR) < len(row.Replicas) {
			isr.Style = screen.Notice
		}
		if len(row.ELR) > 0 {
			isr.Text = OrDash(isr.Text) + " (ELR " + ops.JoinBrokers(row.ELR) + ")"
		}
		table.Row(row.ID, leader, ops.JoinBrokers(row.Replicas), isr, ifRead(row.StartOffset, number), ifRead(row.EndOffset, number),
			ifRead(row.SizeBytes, ops.Bytes), screen.Bar(float64(sizeOf(row))/float64(max(1, largest)), barWidth))
	}
	p.Table(table)
	if topic.Keys != nil {
		p.showKeys(topic.Keys.Sample, false)
	}
	p.Findings(topic.Findings)
}

// showKeys lists the hottest keys with their partitions, and if growing with their new ones.
func (p Page) showKeys(sample keys.Sample, growing bool) {
	const keysShown, keyWidth = 10, 36
	p.Blank()
	if sample.Unknown != "" {
		p.Wrapf("  %s The keys are not known: %s.", screen.Caution, sample.Unknown)
		return
	}
	p.Wrapf("  Sampled %s: %s with a key, %s.", ops.Count(sample.Records, "recent record"),
		humanize.Comma(int64(sample.Keyed)), ops.Count(sample.Distinct, "distinct key"))
	if sample.Misplaced > 0 {
		p.Wrapf("  %s of the keyed records are not where the Java client would put them now: the topic has grown, or a producer has another partitioner.",
			ops.Percent(int64(sample.Misplaced), int64(sample.Keyed)))
	}
	if len(sample.Keys) == 0 {
		return
	}
	table := p.NewTable(keysShown, "KEY", ">RECORDS", ">SHARE", ">PARTITION")
	for _, key := range screen.Fit(table, sample.Keys) {
		place := fmt.Sprint(key.Before)
		if growing {
			place += fmt.Sprint(" → ", key.After)
		}
		table.Row(p.excerpt(key.Bytes, keyWidth), key.Records, ops.Percent(int64(key.Records), int64(sample.Records)), place)
	}
	p.Table(table)
}

// TopicOf describes a topic from a snapshot of that topic alone.
func TopicOf(snapshot *ops.Snapshot, topic *ops.Topic) Topic {
	shown := Topic{Topic: topic.Name, Configs: topic.Configs, Findings: ops.AllAt(ops.Warn, ops.Unchecked(snapshot, snapshot.Asked))}
	unread := map[string]bool{}
	for _, gap := range snapshot.Gaps {
		unread[gap.Subject] = true
	}
	for i := range topic.Partitions {
		partition := &topic.Partitions[i]
		row := PartitionRow{ID: partition.ID, Leader: partition.Leader, Replicas: partition.Replicas, ISR: partition.ISR, ELR: partition.ELR()}
		if partition.SizeBytes > 0 || (!partition.IsOffline() && !snapshot.Missed(ops.PartDisks)) {
			row.SizeBytes = &partition.SizeBytes
		}
		if !unread[topic.Key(partition).String()] {
			row.StartOffset, row.EndOffset = &partition.StartOffset, &partition.EndOffset
		}
		shown.Partitions = append(shown.Partitions, row)
	}
	return shown
}

func (p Page) showNewTopic(create ops.CreateTopic) {
	p.Linef("  %s, replication factor %d", ops.Count(create.Partitions, "partition"), create.Factor)
	for _, key := range slices.Sorted(maps.Keys(create.Configs)) {
		p.Wrapf("  %s=%s", key, create.Configs[key])
	}
	p.Wrapf("  %s", screen.Dim.Of("There is no undo: kops never deletes a topic."))
}

func (p Page) showNewPartitions(plan topics.GrowTopic) {
	p.Linef("  Partitions: %d → %d", plan.Add.From, plan.Add.To)
	if plan.Add.To > plan.Add.From {
		p.Wrapf("  This can never be undone. Records that are already written stay where they are.")
		p.showKeys(plan.Sample, true)
	}
}
