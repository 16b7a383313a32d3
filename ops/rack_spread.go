package ops

import "slices"

// RackSpread says how many of some brokers are in each rack. The planner, the
// guard of moves and the advice all measure it by what a rack's failure leaves:
// a count of racks cannot tell two replicas in each of two racks from three and one.
type RackSpread []RackShare

// RackShare is one rack's part of a RackSpread.
type RackShare struct {
	Rack    string
	Brokers int
}

// RackSpread groups brokers by rack. Live brokers with no rack count together
// as one rack, as they do when Kafka places replicas. A broker whose rack is
// unknown is left out: it may be in the rack that fails, so it is never a survivor.
func (s *Snapshot) RackSpread(ids []BrokerID) RackSpread {
	spread := make(RackSpread, 0, len(ids))
	for _, id := range ids {
		broker := s.Broker(id)
		if broker == nil || broker.rackIsUnknown() {
			continue
		}
		at := slices.IndexFunc(spread, func(share RackShare) bool { return share.Rack == broker.Rack })
		if at < 0 {
			spread = append(spread, RackShare{Rack: broker.Rack, Brokers: 1})
		} else {
			spread[at].Brokers++
		}
	}
	return spread
}

// rackIsUnknown reports whether the rack could not be read. Before 4.0, Kafka does not give the rack of a broker that is down.
func (b *Broker) rackIsUnknown() bool { return b.Down && b.Rack == "" }

// receivingSpread groups the brokers that can take new replicas.
func (s *Snapshot) receivingSpread() RackSpread {
	var ids []BrokerID
	for i := range s.Brokers {
		if s.Brokers[i].CanReceive() {
			ids = append(ids, s.Brokers[i].ID)
		}
	}
	return s.RackSpread(ids)
}

// RackCount returns how many known racks these brokers span.
func (s *Snapshot) RackCount(ids []BrokerID) int { return len(s.RackSpread(ids)) }

func (r RackSpread) total() int {
	total := 0
	for _, share := range r {
		total += share.Brokers
	}
	return total
}

// fullest returns the rack whose failure takes the most brokers.
func (r RackSpread) fullest() RackShare {
	var fullest RackShare
	for _, share := range r {
		if share.Brokers > fullest.Brokers {
			fullest = share
		}
	}
	return fullest
}

// Survivors returns how many of the brokers are sure to be left when any one rack fails.
func (r RackSpread) Survivors() int { return r.total() - r.fullest().Brokers }

// BestSurvivors returns the Survivors of the best choice of this many of the brokers, or of all if there are fewer.
func (r RackSpread) BestSurvivors(count int) int {
	count = min(count, r.total())
	for mostInOneRack := 0; ; mostInOneRack++ {
		placed := 0
		for _, share := range r {
			placed += min(share.Brokers, mostInOneRack)
		}
		if placed >= count {
			return count - mostInOneRack
		}
	}
}

// RackChange compares the racks of a partition's replicas before and after a move.
type RackChange struct{ Before, After RackSpread }

// required returns the survivors that the move has to keep. A lower replication
// factor cannot keep them all, so it is held to the best choice among the replicas before.
func (c RackChange) required() int { return c.Before.BestSurvivors(c.After.total()) }

// Lowers reports whether a rack's failure would leave fewer replicas than
// before, beyond what a lower replication factor forces.
func (c RackChange) Lowers() bool { return c.After.Survivors() < c.required() }

// RackChange compares two replica lists, as if every replica were in sync.
func (s *Snapshot) RackChange(from, to []BrokerID) RackChange {
	return RackChange{Before: s.RackSpread(from), After: s.RackSpread(to)}
}

// RackLoss reports whether moving a partition to these brokers is refused for
// its racks, and returns the comparison that shows why.
//
// A replica that is down or out of sync survives nothing, so to drop or replace
// it loses nothing, and a repair is never refused. One that stays may or may not
// come back, so the move must lose nothing either way.
func (s *Snapshot) RackLoss(partition *Partition, to []BrokerID) (change RackChange, lost bool) {
	var missing []BrokerID
	for _, id := range partition.Replicas {
		if !s.IsUp(id) || !slices.Contains(partition.ISR, id) {
			missing = append(missing, id)
		}
	}
	if len(missing) == 0 {
		change = s.RackChange(partition.Replicas, to)
		return change, change.Lowers()
	}
	dropped := Without(missing, to)
	change = s.RackChange(Without(partition.Replicas, dropped), to)
	if change.Lowers() {
		return change, true
	}
	change = s.RackChange(Without(partition.Replicas, missing), Without(to, missing))
	return change, change.Lowers()
}
