package runbooks

import (
	"fmt"
	"slices"

	"kops/ops"
)

// releaseStep returns the step that puts back every throttle that the run has changed.
func (t *throttler) releaseStep(id string) Step {
	return Step{
		ID: id, Title: "Restore throttles",
		Scope: func(h *History) ops.Scope {
			return ops.Scope{Parts: ops.PartMoves | ops.PartTopicConfigs | ops.PartBrokerConfigs, Topics: t.topicNames(h)}
		},
		Next: func(s *ops.Snapshot, h *History) Decision {
			d := Decision{Progress: Progress{Doing: "restoring throttles"}}
			d.Done = t.release(&d, s, h)
			d.Unsettled = !d.Done
			return d
		},
	}
}

// release restores the baselines, and reports whether the cluster shows them.
// The lists go last: from another machine, they are the sign that a plan is not cleaned up.
func (t *throttler) release(d *Decision, s *ops.Snapshot, h *History) bool {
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

func (t *throttler) releaseBroker(d *Decision, s *ops.Snapshot, h *History, broker *ops.Broker, inUse map[ops.BrokerID]bool) (done bool) {
	before := t.before[ops.OfBroker(broker.ID)]
	if before == nil {
		return true
	}
	left := func(reason string) bool {
		if rate, original, changed := before.leftAt(h); changed {
			d.Findings = append(d.Findings, CodeThrottleLeft.OnBroker(broker.ID, "%s, so it keeps the run's %s; before the run it was %s", reason, rate, original))
		}
		return true
	}
	switch {
	case broker.Down:
		return left("is down")
	case inUse[broker.ID]:
		return left("is copying for other throttled moves")
	case broker.Configs == nil:
		d.Findings = append(d.Findings, ops.Unchecked(s, ops.PartBrokerConfigs)...)
		return false
	}
	done = true
	for _, key := range ops.RateKeys {
		change := ops.SetConfig{Resource: before.Resource, Key: key, From: broker.Configs.Value(key), To: before.Configs.Value(key)}
		if !isSettled(h, change) {
			d.Settle, done = append(d.Settle, change), false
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
		if view.Of(move) != ops.Unlimited {
			for _, id := range slices.Concat(move.From, move.To) {
				brokers[id] = true
			}
		}
	}
	return brokers
}

// leftAt returns a rate of the run's that a broker may still have, the one that it replaced, and whether there is one.
func (b *baseline) leftAt(h *History) (rate, original ops.Rate, found bool) {
	for _, key := range ops.RateKeys {
		if value, left := h.unreverted(b.Resource, key, b.Configs.Value(key)); left {
			return ops.RateOf(value), ops.RateOf(b.Configs.Value(key)), true
		}
	}
	return 0, 0, false
}

// throttlesLeft says, from the journal alone, which brokers still have the run's throttle.
func throttlesLeft(h *History) []string {
	byRate := map[ops.Rate][]ops.BrokerID{}
	var rates []ops.Rate
	for _, before := range RecallAll[baseline](h, baselineNote+string(ops.BrokerResource)) {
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
