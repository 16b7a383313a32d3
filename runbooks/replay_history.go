package runbooks

import (
	"errors"
	"slices"

	"kops/ops"
	"kops/plans/deadletter"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
	"kops/runbooks/topics"
)

// Findings about other replays of the same topic.
var (
	CodeReplayedSince = ops.Define("replayed-since", ops.Rule{
		Title: "Another run has replayed these offsets since this plan was made", Level: ops.Refuse,
		Remedy: "Run kops dlq replay again: a new plan skips what has been sent.",
	})
	CodeReplayRunning = ops.Define("replay-running", ops.Rule{
		Title: "Another replay of this topic is running", Level: ops.Wait, Unwaivable: true,
		Remedy: "Wait for it to end, or stop it.",
	})
	CodeReplaysUnknown = ops.Define("replays-unknown", ops.Rule{
		Title: "What earlier replays sent cannot be told", Level: ops.Refuse,
		Remedy: "Restore the journal, or accept that its records may be sent again.",
	})
)

// EarlierReplays returns what the store's runs have sent from a topic, oldest first, and what
// leaves that in doubt. A batch that was never acknowledged counts as not sent.
func EarlierReplays(s journal.Store, target engine.Target, topic, topicID string) (sent []deadletter.Sent, doubts []ops.Finding, err error) {
	runs, err := s.List()
	if err != nil {
		return nil, nil, err
	}
	for _, summary := range slices.Backward(runs) {
		if summary.Damage == "" && (summary.Kind != topics.KindReplay || summary.Target != target) {
			continue
		}
		run, err := s.Read(summary.ID)
		if err != nil {
			doubts = append(doubts, CodeReplaysUnknown.On(summary.ID, "%v", err))
			continue
		}
		replay, isReplay := run.Procedure.(topics.Replay)
		if !isReplay || replay.Topic != topic || !ops.SameTopicID(replay.TopicID, topicID) {
			continue
		}
		if summary.State == engine.Running {
			doubts = append(doubts, CodeReplayRunning.On(summary.ID, "run %s is replaying %s", summary.ID, topic))
		}
		// Between its batches lies nothing that its filter matches and that was left unsent.
		if batches, _ := replay.Acknowledged(run.History()); batches > 0 {
			letters := ops.Letters{Ranges: topics.SpanOf(replay.Batches[:batches]).Ranges, Filter: replay.Filter}
			sent = append(sent, deadletter.Sent{Run: summary.ID, Letters: letters, Targets: replay.TargetTopics()})
		}
	}
	return sent, doubts, nil
}

// CheckReplay keeps a saved plan, or a run that is resumed, from sending what other runs have sent meanwhile.
func CheckReplay(s journal.Store, run *engine.Run) ([]ops.Finding, error) {
	replay, isReplay := run.Procedure.(topics.Replay)
	if !isReplay || run.IsAborting() {
		return nil, nil
	}
	others, findings, err := EarlierReplays(s, run.Header.Target, replay.Topic, replay.TopicID)
	done, _ := replay.Acknowledged(run.History())
	toSend := topics.SpanOf(replay.Batches[done:])
	for _, other := range others {
		if i := slices.IndexFunc(replay.Earlier, func(known deadletter.Sent) bool { return known.Run == other.Run }); i >= 0 {
			for j, offsets := range other.Ranges {
				other.Ranges[j].From = max(offsets.From, replay.Earlier[i].RangeIn(offsets.TopicPartition).To)
			}
		}
		if both := toSend.Within(other.Ranges).Ranges; len(both) > 0 {
			findings = append(findings, CodeReplayedSince.On(other.Run,
				"run %s has sent records from offsets %d to %d of %s", other.Run, both[0].From, both[0].To-1, both[0].TopicPartition))
		}
	}
	return slices.DeleteFunc(findings, func(f ops.Finding) bool { return f.Subject == run.Header.ID }), err
}

// holdReplay checks the other replays once more, under a lock that lasts until the run ends.
// Without it, two that were approved at the same moment would each find no sign of the other.
func (o *Operator) holdReplay(run *engine.Run, waivers []engine.Waiver) (release func(), err error) {
	replay, isReplay := run.Procedure.(topics.Replay)
	if !isReplay || run.IsAborting() {
		return func() {}, nil
	}
	release, err = o.Store.HoldReplay(run.Header.Target, replay.Topic)
	if errors.Is(err, journal.ErrRunning) {
		return nil, Refusal(CodeReplayRunning.On(replay.Topic, "another run is replaying %s", replay.Topic))
	}
	if err != nil {
		return nil, err
	}
	findings, err := CheckReplay(o.Store, run)
	var review engine.Review
	review.Add(findings, waivers)
	if err == nil && review.Refused {
		err = RefusedError{review.Findings}
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}
