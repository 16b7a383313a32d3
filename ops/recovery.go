package ops

import (
	"fmt"
	"slices"
)

// CodeClearsELR protects the eligible leader replicas (ELR) of a partition that is offline.
var CodeClearsELR = Define("clears-elr", Rule{
	Title: "Kafka would forget which replicas may safely lead", Level: Wait,
	Remedy: "Start one of those brokers first. Without the list, only an unclean election brings the partition back, and it can lose records.",
})

// Recovery is what is known of the way back for a partition that is offline or below min ISR. It takes PartRecovery to read.
type Recovery struct {
	// ELR lists the eligible leader replicas: they have left the ISR, and hold every committed record.
	ELR []BrokerID `json:"elr,omitempty"`
	// LastKnownELR holds the last leader, which Kafka elects when the ISR and the ELR are both empty.
	LastKnownELR []BrokerID `json:"last_known_elr,omitempty"`
	// LogEnds holds the log end offset of each replica of an offline partition that told it.
	LogEnds map[BrokerID]int64 `json:"log_end_offsets,omitempty"`
}

// ELR returns the partition's eligible leader replicas.
func (p *Partition) ELR() []BrokerID {
	if p.Recovery == nil {
		return nil
	}
	return p.Recovery.ELR
}

// LogEnd returns the log end offset of a replica of an offline partition, and whether it is known.
func (p *Partition) LogEnd(id BrokerID) (offset int64, known bool) {
	if p.Recovery != nil {
		offset, known = p.Recovery.LogEnds[id]
	}
	return offset, known
}

// LastInSync returns the brokers that Kafka would elect as soon as one is back, for a partition that is
// offline. Without ELR the ISR keeps its last member. With ELR it is empty, and the other lists take its place.
func (p *Partition) LastInSync() []BrokerID {
	switch {
	case len(p.ISR) > 0 || p.Recovery == nil:
		return p.ISR
	case len(p.Recovery.ELR) > 0:
		return p.Recovery.ELR
	}
	return p.Recovery.LastKnownELR
}

// guardELR judges a write of min.insync.replicas. Whatever the value, Kafka then clears the ELR and the
// last known leader: of that topic, or for a broker's or the default value, of every topic.
func guardELR(s *Snapshot, change SetConfig) []Finding {
	s.Checked(checkELR)
	topics := s.Topics // a snapshot holds every topic that has a partition in trouble
	if change.Resource.Type == TopicResource {
		topics = []*Topic{s.Topic(change.Resource.Name)}
	}
	var findings []Finding
	for _, topic := range topics {
		for i := range topic.Partitions {
			partition := &topic.Partitions[i]
			key, withoutISR := topic.Key(partition), partition.IsOffline() && len(partition.ISR) == 0
			switch {
			case withoutISR && partition.Recovery == nil && s.Missed(PartRecovery):
				findings = append(findings, CodeClearsELR.OnPartition(key, "is offline, and its eligible leader replicas cannot be read"))
			case withoutISR && len(partition.LastInSync()) > 0:
				findings = append(findings, clearsELR(change, key, "is offline, and Kafka would elect broker %s on its return", partition.LastInSync()))
			case len(partition.ELR()) > 0:
				finding := clearsELR(change, key, "has a leader, and if that failed Kafka would elect broker %s", partition.ELR())
				findings = append(findings, finding.At(Warn).WithRemedy("Until its replicas are back in sync, it can recover only from its leader."))
			}
		}
	}
	return findings
}

func clearsELR(change SetConfig, key TopicPartition, state string, brokers []BrokerID) Finding {
	finding := CodeClearsELR.OnPartition(key,
		"%s; any write of %s clears that", fmt.Sprintf(state, JoinBrokers(slices.Sorted(slices.Values(brokers)))), change.Subject())
	if change.Resource.Type != TopicResource {
		finding.Remedy += " Meanwhile, kops config set --topic changes the topics that need it, and no others."
	}
	return finding
}
