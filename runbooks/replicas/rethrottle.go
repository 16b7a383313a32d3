package replicas

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
)

// KindThrottle is the kind of Throttle.
const KindThrottle engine.Kind = "throttle"

// CodeThrottleInUse refuses to let running moves loose.
var CodeThrottleInUse = ops.Define("throttle-in-use", ops.Rule{
	Title: "Moves in progress depend on these throttles", Level: ops.Wait,
	Remedy: "Wait for them to end. To speed them up, use kops reassign throttle --rate.",
})

// ThrottleScope is what planning a Throttle reads.
var ThrottleScope = ops.Scope{Parts: MoveParts | ops.PartLock}

// Throttle changes the rate of the moves in progress, or with no Rate clears throttles.
type Throttle struct {
	Rate    ops.Rate        `json:"rate,omitzero"`
	Changes []ops.SetConfig `json:"changes"`
}

// PlanRate plans a new rate for the moves in progress, whoever began them. A
// run that is driving them notices, and takes it to the rest of its brokers.
func PlanRate(s *ops.Snapshot, rate ops.Rate) (Throttle, error) {
	moves := ops.MovesInProgress(s)
	brokers := brokersOf(moves)
	if len(moves) == 0 && s.Lock != nil {
		// A run that is paused shows by its rates.
		for _, set := range ops.Throttles(s) {
			if set.Resource.Type == ops.BrokerResource {
				brokers[set.Resource.Broker()] = false
			}
		}
	}
	if len(brokers) == 0 {
		return Throttle{}, plans.Invalid("no partition is moving, so there is nothing to throttle")
	}
	plan := Throttle{Rate: rate}
	add := func(resource ops.Resource, key string, value ops.ConfigValue) {
		if configs, _ := s.ConfigsOf(resource); !ops.SameValue(configs.Value(key), value) {
			plan.Changes = append(plan.Changes, ops.SetConfig{Resource: resource, Key: key, From: configs.Value(key), To: value})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(brokers)) {
		if s.IsUp(id) {
			add(ops.OfBroker(id), ops.LeaderRateKey, rate.Value())
			add(ops.OfBroker(id), ops.FollowerRateKey, rate.Value())
		}
		if s.IsUp(id) && brokers[id] {
			add(ops.OfBroker(id), ops.LogDirRateKey, rate.Value())
		}
	}
	for _, name := range topicsOf(moves) {
		for _, key := range ops.ReplicaKeys {
			if list, grew := listCovering(s.Topic(name), key, moves); grew {
				add(ops.OfTopic(name), key, list.Value())
			}
		}
	}
	return plan, nil
}

// listCovering adds a topic's moves to one of its lists. The moves are sorted by topic.
func listCovering(topic *ops.Topic, key string, moves []ops.Move) (list ops.ReplicaList, grew bool) {
	list = ops.ParseReplicaList(topic.Configs.Value(key))
	first, _ := slices.BinarySearchFunc(moves, ops.TopicPartition{Topic: topic.Name}, ops.Move.Compare)
	for i := first; i < len(moves) && moves[i].Topic == topic.Name; i++ {
		for _, entry := range moves[i].ThrottleEntries(key) {
			if !list.Covers(entry) {
				list[entry], grew = true, true
			}
		}
	}
	return list, grew
}

// PlanClear plans to remove the throttles of the given brokers and topics, or with neither, all of them.
func PlanClear(s *ops.Snapshot, brokers []ops.BrokerID, topics []string) Throttle {
	chosen := map[ops.Resource]bool{}
	for _, id := range brokers {
		chosen[ops.OfBroker(id)] = true
	}
	for _, name := range topics {
		chosen[ops.OfTopic(name)] = true
	}
	return Throttle{Changes: slices.DeleteFunc(ops.Throttles(s), func(change ops.SetConfig) bool {
		return len(chosen) > 0 && !chosen[change.Resource]
	})}
}

// Kind implements Procedure.
func (Throttle) Kind() engine.Kind { return KindThrottle }

// Brief implements Procedure.
func (t Throttle) Brief() engine.Brief {
	brief := engine.Brief{Title: "Clear throttles", Scope: ThrottleScope, Rescue: true}
	if t.Rate != 0 {
		brief.Title = "Throttle the moves in progress to " + t.Rate.String()
	}
	return brief
}

// Preflight implements Procedure.
func (t Throttle) Preflight(s *ops.Snapshot) []ops.Finding {
	findings := ops.Guard(s, ops.Batch(t.Changes), ops.Job{})
	if t.Rate != 0 {
		unseen := ops.AllAt(ops.Warn, ops.Unchecked(s, ops.PartDisks))
		return slices.Concat(findings, unseen, Pace{Throttle: t.Rate}.checkUnits())
	}
	findings = append(findings, ops.Unchecked(s, ThrottleScope.Parts&^ops.PartLock)...)
	inUse := throttledBrokers(s)
	for i, change := range t.Changes {
		resource := change.Resource
		used := resource.Type == ops.BrokerResource && inUse[resource.Broker()]
		if topic := s.Topic(resource.Name); resource.Type == ops.TopicResource && topic != nil {
			used = slices.ContainsFunc(topic.Partitions, func(p ops.Partition) bool { return p.IsMoving() })
		}
		if used && (i == 0 || t.Changes[i-1].Resource != resource) {
			findings = append(findings, CodeThrottleInUse.On(resource.Name, "%s has throttled moves in progress", resource))
		}
	}
	for _, broker := range s.Brokers {
		if broker.Down && !broker.Unregistered {
			findings = append(findings, CodeThrottleLeft.OnBroker(broker.ID, "is down, so any throttle on it stays").At(ops.Warn))
		}
	}
	return findings
}

// Steps implements Procedure. Each change is done once it is accepted and the
// value has moved on: a run that is backing off or restoring may overwrite it at once.
func (t Throttle) Steps() []engine.Step {
	change := engine.OneBatch("throttle", t.Brief().Title, ops.Batch(t.Changes))
	change.Skip = func(s *ops.Snapshot, h *engine.History, action ops.Action) bool {
		last := h.Last(action)
		return last != nil && last.Outcome == ops.Applied && !action.Inverse().Holds(s)
	}
	return []engine.Step{change.Step()}
}

// Verify implements Procedure. A new rate promises nothing lasting, since the run that drives the moves restores its own.
func (t Throttle) Verify(s *ops.Snapshot, _ *engine.History) []ops.Finding {
	if t.Rate != 0 {
		return nil
	}
	return engine.NotShownBy(s, t.Changes...)
}

// Reach implements Procedure. Clearing could let a hidden move loose, and a new rate cannot.
func (t Throttle) Reach() ops.Reach {
	if t.Rate != 0 {
		return ops.VisibleTopics
	}
	return ops.EveryMove
}

// CheckPlan implements Procedure.
func (t Throttle) CheckPlan() error {
	return cmp.Or(
		engine.Require(t.Rate >= 0, "the rate is negative"),
		engine.CheckEach("changes", t.Changes, engine.OnlyKeys(ops.IsThrottleKey)),
	)
}

// CheckLive implements Procedure.
func (Throttle) CheckLive(context.Context, ops.Cluster, engine.Review) ([]ops.Finding, error) {
	return nil, nil
}

// Cleanup implements Procedure.
func (Throttle) Cleanup() engine.Cleanup { return engine.Cleanup{} }
