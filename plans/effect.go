package plans

import (
	"slices"

	"kops/ops"
)

// Effect is what a set of moves does to a cluster.
type Effect struct {
	Brokers []BrokerEffect `json:"brokers"`
	// Copies counts the replicas to be made, and Reorders the moves that only change the preferred leader or the order.
	Copies      int   `json:"copies"`
	Reorders    int   `json:"reorders"`
	CopiedBytes int64 `json:"copied_bytes"`
	// LogDirCopies counts the replicas that go to another directory of the same broker.
	LogDirCopies int   `json:"log_dir_copies,omitzero"`
	LogDirBytes  int64 `json:"log_dir_bytes,omitzero"`
}

// BrokerEffect is what a set of moves does to one broker. Leaders are preferred leaders.
type BrokerEffect struct {
	ID        ops.BrokerID `json:"id"`
	Rack      string       `json:"rack,omitempty"`
	DiskBytes int64        `json:"disk_bytes,omitzero"`
	// OtherBytes is what the disk holds besides the snapshot's replicas.
	OtherBytes    int64           `json:"other_bytes,omitzero"`
	Before        ops.BrokerUsage `json:"before"`
	After         ops.BrokerUsage `json:"after"`
	ReceivedBytes int64           `json:"received_bytes"`
	SentBytes     int64           `json:"sent_bytes"`
}

// EffectOf works out the effect of the moves that a snapshot of all topics does not show yet.
func EffectOf(s *ops.Snapshot, moves []ops.Move) Effect {
	effect := Effect{Brokers: make([]BrokerEffect, len(s.Brokers))}
	byID := make(map[ops.BrokerID]*BrokerEffect, len(s.Brokers))
	for i, broker := range s.Brokers {
		effect.Brokers[i], byID[broker.ID] = BrokerEffect{ID: broker.ID, Rack: broker.Rack}, &effect.Brokers[i]
	}
	count := func(replicas []ops.BrokerID, partition *ops.Partition, sign int, side func(*BrokerEffect) *ops.BrokerUsage) {
		for i, id := range replicas {
			if broker := byID[id]; broker != nil {
				usage := side(broker)
				usage.Replicas, usage.Bytes = usage.Replicas+sign, usage.Bytes+int64(sign)*partition.SizeBytes
				if i == 0 {
					usage.Leaders += sign
				}
			}
		}
	}
	for _, partition := range s.Partitions() {
		count(partition.Origin(), partition, +1, func(b *BrokerEffect) *ops.BrokerUsage { return &b.Before })
	}
	for i := range effect.Brokers {
		broker := &effect.Brokers[i]
		used, total := s.Brokers[i].Disk()
		broker.After, broker.DiskBytes, broker.OtherBytes = broker.Before, total, max(0, used-broker.Before.Bytes)
	}
	after := func(b *BrokerEffect) *ops.BrokerUsage { return &b.After }
	for _, move := range moves {
		partition := move.Lookup(s)
		if partition == nil {
			continue
		}
		for _, logMove := range move.LogMoves(partition) {
			if slices.Contains(partition.Origin(), logMove.Broker) {
				effect.LogDirCopies++
				effect.LogDirBytes += partition.SizeBytes
			}
		}
		if move.Holds(s) {
			continue
		}
		count(partition.Origin(), partition, -1, after)
		count(move.To, partition, +1, after)
		if move.IsReorder() {
			effect.Reorders++
		}
		for _, id := range move.Added() {
			effect.addCopy(byID[partition.Leader], byID[id], partition.SizeBytes-partition.BytesOn(id))
		}
	}
	return effect
}

func (e *Effect) addCopy(sender, receiver *BrokerEffect, bytes int64) {
	e.Copies, e.CopiedBytes = e.Copies+1, e.CopiedBytes+bytes
	if sender != nil {
		sender.SentBytes += bytes
	}
	if receiver != nil {
		receiver.ReceivedBytes += bytes
	}
}

// Busiest returns the broker that copies the most in one direction, which sets the time of the whole.
func (e Effect) Busiest() (id ops.BrokerID, bytes int64, sends bool) {
	for _, broker := range e.Brokers {
		if most := max(broker.ReceivedBytes, broker.SentBytes); most > bytes {
			id, bytes, sends = broker.ID, most, broker.SentBytes > broker.ReceivedBytes
		}
	}
	return id, bytes, sends
}

// FullestReceiver returns the most that any receiving broker's disk holds afterwards: as a share of it, or where its size is unknown in bytes.
func (e Effect) FullestReceiver() float64 {
	var fullest float64
	for _, broker := range e.Brokers {
		if broker.ReceivedBytes > 0 {
			fullest = max(fullest, float64(broker.After.Bytes+broker.OtherBytes)/float64(max(1, broker.DiskBytes)))
		}
	}
	return fullest
}
