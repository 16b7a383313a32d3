package placement

import "slices"

// manyReplicas is the most movable replicas for which exchanges are tried. They
// add a third to a pass, and save a few percent of the copying at most.
const manyReplicas = 300_000

// exchange reconsiders which partitions of the topic at hand make its moves:
// a replica goes home, and another leaves that broker in its place. Counts and
// crowding stay as they are, whereas either move alone would be charged for
// both. It returns how many pairs it exchanged.
func (s *search) exchange(t *topic) (exchanged int) {
	for i := range t.partitions {
		p := &t.partitions[i]
		if slices.Equal(p.home, p.replicas) {
			continue
		}
		for _, home := range p.home {
			for slot, away := range p.replicas {
				if p.holds(home) || slices.Contains(p.home, away) || !s.roams(p, slot) || !s.canMove(p, slot, home) {
					continue
				}
				if other, found := s.standIn(replica{p, slot}, home); found {
					s.apply(p, slot, home)
					s.apply(other.partition, other.slot, away)
					exchanged++
				}
			}
		}
	}
	return exchanged
}

// standIn returns the replica of the same topic on a broker that gains most by changing places with this one.
func (s *search) standIn(r replica, on int) (best replica, found bool) {
	siblings, lowest := r.topic.partitions, 0.0
	first := pick(s.random, len(siblings))
	for i := range min(len(siblings), s.tries) {
		p := &siblings[(first+i)%len(siblings)]
		other := replica{p, slices.Index(p.replicas, on)}
		if other.slot == none || !s.roams(p, other.slot) {
			continue
		}
		if cost := s.swapCost(r, other); cost < lowest && s.canMove(p, other.slot, r.broker()) {
			best, lowest, found = other, cost, true
		}
	}
	return best, found
}
