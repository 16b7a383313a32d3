package placement

import (
	"cmp"
	"slices"
)

// countInRack counts the brokers, but the one in a slot, that are in the rack.
func (l *layout) countInRack(brokers []int, rack, exceptSlot int) int {
	count := 0
	for slot, b := range brokers {
		if slot != exceptSlot && l.brokers[b].rack == rack {
			count++
		}
	}
	return count
}

// rackMates counts the partition's other replicas in the rack of a slot.
func (l *layout) rackMates(p *partition, slot int) int {
	return l.countInRack(p.replicas, l.brokers[p.replicas[slot]].rack, slot)
}

// canMove reports whether a replica may move to a broker for the sake of evenness.
func (l *layout) canMove(p *partition, slot, to int) bool {
	if !l.brokers[to].open || p.holds(to) || slices.Contains(p.stale, to) {
		return false
	}
	return l.keepsSpread(p, slot, to) && l.fits(p, to) && l.affords(p, slot, to)
}

// keepsSpread reports whether a replica would have no more others in its rack
// after a move than before. Such a move never fills the fullest rack further,
// so the guard accepts any number of them, and the search need not ask it.
func (l *layout) keepsSpread(p *partition, slot, to int) bool {
	joined := l.countInRack(p.replicas, l.brokers[to].rack, slot)
	if joined > 0 && joined > l.rackMates(p, slot) {
		return false
	}
	if p.isHealthy() {
		return true
	}
	// The guard also compares the in-sync replicas alone, which those counts do not show.
	moved := slices.Clone(p.replicas)
	moved[slot] = to
	return !l.guardRefuses(p, moved)
}

// keepsRacks reports whether the partition is in sync, and has as many replicas in each
// rack as before the plan. Most are and do, which saves asking the guard about them.
func (l *layout) keepsRacks(p *partition) bool {
	if len(p.stale) > 0 || len(p.replicas) != len(p.origin) {
		return false
	}
	for _, b := range p.origin {
		rack := l.brokers[b].rack
		if l.countInRack(p.replicas, rack, none) != l.countInRack(p.origin, rack, none) {
			return false
		}
	}
	return true
}

// guardRefuses reports whether the guard of moves would refuse a replica list for its racks.
func (l *layout) guardRefuses(p *partition, replicas []int) bool {
	_, lost := l.snapshot.RackLoss(p.source, l.ids(replicas))
	return lost
}

// lowersSurvivors reports whether a rack's failure would leave fewer replicas
// after the plan than it did with all of them in sync. Only in a repair does the guard allow that.
func (l *layout) lowersSurvivors(p *partition) bool {
	return l.snapshot.RackChange(l.ids(p.origin), l.ids(p.replicas)).Lowers()
}

// couldSurviveMore reports whether, disks aside, other brokers would leave more replicas after a rack's failure.
func (l *layout) couldSurviveMore(p *partition) bool {
	usable := slices.Clone(l.open)
	for _, b := range p.replicas {
		if !l.brokers[b].open {
			usable = append(usable, b)
		}
	}
	return l.survivors(p) < l.snapshot.RackSpread(l.ids(usable)).BestSurvivors(len(p.replicas))
}

func (l *layout) survivors(p *partition) int {
	return l.snapshot.RackSpread(l.ids(p.replicas)).Survivors()
}

// fillsRacksEqually reports whether every rack with an open broker holds the
// same number of the replicas, so that each can move only within its own.
func (l *layout) fillsRacksEqually(p *partition) bool {
	if l.openRacks == 0 || len(p.replicas)%l.openRacks != 0 {
		return false
	}
	each := len(p.replicas) / l.openRacks
	for slot, b := range p.replicas {
		rack := l.brokers[b].rack
		if rack == none || len(l.openByRack[rack]) == 0 || l.countInRack(p.replicas[:slot], rack, none) == each {
			return false
		}
	}
	return true
}

// freeInRack counts the rack's open brokers that are not among these.
func (l *layout) freeInRack(brokers []int, rack int) int {
	free := len(l.openByRack[rack])
	for _, b := range brokers {
		if l.brokers[b].open && l.brokers[b].rack == rack {
			free--
		}
	}
	return free
}

// doubledSlot returns a slot in the fullest rack, if a rack with at least two
// replicas fewer has a broker for it. Otherwise the spread is as even as it can be, and it returns none.
func (l *layout) doubledSlot(p *partition) int {
	best, bestMates := none, 0
	for slot, b := range p.replicas {
		mates := l.rackMates(p, slot)
		if mates == 0 || !l.brokers[b].open {
			continue
		}
		if mates > bestMates || mates == bestMates && l.fuller(b, p.replicas[best]) > 0 {
			best, bestMates = slot, mates
		}
	}
	if best == none {
		return none
	}
	for rack := range l.openByRack {
		if l.countInRack(p.replicas, rack, none) < bestMates && l.freeInRack(p.replicas, rack) > 0 {
			return best
		}
	}
	return none
}

// widen moves one replica from the partition's fullest rack to its emptiest, if that makes them more even.
func (l *layout) widen(p *partition, withinBudget bool) bool {
	slot := l.doubledSlot(p)
	if slot == none {
		return false
	}
	to := l.receiver(p)
	if to == none || l.countInRack(p.replicas, l.brokers[to].rack, none) >= l.rackMates(p, slot) {
		return false
	}
	if withinBudget && !l.affords(p, slot, to) {
		return false
	}
	from := p.replicas[slot]
	wasRefused := l.guardRefuses(p, p.replicas)
	l.move(p, slot, to)
	// The broker may be one that is out of sync, and that a lower factor has dropped.
	if !wasRefused && l.guardRefuses(p, p.replicas) {
		l.move(p, slot, from)
		return false
	}
	return true
}

// repairRacks evens the racks of every partition that it can. So that a budget
// does the most good, those that would survive a rack's failure better go
// first, and among them the smallest. It reports whether it moved a replica.
func (l *layout) repairRacks() (moved bool) {
	var exposed, narrow []*partition
	receivers := l.snapshot.RackSpread(l.ids(l.open))
	for i := range l.partitions {
		p := &l.partitions[i]
		switch {
		case p.locked || !p.isHealthy() || l.doubledSlot(p) == none:
		case l.survivors(p) < receivers.BestSurvivors(len(p.replicas)):
			exposed = append(exposed, p)
		default:
			narrow = append(narrow, p)
		}
	}
	for _, partitions := range [][]*partition{exposed, narrow} {
		slices.SortStableFunc(partitions, func(a, b *partition) int { return cmp.Compare(a.sizeBytes, b.sizeBytes) })
		for _, p := range partitions {
			for l.widen(p, true) {
				moved = true
			}
		}
	}
	return moved
}
