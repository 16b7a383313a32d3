package runbooks

import (
	"strconv"

	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
)

// NetChange is the net effect of a run on one thing.
type NetChange struct {
	Subject       string
	Before, After string
	// Outcome is that of the last attempt.
	Outcome string
}

// NetChanges returns what a run changed, from each subject's earliest value to
// its latest. The throttles that it set and restored by itself are left out.
func NetChanges(h *engine.History) []NetChange {
	var changes []NetChange
	for first, last := range h.Changes() {
		if config, isConfig := first.Action.(ops.SetConfig); isConfig && replicas.IsOwnThrottle(h, config) {
			continue
		}
		change := NetChange{Subject: first.Action.Subject(), Outcome: string(last.Outcome)}
		change.Before, _ = valuesOf(first.Action)
		_, change.After = valuesOf(last.Action)
		if last.End != nil {
			change.Outcome = string(last.End.Outcome)
		}
		if move, isMove := last.Action.(ops.Move); isMove && h.Last(ops.CancelMove{TopicPartition: move.TopicPartition}) != nil {
			change.Outcome += "; see its cancellation"
		}
		changes = append(changes, change)
	}
	return changes
}

func valuesOf(action ops.Action) (before, after string) {
	switch a := action.(type) {
	case ops.Move:
		return ops.JoinBrokers(a.From), ops.JoinBrokers(a.To)
	case ops.MoveLog:
		return a.From, a.To
	case ops.Elect:
		return a.From.String(), a.To.String()
	case ops.SetConfig:
		return ops.ShowValue(a.From), ops.ShowValue(a.To)
	case ops.CommitOffset:
		return ops.ShowPosition(a.From), ops.ShowPosition(a.To)
	case ops.Finalize:
		return strconv.Itoa(int(a.From)), strconv.Itoa(int(a.To))
	}
	return "", action.String()
}
