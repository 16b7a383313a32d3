package topics

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"kops/ops"
	"kops/plans/deadletter"
	"kops/runbooks/engine"
)

// KindReplay is the kind of Replay.
const KindReplay engine.Kind = "replay"

// Findings about a replay.
var (
	CodeRecordsUnknown = ops.Define("records-unknown", ops.Rule{
		Title: "The dead letters cannot be read", Level: ops.Refuse, Unwaivable: true,
		Remedy: "Plan the replay on the real cluster; --out saves the plan.",
	})
	CodeRecordsLeft = ops.Define("records-left", ops.Rule{
		Title: "Some offsets are left out", Level: ops.Warn,
		Remedy: "Once an open transaction has ended, a later replay sends what it held back.",
	})
	CodeRecordUnfit = ops.Define("record-unfit", ops.Rule{
		Title: "The target would turn records down", Level: ops.Refuse,
		Remedy: "Change the target's settings, leave the records out, or choose another topic with --to.",
	})
	CodeReplayOverwrites = ops.Define("replay-overwrites", ops.Rule{
		Title: "Old values would replace newer ones", Level: ops.Refuse,
		Remedy: "Make sure that these keys have not been written since they failed.",
	})
)

// Replay sends dead letters back, a batch at a time.
type Replay struct {
	Topic   string           `json:"topic"`
	TopicID string           `json:"topic_id,omitempty"`
	Filter  ops.LetterFilter `json:"filter,omitzero"`
	To      string           `json:"to,omitempty"`
	// Rate is in records a second, or 0 for no limit.
	Rate int `json:"records_per_second"`
	// Again sends even what earlier runs have sent.
	Again bool `json:"again,omitzero"`
	// Unscanned means that the cluster had no records to read.
	Unscanned bool `json:"unscanned,omitzero"`
	deadletter.Plan
}

// PlanReplay reads the dead letters, and fixes the offsets that are to be sent.
func PlanReplay(ctx context.Context, cluster ops.Cluster, topic *ops.Topic, request deadletter.Request) (replay Replay, err error) {
	reader := cluster.Live()
	hasRecords := reader != nil
	replay = Replay{Topic: topic.Name, TopicID: topic.ID, Filter: request.Filter, To: request.To,
		Rate: request.Rate, Again: request.Again, Unscanned: !hasRecords}
	if hasRecords {
		replay.Plan, err = deadletter.Cut(ctx, reader, request)
	}
	return replay, err
}

// TargetTopics returns the topics that are written to.
func (r Replay) TargetTopics() []string {
	if r.To != "" {
		return []string{r.To}
	}
	names := make([]string, len(r.Targets))
	for i, target := range r.Targets {
		names[i] = target.Topic
	}
	return names
}

func (r Replay) action(batch deadletter.Batch) ops.CopyRecords {
	action := ops.CopyRecords{
		Topic: r.Topic, TopicID: r.TopicID, Letters: ops.Letters{Ranges: batch.Ranges, Filter: r.Filter},
		To: r.To, Records: batch.Records, Targets: r.TargetTopics(),
	}
	for _, sent := range r.Earlier {
		if part := sent.Within(batch.Ranges); len(part.Ranges) > 0 && !r.Again {
			action.Except = append(action.Except, part)
		}
	}
	return action
}

// Span returns the offsets of each partition that the batches lie in.
func (r Replay) Span() []ops.OffsetRange { return SpanOf(r.Batches).Ranges }

// SpanOf returns the offsets of each partition that batches lie in.
func SpanOf(batches []deadletter.Batch) (span ops.Letters) {
	for _, batch := range batches {
		for _, offsets := range batch.Ranges {
			span.Extend(offsets)
		}
	}
	return span
}

// Acknowledged returns how many batches a run has had acknowledged, and their records. They go in order.
func (r Replay) Acknowledged(h *engine.History) (batches, records int) {
	for ; batches < len(r.Batches) && h.WasApplied(r.action(r.Batches[batches])); batches++ {
		records += r.Batches[batches].Records
	}
	return batches, records
}

// Kind implements Procedure.
func (Replay) Kind() engine.Kind { return KindReplay }

// Brief implements Procedure.
func (r Replay) Brief() engine.Brief {
	brief := engine.Brief{
		Title: "Replay " + ops.Count(r.Records, "record") + " from " + r.Topic, Final: true,
		Scope: ops.Scope{Parts: ops.PartTopicConfigs | ops.PartOffsets, Topics: append(r.TargetTopics(), r.Topic), AllSettings: true},
	}
	if r.Unscanned {
		brief.Title = "Replay from " + r.Topic
	}
	if len(r.Batches) > 0 {
		brief.Irreversible = []engine.Irreversible{{Name: r.Topic,
			Consequence: "replayed records cannot be taken back, and every group that reads " + ops.Some(r.TargetTopics()) + " gets them"}}
		brief.Unrehearsed = []string{"the writes themselves"}
	}
	return brief
}

// Preflight implements Procedure.
func (r Replay) Preflight(s *ops.Snapshot) []ops.Finding {
	findings := ops.Guard(s, []ops.Action{r.action(deadletter.Batch{})}, ops.Job{})
	if r.Unscanned {
		findings = append(findings, CodeRecordsUnknown.On(r.Topic, "a simulated cluster has no records, so what %s would send is not known", r.Topic))
	}
	for _, offsets := range r.Span() {
		if _, partition := s.Partition(offsets.TopicPartition); partition != nil && partition.StartOffset > offsets.From {
			finding := ops.CodePartitionChanged.OnPartition(offsets.TopicPartition,
				"now starts at offset %d, and the plan at %d", partition.StartOffset, offsets.From)
			findings = append(findings, finding.WithRemedy("Run kops dlq replay again, to send what is left."))
		}
	}
	for _, left := range r.Unread {
		findings = append(findings, CodeRecordsLeft.OnPartition(left.TopicPartition, "offsets %d to %d are %s", left.From, left.To-1, left.Cause))
	}
	for _, target := range r.Targets {
		if topic := s.Topic(target.Topic); topic != nil {
			findings = append(findings, checkFit(topic, target)...)
		}
	}
	return findings
}

// checkFit finds what would stop a replay halfway, or do harm by succeeding.
func checkFit(topic *ops.Topic, target deadletter.Target) (findings []ops.Finding) {
	const batchHeaderBytes = 61
	name, largest := topic.Name, target.LargestBytes+batchHeaderBytes
	if limit, err := strconv.Atoi(topic.Settings["max.message.bytes"].Value); err == nil && largest > limit {
		findings = append(findings, CodeRecordUnfit.On(name, "the largest record takes about %d bytes, and %s has max.message.bytes=%d", largest, name, limit))
	}
	if !topic.IsCompacted() {
		return findings
	}
	if target.Keyless > 0 {
		findings = append(findings, CodeRecordUnfit.On(name,
			"topic %s is compacted, and would be sent %s with no key", name, ops.Count(target.Keyless, "record")))
	}
	return append(findings, CodeReplayOverwrites.On(name, "topic %s is compacted, so each replayed record becomes its key's latest value", name))
}

// Steps implements Procedure.
func (r Replay) Steps() []engine.Step {
	var done, sent int
	var notBefore time.Time
	next := func(s *ops.Snapshot, h *engine.History) engine.Decision {
		var last *engine.Attempt
		for ; done < len(r.Batches); done++ {
			last = h.Last(r.action(r.Batches[done]))
			if last == nil || last.Outcome != ops.Applied {
				break
			}
			sent += r.Batches[done].Records
		}
		d := engine.Decision{Done: done == len(r.Batches), Progress: engine.Progress{Doing: "sending records", Done: sent, Total: r.Records}}
		switch {
		case d.Done:
		case h.IsRecent(last) && last.Outcome == ops.Unknown:
			// Trying again unasked could repeat the batch without end.
			d.Failure = "one batch may be partly written, and a resume sends it again: " + last.Reason
		case s.Time.Before(notBefore):
			d.NextLook = notBefore.Sub(s.Time)
		default:
			d.Start = []ops.Action{r.action(r.Batches[done])}
			if r.Rate > 0 {
				notBefore = s.Time.Add(time.Duration(r.Batches[done].Records) * time.Second / time.Duration(r.Rate))
			}
		}
		return d
	}
	scope := ops.Scope{Parts: ops.PartTopicConfigs, Topics: r.Brief().Scope.Topics}
	return []engine.Step{{ID: "replay", Title: "Send the records", Scope: engine.FixedScope(scope), Next: next}}
}

// Verify implements Procedure. No snapshot shows a replay: its proof is the acknowledgement of each batch.
func (Replay) Verify(*ops.Snapshot, *engine.History) []ops.Finding { return nil }

// Reach implements Procedure.
func (Replay) Reach() ops.Reach { return ops.EveryMove }

// CheckPlan implements Procedure. It holds the total, which the operator confirms, to the batches, which are what is sent.
func (r Replay) CheckPlan() error {
	total := 0
	err := engine.CheckEach("batches", r.Batches, func(batch deadletter.Batch) error {
		total += batch.Records
		isStray := func(span ops.OffsetRange) bool { return span.Topic != r.Topic || span.From < 0 || span.To < span.From }
		return engine.Require(batch.Records >= 0 && len(batch.Ranges) > 0 && !slices.ContainsFunc(batch.Ranges, isStray),
			"it needs a count, and ranges of offsets in topic %s", r.Topic)
	})
	return cmp.Or(err, engine.Require(r.Rate >= 0, "records_per_second is negative"),
		engine.Require(total == r.Records, "records is %d, and the batches add up to %d", r.Records, total))

}

// CheckLive implements Procedure.
func (Replay) CheckLive(context.Context, ops.Cluster, engine.Review) ([]ops.Finding, error) {
	return nil, nil
}

// Cleanup implements Procedure.
func (Replay) Cleanup() engine.Cleanup { return engine.Cleanup{} }
