package ops

import (
	"fmt"
	"slices"
	"strings"
)

// KindCancelLogMove is the kind of CancelLogMove.
var KindCancelLogMove = defineKind("cancel-log-move", guardEach(CancelLogMove.guard))

// CancelLogMove stops a copy between two directories of a broker, which drops the future replica.
type CancelLogMove struct {
	TopicPartition
	Broker BrokerID `json:"broker"`
	// Dir is where the replica is now. Kafka cancels a copy when it is asked for that directory.
	Dir string `json:"dir"`
}

// Kind implements Action.
func (CancelLogMove) Kind() Kind { return KindCancelLogMove }

// Subject implements Action.
func (c CancelLogMove) Subject() string {
	return fmt.Sprintf("future replica of %s on broker %d", c.TopicPartition, c.Broker)
}

func (c CancelLogMove) String() string {
	return fmt.Sprintf("cancel the move of %s out of %s on broker %d", c.TopicPartition, c.Dir, c.Broker)
}

// Holds implements Action.
func (c CancelLogMove) Holds(s *Snapshot) bool {
	_, partition := s.Partition(c.TopicPartition)
	return partition == nil || (s.dirOf(partition, c.Broker) != "" && partition.FutureLog(c.Broker) == nil)
}

// Inverse implements Action. What had been copied is gone.
func (CancelLogMove) Inverse() Action { return nil }

// needs leaves out PartDisks, or another broker's silence would hold up a rescue. The action is planned from a future replica that was seen.
func (c CancelLogMove) needs() need { return need{topic: c.Topic} }

func (c CancelLogMove) guard(s *Snapshot) []Finding {
	if broker := s.Broker(c.Broker); broker == nil || !broker.IsDirCordoned(c.Dir) {
		return nil
	}
	finding := CodeTargetCordoned.OnPartition(c.TopicPartition, "would stay in %s on broker %d, which is cordoned", c.Dir, c.Broker)
	return []Finding{finding.WithRemedy(fmt.Sprintf(
		"Kafka does not cancel a move out of a cordoned directory. Let it finish, or first run kops config delete --broker %d %s.", c.Broker, CordonKey))}
}

// IsDirCordoned reports whether a log directory takes no new replicas. It reads PartBrokerConfigs.
func (b *Broker) IsDirCordoned(path string) bool {
	return slices.ContainsFunc(strings.Split(b.Settings[CordonKey].Value, ","), func(entry string) bool {
		entry = strings.TrimSpace(entry)
		return entry == "*" || entry == path
	})
}
