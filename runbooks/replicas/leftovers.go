package replicas

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kops/ops"
	"kops/runbooks/engine"
)

// checkLeftovers keeps the throttles of a reassignment that was never cleaned up from becoming
// what this run restores. A list of throttled replicas means something only while they move.
func checkLeftovers(s *ops.Snapshot, moves []ops.Move) []ops.Finding {
	brokers := brokersOf(moves)
	if len(brokers) == 0 || len(throttledBrokers(s)) > 0 {
		return nil
	}
	planned, repairs := map[string]bool{}, ops.OnlyRepairs(s, moves)
	for _, move := range moves {
		planned[move.Topic] = true
	}
	var findings []ops.Finding
	for _, topic := range s.Topics {
		leaders, followers := listedBrokers(topic, ops.LeaderReplicasKey), listedBrokers(topic, ops.FollowerReplicasKey)
		sharesBrokers := slices.ContainsFunc(slices.Concat(leaders, followers), func(id ops.BrokerID) bool {
			_, involved := brokers[id]
			return involved
		})
		if listsOf(topic) == [2]string{} || (!planned[topic.Name] && !sharesBrokers) {
			continue
		}
		finding := ops.CodeLeftoverThrottle.On(topic.Name, "topic %s lists throttled replicas, which the run would keep, with the brokers' rates", topic.Name)
		// Every tool lists the new replicas as followers. Other lists, such as *, were written by hand.
		if len(followers) > 0 && !repairs {
			listed := slices.Compact(slices.Sorted(slices.Values(slices.Concat(leaders, followers))))
			finding = finding.At(ops.Refuse).WithRemedy(fmt.Sprintf("A reassignment was not cleaned up. Resume or abort its run (kops runs list), "+
				"or run kops reassign throttle --clear --topics %s --brokers %s. If they are deliberate, waive this.", topic.Name, ops.JoinBrokers(listed)))
		}
		findings = append(findings, finding)
	}
	return findings
}

// listedBrokers returns the brokers that one of a topic's lists names.
func listedBrokers(topic *ops.Topic, key string) []ops.BrokerID {
	var brokers []ops.BrokerID
	for entry := range ops.ParseReplicaList(topic.Configs.Value(key)) {
		_, broker, _ := strings.Cut(entry, ":")
		if id, err := strconv.ParseInt(broker, 10, 32); err == nil {
			brokers = append(brokers, ops.BrokerID(id))
		}
	}
	return brokers
}

// RatesToReplace returns the changes by which a dry run replaced a broker's rate in order to move replicas.
// The run would put those rates back at its end. A repair has none, as it must go ahead whatever it restores.
func RatesToReplace(s *ops.Snapshot, taken []ops.Action) []ops.SetConfig {
	var changes []ops.SetConfig
	var moves []ops.Move
	copies := false
	for _, action := range taken {
		switch action := action.(type) {
		case ops.SetConfig:
			if action.From != nil && action.Resource.Type == ops.BrokerResource && ops.IsThrottleKey(action.Key) {
				changes = append(changes, action)
			}
		case ops.Move:
			moves, copies = append(moves, action), true
		case ops.MoveLog:
			copies = true
		}
	}
	if !copies || (len(moves) > 0 && ops.OnlyRepairs(s, moves)) {
		return nil
	}
	return changes
}

// RatesLeftBy finds the rates among these that another run set, and has not restored. A move between
// directories sets no list of replicas, so only that run's journal can tell its rate from a deliberate one.
func RatesLeftBy(other *engine.Run, changes []ops.SetConfig) []ops.Finding {
	var findings []ops.Finding
	h := other.History()
	for _, before := range brokerBaselines(h) {
		isLeft := func(change ops.SetConfig) bool {
			value, left := h.Unreverted(before.Resource, change.Key, before.Configs.Value(change.Key))
			return change.Resource == before.Resource && left && ops.SameValue(value, change.From)
		}
		if before.Restored || !slices.ContainsFunc(changes, isLeft) {
			continue
		}
		id := before.Resource.Broker()
		finding := ops.CodeLeftoverThrottle.OnBroker(id, "still has the throttle of run %s, which this run would keep", other.Header.ID)
		findings = append(findings, finding.At(ops.Refuse).WithRemedy(fmt.Sprintf(
			"Resume or abort that run. If it is closed, run kops reassign throttle --clear --brokers %d.", id)))
	}
	return findings
}
