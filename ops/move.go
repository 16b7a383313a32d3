package ops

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
