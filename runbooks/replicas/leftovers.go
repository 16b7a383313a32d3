package replicas

import (
	"slices"
	"strconv"
	"strings"

	"kops/ops"
)

// checkLeftovers keeps the throttles of a reassignment that was never cleaned up from becoming
// what this run restores. A list of throttled replicas means something only while they move.
func checkLeftovers(s *ops.Snapshot, moves []ops.Move) []ops.Finding {
	brokers := brokersOf(moves)
	if len(brokers) == 0 || len(ops.MovesInProgress(s)) > 0 {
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
			finding = finding.At(ops.Refuse).WithRemedy("A reassignment was not cleaned up. Resume or abort its run (kops runs list), " +
				"or run kops reassign throttle --clear. If they are deliberate, waive this.")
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
