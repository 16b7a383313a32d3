package ops

import "slices"

// Findings about moves.
var (
	CodeInvalidPlan = Define("invalid-plan", Rule{
		Title: "The plan is not valid for this cluster", Level: Refuse, Unwaivable: true,
		Remedy: "Correct the plan, or generate it again.",
	})
	CodeWrongCluster = Define("wrong-cluster", Rule{
		Title: "This is not the intended cluster", Level: Refuse, Unwaivable: true,
		Remedy: "Check the address, or make a plan for this cluster.",
	})
	CodePartitionChanged = Define("partition-changed", Rule{
		Title: "Partitions have changed since planning", Level: Refuse, Unwaivable: true,
		Remedy: "Plan again from today's placement.",
	})
	CodeTargetDown = Define("target-down", Rule{
		Title: "Replicas would go to a broker that is down", Level: Wait,
		Remedy: "Start the broker, or plan again without it.",
	})
	CodeTargetCordoned = Define("target-cordoned", Rule{
		Title: "The plan names a cordoned broker", Level: Refuse, Unwaivable: true,
		Remedy: "Kafka rejects any replica list that names one. Remove its " + CordonKey + ", or plan again without it.",
	})
	CodeFactorChange = Define("factor-change", Rule{
		Title: "The replication factor would change", Level: Refuse,
		Remedy: "Correct the replica list, or pass --allow-replication-factor-change if this is meant.",
	})
	CodeBelowMinISR = Define("below-min-isr", Rule{
		Title: "Too few in-sync replicas would remain", Level: Refuse,
		Remedy: "Keep more replicas, or lower min.insync.replicas first.",
	})
	CodeForeignMoves = Define("foreign-moves", Rule{
		Title: "Other moves are in progress", Level: Wait,
		Remedy: "Wait for them (kops reassign list), resume the run that began them (kops runs list), or cancel them (kops reassign cancel).",
	})
	CodeCancelUnsafe = Define("cancel-unsafe", Rule{
		Title: "Cancelling would drop replicas that are needed", Level: Wait,
		Remedy: "Bring the original replicas back in sync, or let these moves finish and cancel the rest with --topics.",
	})
)

func guardMoves(s *Snapshot, moves []Move, job Job) []Finding {
	var findings []Finding
	var copying []Move
	seen := make(map[TopicPartition]bool, len(moves))
	unknownTopics := map[string]bool{}
	for _, move := range moves {
		topic, partition := s.Partition(move.TopicPartition)
		switch {
		case topic == nil && !unknownTopics[move.Topic]:
			// Suggestions cost a pass over all topics, so only the first few get one.
			findings = append(findings, unknownTopic(s, move.Topic, len(unknownTopics) < 10))
			unknownTopics[move.Topic] = true
		case topic == nil:
		case partition == nil:
			findings = append(findings, CodeInvalidPlan.OnPartition(move.TopicPartition, "does not exist: the topic has %d partitions", len(topic.Partitions)))
		case seen[move.TopicPartition]:
			findings = append(findings, CodeInvalidPlan.OnPartition(move.TopicPartition, "is listed twice"))
		default:
			seen[move.TopicPartition] = true
			if invalid := move.validate(s, partition); len(invalid) > 0 {
				findings = append(findings, invalid...)
			} else if !move.IsReorder() {
				findings = append(findings, move.judgeResult(s, topic, partition)...)
				copying = append(copying, move)
			}
		}
	}
	// A reorder copies nothing and drops nothing, so it cannot make a sick cluster worse.
	if len(copying) == 0 {
		return findings
	}
	s.Checked(checkPartitions)
	s.Checked(checkReceivers)
	s.Checked(checkReplication)
	health := append(Unrepaired(s, job), hiddenTopics(s)...)
	if OnlyRepairs(s, copying) {
		health = AllAt(Warn, health)
	}
	return slices.Concat(findings, health, ForeignMoves(s, job), diskPeaks(s, copying, nil))
}

func unknownTopic(s *Snapshot, name string, suggest bool) Finding {
	finding := CodeInvalidPlan.On(name, "topic %q does not exist, or this principal cannot see it", name)
	if suggest {
		finding.Detail += DidYouMean(name, s.TopicNames())
	}
	return finding
}

// validate finds what makes the move meaningless here and now.
func (m Move) validate(s *Snapshot, partition *Partition) []Finding {
	key := m.TopicPartition
	switch {
	case m.Lookup(s) == nil:
		return []Finding{CodePartitionChanged.OnPartition(key, "belongs to a topic that was deleted and created again")}
	case partition.IsMoving():
		return []Finding{CodeForeignMoves.OnPartition(key, "is already moving to %s", JoinBrokers(partition.Target()))}
	case !slices.Equal(partition.Replicas, m.From):
		return []Finding{CodePartitionChanged.OnPartition(key, "is on %s, but the plan expects %s", JoinBrokers(partition.Replicas), JoinBrokers(m.From))}
	case len(m.To) == 0:
		return []Finding{CodeInvalidPlan.OnPartition(key, "is given no replicas")}
	}
	var findings []Finding
	for i, id := range m.To {
		broker := s.Broker(id)
		switch {
		case slices.Index(m.To, id) < i:
			findings = append(findings, CodeInvalidPlan.OnPartition(key, "lists broker %d twice", id))
		case broker == nil || broker.Unregistered:
			findings = append(findings, CodeInvalidPlan.OnPartition(key, "lists broker %d, which is not in the cluster", id))
		case broker.Cordoned:
			findings = append(findings, CodeTargetCordoned.OnPartition(key, "lists broker %d, which is cordoned", id))
		case broker.Down && !slices.Contains(m.From, id):
			findings = append(findings, CodeTargetDown.OnPartition(key, "would be copied to broker %d, which is down", id))
		case m.DirOn(id) != "" && !broker.Down:
			findings = append(findings, checkDir(broker, key, m.DirOn(id))...)
		}
	}
	return findings
}

// judgeResult compares the partition after the move with the partition now.
func (m Move) judgeResult(s *Snapshot, topic *Topic, partition *Partition) []Finding {
	var findings []Finding
	key := m.TopicPartition
	if len(m.To) != len(m.From) && !m.ChangesFactor {
		findings = append(findings, CodeFactorChange.OnPartition(key, "would go from %d replicas to %d", len(m.From), len(m.To)))
	}
	// Kafka ends a move without a look at min.insync.replicas.
	inSyncAfter := len(m.To) - len(Without(partition.OutOfSync(), Without(m.From, m.To)))
	if inSyncAfter < topic.MinISR() && inSyncAfter < len(partition.ISR) {
		findings = append(findings, CodeBelowMinISR.OnPartition(key, "would have %d in sync, and needs %d", inSyncAfter, topic.MinISR()))
	}
	findings = append(findings, m.judgeCopying(s, topic, partition)...)
	findings = append(findings, m.judgeRacks(s)...)
	if partition.IsOffline() {
		findings = append(findings, CodeOffline.OnPartition(key, "has no leader to copy from"))
	}
	return findings
}

// repairs reports whether the move replaces or drops a missing replica, or adds one beside it.
func (m Move) repairs(partition *Partition) bool {
	missing := partition.OutOfSync()
	return len(missing) > 0 && (len(Without(missing, m.To)) > 0 || len(m.To) > len(m.From))
}

// OnlyRepairs reports whether every move that copies or drops a replica mends an under-replicated partition.
func OnlyRepairs(s *Snapshot, moves []Move) bool {
	return !slices.ContainsFunc(moves, func(move Move) bool {
		partition := move.Lookup(s)
		return partition != nil && !move.IsReorder() && !move.Holds(s) && !move.repairs(partition)
	})
}

// Unrepaired finds the offline and under-replicated partitions that the job will not repair.
func Unrepaired(s *Snapshot, job Job) []Finding {
	var findings []Finding
	for topic, partition := range s.Partitions() {
		if !partition.IsSick() {
			continue
		}
		if move, planned := job.Moves[topic.Key(partition)]; !planned || !move.repairs(partition) {
			findings = append(findings, s.sickness(topic, partition))
		}
	}
	return findings
}

func guardCancels(s *Snapshot, cancels []CancelMove, _ Job) []Finding {
	var findings []Finding
	for _, cancel := range cancels {
		if cancel.Holds(s) {
			continue
		}
		topic, partition := s.Partition(cancel.TopicPartition)
		left := len(Without(partition.ISR, partition.Adding))
		if needed := s.neededISRWith(topic, partition, len(partition.Origin())); left < needed && left < len(partition.ISR) {
			findings = append(findings, CodeCancelUnsafe.OnPartition(cancel.TopicPartition,
				"would go back to %s with %d in sync, and needs %d", JoinBrokers(partition.Origin()), left, needed))
		}
	}
	return findings
}

func guardLogMoves(s *Snapshot, moves []MoveLog, job Job) []Finding {
	findings := ForeignMoves(s, job)
	for _, move := range moves {
		if !s.IsUp(move.Broker) {
			findings = append(findings, CodeTargetDown.OnPartition(move.TopicPartition, "would change directory on broker %d, which is down", move.Broker))
			continue
		}
		findings = append(findings, checkDir(s.Broker(move.Broker), move.TopicPartition, move.To)...)
	}
	return append(findings, diskPeaks(s, nil, moves)...)
}
