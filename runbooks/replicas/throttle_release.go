package replicas

import (
	"fmt"
	"slices"

	"kops/ops"
	"kops/runbooks/engine"
)

// releaseStep returns the step that puts back every throttle that the run has changed.
func (t *Throttler) releaseStep(id string) engine.Step {
	return engine.Step{
		ID: id, Title: "Restore throttles",
		Scope: func(h *engine.History) ops.Scope {
			return ops.Scope{Parts: MoveParts, Topics: t.topicNames(h)}
		},
		Next: func(s *ops.Snapshot, h *engine.History) engine.Decision {
			d := engine.Decision{Progress: engine.Progress{Doing: "restoring throttles"}}
			d.Done = t.Release(&d, s, h)
			d.HalfDone = !d.Done
			return d
		},
	}
}

// Release restores the baselines, and reports whether the cluster shows them.
// The lists go last: from another machine, they are the sign that a plan is not cleaned up.
func (t *Throttler) Release(d *engine.Decision, s *ops.Snapshot, h *engine.History) bool {
	t.load(h)
	done, inUse := true, throttledBrokers(s)
	for i := range s.Brokers {
		done = t.releaseBroker(d, s, h, &s.Brokers[i], inUse) && done
	}
	if !done {
		return false
	}
	for _, name := range t.topicNames(h) {
		switch topic := s.Topic(name); {
		case topic == nil:
		case topic.Configs == nil:
			d.Findings, done = append(d.Findings, ops.Unchecked(s, ops.PartTopicConfigs)...), false
		default:
			done = t.writeLists(d, h, topic, nil) && done
		}
	}
	return done
}

// releaseAll is release for the run's last look, where a rate that is left keeps the run from being done.
func (t *Throttler) releaseAll(d *engine.Decision, s *ops.Snapshot, h *engine.History, retired []ops.BrokerID) bool {
	if !t.Release(d, s, h) {
		d.HalfDone, d.Progress.Doing = true, "restoring throttles"
		return false
	}
	// All that release has found is throttles that it had to leave.
	d.Findings = nil
	for _, before := range brokerBaselines(h) {
		id := before.Resource.Broker()
		rate, original, changed := before.leftAt(h)
		if !changed || t.before[before.Resource] == nil || slices.Contains(retired, id) {
			continue
		}
		reason := "is copying for other throttled moves"
		if !s.IsUp(id) {
			reason = "is down"
		}
		finding := CodeThrottleLeft.OnBroker(id, "%s, so it keeps the run's %s; before the run it was %s", reason, rate, original)
		d.Findings = append(d.Findings, finding)
		if !s.IsUp(id) && !h.Waived(finding) {
			d.Pause = "all else is done, but the throttle cannot be restored on a broker that is down"
		}
	}
	return !h.Blocks(d.Findings)
}

func (t *Throttler) releaseBroker(d *engine.Decision, s *ops.Snapshot, h *engine.History, broker *ops.Broker, inUse map[ops.BrokerID]bool) (done bool) {
	before := t.before[ops.OfBroker(broker.ID)]
	if before == nil {
		return true
	}
	left := func(reason string) bool {
		if rate, original, changed := before.leftAt(h); changed {
			finding := CodeThrottleLeft.OnBroker(broker.ID, "%s, so it keeps the run's %s; before the run it was %s", reason, rate, original)
			d.Findings = append(d.Findings, finding.At(ops.Warn)) // the run's other steps go on, and its last look tries again
		}
		return true
	}
	switch {
	case broker.Down:
		return left("is down")
	case inUse[broker.ID] && !before.InUse:
		return left("is copying for other throttled moves")
	case broker.Configs == nil:
		d.Findings = append(d.Findings, ops.Unchecked(s, ops.PartBrokerConfigs)...)
		return false
	}
	before.forgetCleared(d, broker)
	done = true
	for _, key := range ops.RateKeys {
		change := ops.SetConfig{Resource: before.Resource, Key: key, From: broker.Configs.Value(key), To: before.Configs.Value(key)}
		if !isInForce(h, change) {
			d.Finish, done = append(d.Finish, change), false
		}
	}
	if done {
		before.Restored = true
		d.Notes = append(d.Notes, before.note())
		delete(t.rates, broker.ID)
		delete(t.before, before.Resource)
	}
	return done
}

// throttledBrokers returns the brokers whose rate some move in progress depends on.
func throttledBrokers(s *ops.Snapshot) map[ops.BrokerID]bool {
	view, brokers := ops.NewThrottleView(s), map[ops.BrokerID]bool{}
	for _, move := range ops.MovesInProgress(s) {
		if view.Of(move) == ops.Unlimited {
			continue
		}
		for _, id := range slices.Concat(move.From, move.To) {
			if len(move.Added()) > 0 || move.DirOn(id) != "" {
				brokers[id] = true
			}
		}
	}
	return brokers
}

// leftAt returns a rate of the run's that a broker may still have, the one that it replaced, and whether there is one.
func (b *baseline) leftAt(h *engine.History) (rate, original ops.Rate, found bool) {
	for _, key := range ops.RateKeys {
		if value, left := h.Unreverted(b.Resource, key, b.Configs.Value(key)); left {
			return ops.RateOf(value), ops.RateOf(b.Configs.Value(key)), true
		}
	}
	return 0, 0, false
}

// throttlesLeft says, from the journal alone, which brokers still have the run's throttle.
func throttlesLeft(h *engine.History) []string {
	byRate := map[ops.Rate][]ops.BrokerID{}
	var rates []ops.Rate
	for _, before := range brokerBaselines(h) {
		if rate, _, changed := before.leftAt(h); changed && !before.Restored {
			if byRate[rate] == nil {
				rates = append(rates, rate)
			}
			byRate[rate] = append(byRate[rate], before.Resource.Broker())
		}
	}
	var left []string
	for _, rate := range rates {
		left = append(left, fmt.Sprintf("a throttle of %s on broker %s", rate, ops.JoinBrokers(byRate[rate])))
	}
	return left
}
