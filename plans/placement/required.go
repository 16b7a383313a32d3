package placement

import (
	"cmp"
	"slices"
)

// meetRequest makes the changes that the request leaves no choice about, and
// locks the partitions that must not be touched.
func (l *layout) meetRequest() error {
	if err := l.checkReplacements(); err != nil {
		return err
	}
	var pending []*partition
	blocked := obstacles{}
	for i := range l.partitions {
		p := &l.partitions[i]
		if !p.topic.inScope || !l.mustChange(p) {
			// Kafka rejects any list that names a cordoned broker, even a reordered one.
			p.locked = !p.topic.inScope || p.source.IsMoving() || p.source.IsOffline() || l.namesCordoned(p.origin)
		} else if cause := l.obstacleTo(p); cause != noObstacle {
			blocked.add(cause, p)
		} else {
			pending = append(pending, p)
		}
	}
	// The largest go first, while the disks have the most room.
	slices.SortStableFunc(pending, func(a, b *partition) int { return cmp.Compare(b.sizeBytes, a.sizeBytes) })
	for _, p := range pending {
		if cause := l.reshape(p); cause != noObstacle {
			blocked.add(cause, p)
		}
	}
	if len(blocked) > 0 {
		return blocked.refusal()
	}
	return l.checkBudget(pending)
}

func (l *layout) factor(p *partition) int { return cmp.Or(l.request.ReplicationFactor, len(p.origin)) }

func (l *layout) mustChange(p *partition) bool {
	return l.factor(p) != len(p.origin) || slices.ContainsFunc(p.origin, func(b int) bool { return l.brokers[b].leaving })
}

func (l *layout) namesCordoned(brokers []int) bool {
	return slices.ContainsFunc(brokers, func(b int) bool { return l.brokers[b].Cordoned })
}

// mustVacate reports whether a list that changes has to leave the broker out.
func (b *broker) mustVacate() bool { return b.leaving || b.Cordoned }

// obstacleTo returns what forbids changing the partition, wherever its replicas go.
func (l *layout) obstacleTo(p *partition) obstacle {
	switch factor := l.factor(p); {
	case p.source.IsMoving():
		return alreadyMoving
	case p.source.IsOffline() || len(p.stale) == len(p.origin):
		return offline
	case factor < len(p.origin) && factor < p.topic.MinISR():
		return belowMinISR
	case l.request.LeadersOnly:
		return needsCopy
	}
	return noObstacle
}

// reshape gives a partition its factor, on brokers that it may stay on.
func (l *layout) reshape(p *partition) obstacle {
	for len(p.replicas) > l.factor(p) {
		l.remove(p, l.spareSlot(p))
	}
	if cause := l.vacate(p); cause != noObstacle {
		return cause
	}
	for len(p.replicas) < l.factor(p) {
		to := l.receiver(p)
		if to == none {
			return l.shortage(p)
		}
		l.add(p, to)
	}
	// Dropping a stale or leaving replica can leave the racks uneven, which a copy must mend.
	for widened := len(p.replicas) < len(p.origin); widened; {
		widened = l.lowersSurvivors(p) && l.widen(p, false)
	}
	if cause := l.rackObstacle(p); cause != noObstacle {
		return cause
	}
	if !slices.ContainsFunc(p.replicas, p.canLead) {
		return onlyStale
	}
	return noObstacle
}

// vacate takes the partition off the brokers that it must leave, and gives it
// to their replacements.
func (l *layout) vacate(p *partition) obstacle {
	for slot := len(p.replicas) - 1; slot >= 0; slot-- {
		switch b := &l.brokers[p.replicas[slot]]; {
		case !b.mustVacate():
		case b.replacement == none || p.holds(b.replacement):
			l.remove(p, slot)
		case l.fits(p, b.replacement):
			l.move(p, slot, b.replacement)
		default:
			return replacementFull
		}
	}
	return noObstacle
}

// spareSlot returns the replica that a lower factor drops first.
func (l *layout) spareSlot(p *partition) int {
	best := 0
	for slot, b := range p.replicas {
		held := p.replicas[best]
		if cmp.Or(
			compareBools(l.brokers[b].Down, l.brokers[held].Down),
			compareBools(slices.Contains(p.stale, b), slices.Contains(p.stale, held)),
			compareBools(l.brokers[b].mustVacate(), l.brokers[held].mustVacate()),
			cmp.Compare(l.rackMates(p, slot), l.rackMates(p, best)),
			l.fuller(b, held),
		) >= 0 {
			best = slot
		}
	}
	return best
}

// receiver returns a broker for one more replica, or none. It looks only to
// rack spread and to leaving room for the rest; the search evens the load later.
func (l *layout) receiver(p *partition) int {
	best, bestRank := none, 0
	rackRanks := l.rackRanks(p)
	for _, b := range l.open {
		if p.holds(b) || !l.fits(p, b) {
			continue
		}
		rank := 4 * rackRanks[l.brokers[b].rack]
		if slices.Contains(p.stale, b) {
			rank += 2
		}
		if !slices.Contains(p.origin, b) {
			rank++
		}
		if best == none || rank < bestRank || rank == bestRank && l.fuller(b, best) < 0 {
			best, bestRank = b, rank
		}
	}
	return best
}

// rackRanks orders the racks for one more replica: the lowest rank is the best,
// and goes to the rack that holds the fewest. While a stale replica stays, a rack
// that has lost one in sync comes first, since the stale one cannot stand in for it.
func (l *layout) rackRanks(p *partition) []int {
	ranks := make([]int, len(l.openByRack))
	for rack := range ranks {
		ranks[rack] = l.countInRack(p.replicas, rack, none)
	}
	if p.isHealthy() {
		return ranks
	}
	isStale := func(b int) bool { return slices.Contains(p.stale, b) }
	inSyncBefore := slices.DeleteFunc(slices.Clone(p.origin), isStale)
	inSyncNow := slices.DeleteFunc(slices.Clone(p.replicas), isStale)
	step := len(p.replicas) + 1
	for rack := range ranks {
		inSync := l.countInRack(inSyncNow, rack, none)
		ranks[rack] = step*ranks[rack] + inSync
		if inSync >= l.countInRack(inSyncBefore, rack, none) {
			ranks[rack] += step * step
		}
	}
	return ranks
}

// fuller orders two brokers by the room they have left, then by replica count.
func (l *layout) fuller(a, b int) int {
	first, second := &l.brokers[a], &l.brokers[b]
	return cmp.Or(
		cmp.Compare(second.roomBytes-second.receivedBytes, first.roomBytes-first.receivedBytes),
		cmp.Compare(first.load.Replicas, second.load.Replicas),
	)
}

// shortage tells why no broker can take another replica.
func (l *layout) shortage(p *partition) obstacle {
	if slices.ContainsFunc(l.open, func(b int) bool { return !p.holds(b) }) {
		return disksFull
	}
	return tooFewBrokers
}

// rackObstacle tells why the partition's new racks cannot be accepted, if they
// cannot. AllowFewerRacks accepts only a loss that no other broker would avoid.
func (l *layout) rackObstacle(p *partition) obstacle {
	if l.keepsRacks(p) {
		return noObstacle
	}
	refused := l.guardRefuses(p, p.replicas)
	avoidable := l.lowersSurvivors(p) && l.couldSurviveMore(p)
	switch {
	case avoidable && len(l.request.ReplaceWith) > 0:
		return replacementRack
	case !refused:
		return noObstacle
	case avoidable:
		return disksFull
	case l.request.AllowFewerRacks:
		return noObstacle
	}
	return tooFewRacks
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
