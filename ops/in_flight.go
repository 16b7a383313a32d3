package ops

import (
	"fmt"
	"slices"
)

// A partition is in flight while it is being reassigned, and while a broker copies it to another
// of its log directories. The controller lists only the first kind. The second shows as a future
// replica, so it takes PartDisks to see.

// HasFutureReplica reports whether a broker is copying the partition to another of its directories.
func (p *Partition) HasFutureReplica() bool {
	return slices.ContainsFunc(p.Logs, func(log Log) bool { return log.Future })
}

// IsInFlight reports whether the partition is moving between brokers, or between directories.
func (p *Partition) IsInFlight() bool { return p.IsMoving() || p.HasFutureReplica() }

// MoveInFlight returns the move that a partition is in the middle of.
func (t *Topic) MoveInFlight(p *Partition) Move {
	move := Move{TopicPartition: t.Key(p), TopicID: t.ID, From: p.Origin(), To: p.Target()}
	for i, id := range move.To {
		if future := p.FutureLog(id); future != nil {
			if move.LogDirs == nil {
				move.LogDirs = slices.Repeat([]string{AnyDir}, len(move.To))
			}
			move.LogDirs[i] = future.Dir
		}
	}
	return move
}

// MovesInProgress returns every move in flight, whoever began it.
func MovesInProgress(s *Snapshot) []Move {
	var moves []Move
	for topic, partition := range s.Partitions() {
		if partition.IsInFlight() {
			moves = append(moves, topic.MoveInFlight(partition))
		}
	}
	return moves
}

// UnseenCopies warns of the brokers that are down and hold a replica of these topics, or of any topic if none
// is named. A copy between their directories does not show, and goes on when they are back.
func UnseenCopies(s *Snapshot, topics []string) []Finding {
	holders := map[BrokerID]bool{}
	for _, name := range topics {
		topic := s.Topic(name)
		if topic == nil {
			continue
		}
		for _, partition := range topic.Partitions {
			for _, id := range partition.Replicas {
				holders[id] = true
			}
		}
	}
	var findings []Finding
	for _, broker := range s.Brokers {
		if broker.Down && (topics == nil || holders[broker.ID]) {
			finding := CodeUnchecked.On("disks/"+broker.ID.String(), "broker %d is down, so a copy between its directories would not show", broker.ID)
			findings = append(findings, finding.At(Warn).WithRemedy("Such a copy goes on when the broker is back. Run this again then."))
		}
	}
	return findings
}

// Owns reports whether a partition is on its way to where the job wants it, and nowhere else.
func (j Job) Owns(key TopicPartition, partition *Partition) bool {
	move, planned := j.Moves[key]
	if !planned || !partition.IsInFlight() || (partition.IsMoving() && !partition.IsMovingTo(move.To)) {
		return false
	}
	return !slices.ContainsFunc(partition.Logs, func(log Log) bool { return log.Future && log.Dir != move.DirOn(log.Broker) })
}

// ForeignMoves finds the moves in flight that are not the job's own.
func ForeignMoves(s *Snapshot, job Job) []Finding {
	s.Checked(checkForeignMoves)
	var findings []Finding
	for topic, partition := range s.Partitions() {
		if key := topic.Key(partition); partition.IsInFlight() && !job.Owns(key, partition) {
			findings = append(findings, CodeForeignMoves.OnPartition(key, "is already moving to %s", topic.MoveInFlight(partition).Destination()))
		}
	}
	return findings
}

// Destination says where a move goes: its brokers, and any directories that it names.
func (m Move) Destination() string {
	var dirs []string
	for _, id := range m.To {
		if dir := m.DirOn(id); dir != "" {
			dirs = append(dirs, fmt.Sprintf("%s on broker %d", dir, id))
		}
	}
	if dirs == nil {
		return JoinBrokers(m.To)
	}
	return JoinBrokers(m.To) + " (" + Some(dirs) + ")"
}

// UnseenDirs returns the brokers on which the move names a directory, and which do not show where their replica is.
func (m Move) UnseenDirs(s *Snapshot, partition *Partition) []BrokerID {
	var unseen []BrokerID
	for _, id := range m.To {
		if m.DirOn(id) != "" && s.dirOf(partition, id) == "" {
			unseen = append(unseen, id)
		}
	}
	return unseen
}

// dirOf returns the directory of a live broker's replica, or "" if that is not known.
func (s *Snapshot) dirOf(partition *Partition, id BrokerID) string {
	if !s.IsUp(id) {
		return ""
	}
	if dirs := s.Broker(id).LogDirs; len(dirs) == 1 {
		return dirs[0].Path
	}
	return partition.DirOn(id)
}

// IsComplete reports whether the partition is seen to be on the right brokers, and in the right directories.
func (m Move) IsComplete(s *Snapshot) bool {
	if !m.Holds(s) {
		return false
	}
	partition := m.Lookup(s)
	return !slices.ContainsFunc(m.To, func(id BrokerID) bool {
		return m.DirOn(id) != "" && (s.dirOf(partition, id) != m.DirOn(id) || partition.FutureLog(id) != nil)
	})
}

// Shortfall says how a partition that exists falls short of the move's end, in words that follow its name.
func (m Move) Shortfall(s *Snapshot) string {
	topic, partition := s.Partition(m.TopicPartition)
	unseen, wrong := m.UnseenDirs(s, partition), m.LogMoves(partition)
	switch {
	case partition.IsInFlight():
		return "is moving to " + topic.MoveInFlight(partition).Destination()
	case !m.Holds(s):
		return fmt.Sprintf("is on %s, not %s", JoinBrokers(partition.Replicas), JoinBrokers(m.To))
	case len(unseen) > 0 && !s.IsUp(unseen[0]):
		return fmt.Sprintf("may not be in %s on broker %d, which is down", m.DirOn(unseen[0]), unseen[0])
	case len(wrong) > 0:
		return fmt.Sprintf("is in %s on broker %d, not %s", wrong[0].From, wrong[0].Broker, wrong[0].To)
	}
	return "is not shown in the directories of " + m.Destination()
}
