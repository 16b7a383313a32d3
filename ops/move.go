package ops

import (
	"fmt"
	"slices"
)

// AnyDir leaves the choice of a log directory to the broker.
const AnyDir = "any"

// The kinds of action that move replicas.
var (
	KindMove       = defineKind("move", guardMoves)
	KindCancelMove = defineKind("cancel-move", guardCancels)
	KindMoveLog    = defineKind("move-log", guardLogMoves)
)

// Move reassigns one partition.
type Move struct {
	TopicPartition
	// TopicID, when known, ties the move to one incarnation of the topic.
	TopicID string     `json:"topic_id,omitempty"`
	From    []BrokerID `json:"from"`
	To      []BrokerID `json:"to"`
	// LogDirs, when given, holds a directory or AnyDir for each of To.
	LogDirs []string `json:"log_dirs,omitempty"`
	// ChangesFactor says that a change of replication factor was asked for.
	ChangesFactor bool `json:"changes_factor,omitzero"`
}

// Added returns the brokers that must copy the partition.
func (m Move) Added() []BrokerID { return Without(m.To, m.From) }

// IsReorder reports whether the move changes only the order of preference.
func (m Move) IsReorder() bool { return SameBrokers(m.From, m.To) }

// DirOn returns the directory asked for on a broker, or "" if any will do.
func (m Move) DirOn(id BrokerID) string {
	if i := slices.Index(m.To, id); i >= 0 && i < len(m.LogDirs) && m.LogDirs[i] != AnyDir {
		return m.LogDirs[i]
	}
	return ""
}

// Lookup returns the move's partition, or nil if its topic is gone or was created again.
func (m Move) Lookup(s *Snapshot) *Partition {
	topic, partition := s.Partition(m.TopicPartition)
	if topic == nil || (m.TopicID != "" && topic.ID != "" && m.TopicID != topic.ID) {
		return nil
	}
	return partition
}

// LogMoves returns the changes of directory that replicas already on their broker still need.
func (m Move) LogMoves(partition *Partition) []MoveLog {
	var moves []MoveLog
	for _, id := range m.To {
		if dir, now := m.DirOn(id), partition.DirOn(id); dir != "" && now != "" && now != dir {
			moves = append(moves, MoveLog{TopicPartition: m.TopicPartition, Broker: id, From: now, To: dir})
		}
	}
	return moves
}

// Kind implements Action.
func (Move) Kind() Kind { return KindMove }

// Subject implements Action.
func (m Move) Subject() string { return "replicas of " + m.TopicPartition.String() }

func (m Move) String() string {
	return fmt.Sprintf("move %s from %s to %s", m.TopicPartition, JoinBrokers(m.From), m.Destination())
}

// Holds implements Action. Directories are the business of MoveLog.
func (m Move) Holds(s *Snapshot) bool {
	partition := m.Lookup(s)
	return partition != nil && !partition.IsMoving() && slices.Equal(partition.Replicas, m.To)
}

// Inverse implements Action.
func (m Move) Inverse() Action {
	m.From, m.To, m.LogDirs = m.To, m.From, nil
	return m
}

func (m Move) needs() need {
	if m.IsReorder() && m.LogDirs == nil {
		return need{parts: PartMoves, topic: m.Topic}
	}
	return need{parts: PartMoves | PartDisks | PartTopicConfigs, topic: m.Topic}
}

// CancelMove stops a reassignment, which drops the replicas that it was adding.
type CancelMove struct {
	TopicPartition
	// Target is where the partition was going, so that a later move is never cancelled by mistake.
	Target []BrokerID `json:"target"`
}

// Kind implements Action.
func (CancelMove) Kind() Kind { return KindCancelMove }

// Subject implements Action.
func (c CancelMove) Subject() string { return "move of " + c.TopicPartition.String() }

func (c CancelMove) String() string {
	return fmt.Sprintf("cancel the move of %s to %s", c.TopicPartition, JoinBrokers(c.Target))
}

// Holds implements Action.
func (c CancelMove) Holds(s *Snapshot) bool {
	_, partition := s.Partition(c.TopicPartition)
	return partition == nil || !partition.IsMovingTo(c.Target)
}

// Inverse implements Action. What had been copied is gone.
func (CancelMove) Inverse() Action { return nil }

func (c CancelMove) needs() need { return need{parts: PartMoves | PartTopicConfigs, topic: c.Topic} }

// MoveLog moves a replica between two directories of its broker.
type MoveLog struct {
	TopicPartition
	Broker BrokerID `json:"broker"`
	From   string   `json:"from"`
	To     string   `json:"to"`
}

// Kind implements Action.
func (MoveLog) Kind() Kind { return KindMoveLog }

// Subject implements Action.
func (m MoveLog) Subject() string {
	return fmt.Sprintf("directory of %s on broker %d", m.TopicPartition, m.Broker)
}

func (m MoveLog) String() string {
	return fmt.Sprintf("move %s on broker %d from %s to %s", m.TopicPartition, m.Broker, m.From, m.To)
}

// Holds implements Action.
func (m MoveLog) Holds(s *Snapshot) bool {
	_, partition := s.Partition(m.TopicPartition)
	return partition != nil && s.dirOf(partition, m.Broker) == m.To && partition.FutureLog(m.Broker) == nil
}

// Inverse implements Action.
func (m MoveLog) Inverse() Action {
	m.From, m.To = m.To, m.From
	return m
}

func (m MoveLog) needs() need { return need{parts: PartMoves | PartDisks, topic: m.Topic} }

// Reordered returns the cluster as it will be once these reorders are made and
// their preferred leaders elected. The snapshot is left untouched.
func (s *Snapshot) Reordered(reorders []Move) *Snapshot {
	after := *s
	after.Topics = slices.Clone(s.Topics)
	for i, topic := range s.Topics {
		after.Topics[i] = new(*topic)
	}
	copied := map[string]bool{}
	for _, reorder := range reorders {
		if partition := reorder.Lookup(s); partition == nil || !slices.Equal(partition.Replicas, reorder.From) {
			continue
		}
		topic := after.Topic(reorder.Topic)
		if !copied[topic.Name] {
			topic.Partitions, copied[topic.Name] = slices.Clone(topic.Partitions), true
		}
		partition := topic.Partition(reorder.Partition)
		partition.Replicas = reorder.To
		if !partition.IsOffline() {
			partition.Leader = reorder.To[0]
		}
	}
	return &after
}
