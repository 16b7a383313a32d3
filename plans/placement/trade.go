package placement

import "slices"

// fewReplicas is the most movable replicas for which every pair is tried. Among
// more, there are enough small ones to make up a difference by single moves.
const fewReplicas = 400

// replica is one slot of a partition.
type replica struct {
	*partition
	slot int
}

func (r replica) broker() int { return r.replicas[r.slot] }

// trade swaps pairs of replicas between brokers, which shifts the difference
// of their sizes and keeps the counts. It returns how many pairs it swapped.
func (s *search) trade() (traded int) {
	if s.movable > fewReplicas {
		return 0
	}
	var roaming []replica
	for _, t := range s.order {
		for i := range t.partitions {
			for slot := range t.partitions[i].replicas {
				if p := &t.partitions[i]; s.roams(p, slot) {
					roaming = append(roaming, replica{p, slot})
				}
			}
		}
	}
	for i, first := range roaming {
		for _, second := range roaming[:i] {
			if s.swap(first, second) {
				traded++
			}
		}
	}
	return traded
}

// swap exchanges the brokers of two replicas, if that is allowed and lowers the cost.
func (s *search) swap(first, second replica) bool {
	a, b := first.broker(), second.broker()
	if s.scales[a].disk.slope == s.scales[b].disk.slope {
		return false
	}
	cost := s.swapCost(first, second)
	if cost >= 0 || !s.canMove(first.partition, first.slot, b) {
		return false
	}
	crowded := s.crowded
	s.relocate(first, b)
	if s.canMove(second.partition, second.slot, a) {
		s.relocate(second, a)
		if cost+s.crowdingPrice*(s.crowded-crowded) < 0 {
			return true
		}
		s.relocate(second, b)
	}
	s.relocate(first, a)
	return false
}

// swapCost returns what exchanging the brokers of two replicas adds to the cost of disks and copying.
func (s *search) swapCost(first, second replica) float64 {
	a, b := first.broker(), second.broker()
	difference := s.size(first.partition) - s.size(second.partition)
	return rounding + s.scales[a].disk.change(-difference) + s.scales[b].disk.change(difference) +
		s.copyCost(first.partition, b) - s.copyCost(first.partition, a) +
		s.copyCost(second.partition, a) - s.copyCost(second.partition, b)
}

// copyCost returns the charge for having the partition on a broker.
func (s *search) copyCost(p *partition, b int) float64 {
	if slices.Contains(p.home, b) {
		return 0
	}
	return s.priceOf(s.size(p))
}

// relocate moves a replica of any topic, between sweeps.
func (s *search) relocate(r replica, to int) {
	s.enter(r.topic)
	s.apply(r.partition, r.slot, to)
	s.leave(r.topic)
}
