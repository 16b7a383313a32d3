package ops_test

import "kops/ops"

func init() {
	contract = append(contract, clause{"Kafka itself objects neither to compaction without keys nor to unclean election", func(s subject) {
		s.create(s.T, "keyless", 1, on(2))
		compact := ops.SetConfig{Resource: ops.OfTopic("keyless"), Key: ops.PolicyKey, To: new("compact")}
		if !s.ensure(compact).Topic("keyless").IsCompacted() {
			s.Error("the topic is not compacted")
		}
		if s.ensure(compact.Inverse()).Topic("keyless").IsCompacted() {
			s.Error("the topic is still compacted")
		}
		s.ensure(ops.CreateTopic{Topic: "born-unclean", Partitions: 1, Factor: 2, Configs: ops.Configs{ops.UncleanElectionKey: "true"}})
	}})
}
