package ops

// sickness returns the worst that is wrong with a partition that is sick or below min ISR.
func (s *Snapshot) sickness(topic *Topic, partition *Partition) Finding {
	key, missing := topic.Key(partition), partition.OutOfSync()
	inSync, needed := len(partition.ISR), s.NeededISR(topic, partition)
	switch {
	case partition.IsOffline():
		return offline(key, partition)
	case inSync < needed && len(missing) > 0:
		return CodeUnderMinISR.OnPartition(key, "has %d in sync and needs %d; missing: %s", inSync, needed, JoinBrokers(missing))
	case inSync < needed && partition.IsMoving():
		return CodeUnderMinISR.OnPartition(key, "has %d in sync and needs %d, since replicas that are being added count", inSync, needed).
			WithRemedy("Lower min.insync.replicas on the topic until the move ends, or stop it with kops reassign cancel.")
	case inSync < needed:
		return CodeUnderMinISR.OnPartition(key, "has %s, and needs %d in sync", Count(inSync, "replica"), needed).
			WithRemedy("Lower min.insync.replicas on the topic, or add replicas with kops reassign generate --replication-factor.")
	}
	assigned := len(partition.Origin())
	return CodeUnderReplicated.OnPartition(key, "has %d of %d replicas in sync; missing: %s", assigned-len(missing), assigned, JoinBrokers(missing))
}

func offline(key TopicPartition, partition *Partition) Finding {
	finding := CodeOffline.OnPartition(key, "has no leader; its replicas are on %s", JoinBrokers(partition.Replicas))
	switch safe := partition.LastInSync(); {
	case len(partition.ISR) > 0 || partition.Recovery == nil:
	case len(partition.ELR()) > 0:
		finding.Detail += "; eligible leader replicas: " + JoinBrokers(safe)
	case len(safe) > 0:
		finding.Detail += "; last known leader: " + JoinBrokers(safe)
	default:
		finding.Detail += "; Kafka knows of none that may safely lead"
		finding.Remedy = "Start all its brokers, then run kops elect-leaders --unclean, which takes the longest log."
	}
	return finding
}
