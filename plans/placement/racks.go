package placement

import (
	"cmp"
	"slices"
)

// spread counts the known racks that these brokers span.
func (l *layout) spread(brokers []int) int {
	count := 0
	for i, b := range brokers {
		if rack := l.brokers[b].rack; rack != none && !l.inRack(brokers[:i], rack, none) {
			count++
		}
	}
	return count
}

// inRack reports whether any of the brokers, but the one in a slot, is in the rack.
func (l *layout) inRack(brokers []int, rack, exceptSlot int) bool {
	for slot, b := range brokers {
		if slot != exceptSlot && l.brokers[b].rack == rack {
			return true
		}
	}
	return false
}

// sharesRack reports whether the slot's rack holds another replica.
func (l *layout) sharesRack(p *partition, slot int) bool {
	return l.inRack(p.replicas, l.brokers[p.replicas[slot]].rack, slot)
}

// canMove reports whether a replica may move to a broker for the sake of evenness.
func (l *layout) canMove(p *partition, slot, to int) bool {
	if !l.brokers[to].open || p.holds(to) || slices.Contains(p.stale, to) {
		return false
	}
	keepsSpread := !l.inRack(p.replicas, l.brokers[to].rack, slot) || l.sharesRack(p, slot)
	return keepsSpread && l.fits(p, to) && l.affords(p, slot, to)
}

// losesRacks reports whether the plan narrows a partition more than its factor forces.
func (l *layout) losesRacks(p *partition) bool {
	return l.spread(p.replicas) < min(l.spread(p.origin), len(p.replicas))
}

// unusedRacks counts the racks with an open broker and none of these brokers.
func (l *layout) unusedRacks(brokers []int) int {
	count := l.openRacks
	for i, b := range brokers {
		rack := l.brokers[b].rack
		if rack != none && len(l.openByRack[rack]) > 0 && !l.inRack(brokers[:i], rack, none) {
			count--
		}
	}
	return count
}

// doubledSlot returns a slot that could move to widen the partition's spread, or none.
func (l *layout) doubledSlot(p *partition) int {
	if l.unusedRacks(p.replicas) == 0 {
		return none
	}
	best := none
	for slot, b := range p.replicas {
		if l.brokers[b].open && l.sharesRack(p, slot) && (best == none || l.fuller(b, p.replicas[best]) > 0) {
			best = slot
		}
	}
	return best
}

// widen moves one replica to a rack that the partition lacks, if it can.
func (l *layout) widen(p *partition, withinBudget bool) bool {
	slot := l.doubledSlot(p)
	if slot == none {
		return false
	}
	to := l.receiver(p)
	if to == none || l.inRack(p.replicas, l.brokers[to].rack, none) || withinBudget && !l.affords(p, slot, to) {
		return false
	}
	l.move(p, slot, to)
	return true
}

// repairRacks widens every partition that it can. The smallest go first, so
// that a budget repairs the most.
func (l *layout) repairRacks() {
	var narrow []*partition
	for i := range l.partitions {
		if p := &l.partitions[i]; !p.locked && p.isHealthy() && l.doubledSlot(p) != none {
			narrow = append(narrow, p)
		}
	}
	slices.SortStableFunc(narrow, func(a, b *partition) int { return cmp.Compare(a.sizeBytes, b.sizeBytes) })
	for _, p := range narrow {
		for widened := true; widened; {
			widened = l.widen(p, true)
		}
	}
}
