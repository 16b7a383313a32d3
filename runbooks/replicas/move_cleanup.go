package replicas

import (
	"slices"

	"kops/ops"
	"kops/runbooks/engine"
)

// MoveCleanup is the clean-up of a procedure that moves replicas. The retired brokers are stopped for good, so their throttles do not matter.
func MoveCleanup(retired []ops.BrokerID) engine.Cleanup {
	throttles := NewThrottler(Pace{})
	return engine.Cleanup{
		AbortSteps: abortMoves,
		Restore: func(d *engine.Decision, s *ops.Snapshot, h *engine.History) bool {
			return throttles.releaseAll(d, s, h, retired)
		},
		Leftovers: throttlesLeft,
	}
}

// abortMoves cancels the run's own moves, and restores its throttles.
func abortMoves(h *engine.History) []engine.Step {
	var steps []engine.Step
	if moves := slices.DeleteFunc(AttemptedMoves(h), ops.Move.IsReorder); len(moves) > 0 {
		steps = append(steps, cancelSteps(engine.AbortPrefix, moves)...)
	}
	if moves := attemptedLogMoves(h); len(moves) > 0 {
		steps = append(steps, cancelLogMovesStep(engine.AbortPrefix+"cancel-log-moves", moves))
	}
	if rateNote.Exists(h) {
		steps = append(steps, NewThrottler(Pace{}).releaseStep(engine.AbortPrefix+"restore-throttles"))
	}
	return steps
}

// LastRate returns the throttle that a run was last given, or DefaultThrottle if it had none.
func LastRate(h *engine.History) ops.Rate {
	if rate, noted := rateNote.Latest(h); noted {
		return rate
	}
	return DefaultThrottle
}

// IsOwnThrottle tells the throttles that a reassignment restores by itself.
func IsOwnThrottle(h *engine.History, change ops.SetConfig) bool {
	return ops.IsThrottleKey(change.Key) && baselineNote.For(change.Resource.String()).Exists(h)
}

// FirstOnSameTopic returns the earliest move of a partition, leaving aside any of an earlier topic of the same name.
func FirstOnSameTopic(attempt *engine.Attempt) ops.Move {
	move := attempt.Action.(ops.Move)
	for earlier := attempt.Previous; earlier != nil && ops.SameTopicID(earlier.Action.(ops.Move).TopicID, move.TopicID); earlier = earlier.Previous {
		move = earlier.Action.(ops.Move)
	}
	return move
}
