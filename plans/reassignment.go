package plans

import (
	"fmt"
	"slices"

	"kops/ops"
)

// Reassignment is a reassignment plan in Kafka's own JSON, with keys of kops's that Kafka ignores.
type Reassignment struct {
	// ClusterID is empty in a plan that Kafka's tool wrote.
	ClusterID string
	// Moves have no From when the file does not say where a partition starts.
	Moves []ops.Move
}

type reassignmentHead struct {
	Version   int    `json:"version"`
	ClusterID string `json:"cluster_id,omitempty"`
}

type reassignmentFile struct {
	reassignmentHead
	Partitions *[]reassignmentEntry `json:"partitions"`
}

// reassignmentEntry uses a pointer where a missing value or a null would otherwise read as 0.
type reassignmentEntry struct {
	Topic         string         `json:"topic"`
	Partition     *int32         `json:"partition"`
	Replicas      []ops.BrokerID `json:"replicas"`
	LogDirs       []string       `json:"log_dirs,omitempty"`
	From          []ops.BrokerID `json:"from_replicas,omitempty"`
	TopicID       string         `json:"topic_id,omitempty"`
	ChangesFactor bool           `json:"changes_factor,omitzero"`
}

// ReadReassignment reads a plan written by kops, by Kafka's tool or by hand.
func ReadReassignment(path string) (Reassignment, error) {
	text, err := ReadText(path, MaxDataBytes)
	if err != nil {
		return Reassignment{}, err
	}
	return ParseReassignment(path, text)
}

// ParseReassignment is ReadReassignment for text that is already in memory.
func ParseReassignment(name string, text []byte) (Reassignment, error) {
	file := reassignmentFile{reassignmentHead: reassignmentHead{Version: 1}}
	text, err := proposedPart(name, text)
	if err != nil {
		return Reassignment{}, err
	}
	if err := DecodeVersioned(name, text, &file, func(f *reassignmentFile) int { return f.Version }); err != nil {
		return Reassignment{}, err
	}
	if file.Partitions == nil {
		return Reassignment{}, Invalid(`%s is not a reassignment plan: it has no "partitions"`, name)
	}
	entries := *file.Partitions
	plan := Reassignment{ClusterID: file.ClusterID, Moves: make([]ops.Move, len(entries))}
	seen := make(map[ops.TopicPartition]bool, len(entries))
	for i, entry := range entries {
		move, err := entry.move()
		if err == nil && seen[move.TopicPartition] {
			err = fmt.Errorf("lists %s a second time", move.TopicPartition)
		}
		if err != nil {
			return Reassignment{}, Invalid("%s: entry %d of partitions %w", name, i+1, err)
		}
		plan.Moves[i], seen[move.TopicPartition] = move, true
	}
	return plan, nil
}

func (e reassignmentEntry) move() (ops.Move, error) {
	if e.Topic == "" || e.Partition == nil {
		return ops.Move{}, fmt.Errorf("needs a %q and a %q", "topic", "partition")
	}
	move := ops.Move{
		TopicPartition: ops.TopicPartition{Topic: e.Topic, Partition: *e.Partition},
		TopicID:        e.TopicID, From: e.From, To: e.Replicas, ChangesFactor: e.ChangesFactor,
	}
	if len(move.To) > MaxBrokers || len(move.From) > MaxBrokers {
		return move, fmt.Errorf("(%s) lists more than the limit of %d brokers", move.TopicPartition, MaxBrokers)
	}
	for _, ids := range [][]ops.BrokerID{move.To, move.From} {
		for i, id := range ids {
			if slices.Contains(ids[:i], id) {
				return move, fmt.Errorf("(%s) lists broker %d twice", move.TopicPartition, id)
			}
		}
	}
	if move.From != nil && len(move.From) == 0 {
		return move, fmt.Errorf("(%s) has an empty from_replicas; remove the key", move.TopicPartition)
	}
	if len(move.To) == 0 {
		return move, fmt.Errorf("(%s) has no replicas", move.TopicPartition)
	}
	if e.LogDirs != nil && len(e.LogDirs) != len(move.To) {
		return move, fmt.Errorf("(%s) has %d log_dirs for %d replicas", move.TopicPartition, len(e.LogDirs), len(move.To))
	}
	if slices.ContainsFunc(e.LogDirs, func(dir string) bool { return dir != ops.AnyDir }) {
		move.LogDirs = e.LogDirs
	}
	return move, nil
}

// Encode writes the plan with one partition a line.
func (r Reassignment) Encode() ([]byte, error) {
	entries := make([]reassignmentEntry, len(r.Moves))
	for i := range r.Moves {
		move := &r.Moves[i]
		entries[i] = reassignmentEntry{
			Topic: move.Topic, Partition: &move.Partition, Replicas: move.To,
			LogDirs: move.LogDirs, From: move.From, TopicID: move.TopicID, ChangesFactor: move.ChangesFactor,
		}
	}
	return encodeLines(reassignmentHead{Version: 1, ClusterID: r.ClusterID}, "partitions", entries)
}

// Remaining returns the moves that the cluster does not show yet. One that does
// not say where it starts is taken to start from where the partition is.
func (r Reassignment) Remaining(s *ops.Snapshot) []ops.Move {
	var moves []ops.Move
	for _, move := range r.Moves {
		topic, partition := s.Partition(move.TopicPartition)
		if partition != nil && move.From == nil {
			move.From, move.TopicID = partition.Origin(), topic.ID
		}
		if !move.IsComplete(s) {
			moves = append(moves, move)
		}
	}
	return moves
}
