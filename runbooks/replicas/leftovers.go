package replicas

import (
	"fmt"
	"maps"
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

// BrokersWithRates returns the brokers that a dry run copied on, and that have a rate already. The run would put
// that rate back at its end. A repair has none, as it must go ahead whatever it restores.
func BrokersWithRates(s *ops.Snapshot, taken []ops.Action) []*ops.Broker {
	var moves []ops.Move
	involved := map[ops.BrokerID]bool{}
	for _, action := range taken {
		switch action := action.(type) {
		case ops.Move:
			moves = append(moves, action)
		case ops.MoveLog:
			involved[action.Broker] = true
		}
	}
	if !ops.OnlyRepairs(s, moves) {
		maps.Copy(involved, brokersOf(moves))
	}
	var brokers []*ops.Broker
	for i := range s.Brokers {
		if _, copies := involved[s.Brokers[i].ID]; copies && len(onlyThrottles(s.Brokers[i].Configs)) > 0 {
			brokers = append(brokers, &s.Brokers[i])
		}
	}
	return brokers
}

// RatesLeftBy finds the brokers among these whose rate another run set, and has not restored. A move between
// directories sets no list of replicas, so only that run's journal can tell its rate from a deliberate one.
func RatesLeftBy(other *engine.Run, brokers []*ops.Broker) []ops.Finding {
	var findings []ops.Finding
	h := other.History()
	for _, broker := range brokers {
		resource := ops.OfBroker(broker.ID)
		before, noted := baselineNote.For(resource.String()).Latest(h)
		isLeft := func(key string) bool {
			value, left := h.Unreverted(resource, key, before.Configs.Value(key))
			return left && ops.SameValue(value, broker.Configs.Value(key))
		}
		if !noted || before.Restored || !slices.ContainsFunc(ops.RateKeys, isLeft) {
			continue
		}
		finding := ops.CodeLeftoverThrottle.OnBroker(broker.ID, "still has the throttle of run %s, which this run would keep", other.Header.ID)
		findings = append(findings, finding.At(ops.Refuse).WithRemedy(fmt.Sprintf(
			"Resume or abort that run. If it is closed, run kops reassign throttle --clear --brokers %d.", broker.ID)))
	}
	return findings
}
