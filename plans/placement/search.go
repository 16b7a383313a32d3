package placement

import (
	"math/rand/v2"
	"slices"
)

// search lowers the cost of a layout, its unevenness plus its copying, by
// moving one replica at a time. A replica that goes home gets its copy refunded.
type search struct {
	*layout
	// rebalancing lets replicas leave home. Otherwise only new copies move.
	rebalancing bool
	heavyBytes  int64
	unitBytes   float64
	scales      []scale
	// order lists the topics with a movable replica.
	order []*topic
	// movable counts the replicas that may move, and replicas all those in scope.
	movable  int
	replicas float64
	// crowded counts replicas beyond one over a broker's share of their topic.
	crowded float64
	// copied is what the search has added to the copying, in average replicas.
	copied                   float64
	copyPrice, crowdingPrice float64
	// topicReplicas is the size of the topic that scale.held is counting.
	topicReplicas float64
	// tries is how many destinations a replica considers at a time.
	tries  int
	random *rand.PCG
}

// scale weighs one broker.
type scale struct {
	disk, count gauge
	// portion is the broker's even part of any topic.
	portion float64
	// held counts its replicas of the topic at hand.
	held float64
}

func newSearch(l *layout, rebalancing bool) *search {
	s := &search{
		layout: l, rebalancing: rebalancing, heavyBytes: l.heavyBytes(),
		scales: make([]scale, len(l.brokers)), copyPrice: 1, random: rand.NewPCG(1, 1),
	}
	s.setGoals()
	for i := range l.topics {
		t := &l.topics[i]
		if !t.inScope {
			continue
		}
		s.crowded += s.enter(t)
		s.replicas += s.topicReplicas
		s.leave(t)
		if s.hasMovable(t) {
			s.order = append(s.order, t)
		}
	}
	// A small cluster has few good moves, and time to look at them all.
	s.tries = max(4, 100_000/max(1, s.movable))
	s.soften(0)
	return s
}

func (s *search) hasMovable(t *topic) bool {
	for i := range t.partitions {
		for slot := range t.partitions[i].replicas {
			if s.mayMove(&t.partitions[i], slot) {
				return true
			}
		}
	}
	return false
}

// enter counts a topic's replicas on each broker, and returns how many are crowded.
func (s *search) enter(t *topic) (crowded float64) {
	s.topicReplicas = 0
	for i := range t.partitions {
		s.topicReplicas += float64(len(t.partitions[i].replicas))
	}
	for i := range t.partitions {
		for _, b := range t.partitions[i].replicas {
			s.scales[b].held++
			if s.brokers[b].open {
				crowded += s.crowding(b, 0)
			}
		}
	}
	return crowded
}

func (s *search) leave(t *topic) {
	for i := range t.partitions {
		for _, b := range t.partitions[i].replicas {
			s.scales[b].held = 0
		}
	}
}

// crowding returns how crowded the broker's last replica of the topic at hand
// would be, from 0 to 1, if it held this many more.
func (s *search) crowding(b int, more float64) float64 {
	excess := s.scales[b].held + more - 1 - s.topicReplicas*s.scales[b].portion
	switch {
	case excess <= 0:
		return 0
	case excess >= 1:
		return 1
	}
	return excess
}

// pick returns a number below n. The generator's seed is fixed, so plans repeat.
func pick(random *rand.PCG, n int) int { return int(random.Uint64() >> 32 * uint64(n) >> 32) }

func shuffle[T *topic | *partition](random *rand.PCG, items []T) {
	for i := range items {
		j := pick(random, i+1)
		items[i], items[j] = items[j], items[i]
	}
}

// sweep offers every movable replica a better broker, and returns how many took one.
func (s *search) sweep() (moved int) {
	shuffle(s.random, s.order)
	for _, t := range s.order {
		s.enter(t)
		for i := range t.partitions {
			p := &t.partitions[i]
			for slot := range p.replicas {
				if to := s.bestMove(p, slot); to != none {
					s.apply(p, slot, to)
					moved++
				}
			}
		}
		s.leave(t)
	}
	return moved
}

// bestMove returns the broker that lowers the cost most, among a sample and the replica's homes.
func (s *search) bestMove(p *partition, slot int) int {
	roams := s.roams(p, slot)
	if !roams && !s.mayMove(p, slot) {
		return none
	}
	from, size := p.replicas[slot], float64(p.sizeBytes)/s.unitBytes
	copyCost := s.copyPrice * (size + moveCost)
	best, lowest := none, s.crowdingPrice*s.crowding(from, 0)-s.scales[from].disk.change(-size)-s.scales[from].count.change(-1)-rounding
	if !slices.Contains(p.home, from) {
		lowest += copyCost
	}
	for _, to := range p.home {
		if p.holds(to) {
			continue
		}
		if cost := s.arrivalCost(to, size); cost < lowest && s.canMove(p, slot, to) {
			best, lowest = to, cost
		}
	}
	if !roams {
		return best
	}
	candidates := s.candidates(p, slot)
	next := pick(s.random, len(candidates))
	for range min(s.tries, len(candidates)) {
		to := candidates[next]
		if cost := copyCost + s.arrivalCost(to, size); cost < lowest && s.canMove(p, slot, to) {
			best, lowest = to, cost
		}
		if next++; next == len(candidates) {
			next = 0
		}
	}
	return best
}

// moveCost is added to each copy's size, so that even an empty replica moves only for a gain.
const moveCost = 0.002

func (s *search) arrivalCost(b int, size float64) float64 {
	return s.scales[b].disk.change(size) + s.scales[b].count.change(1) + s.crowdingPrice*s.crowding(b, 1)
}

// candidates returns the brokers worth sampling for a replica.
func (s *search) candidates(p *partition, slot int) []int {
	if len(p.replicas) >= s.openRacks && !s.sharesRack(p, slot) && s.unusedRacks(p.replicas) == 0 {
		return s.openByRack[s.brokers[p.replicas[slot]].rack]
	}
	return s.open
}

func (s *search) apply(p *partition, slot, to int) {
	s.weigh(p, p.replicas[slot], -1)
	s.weigh(p, to, 1)
	s.move(p, slot, to)
}

// weigh records that a replica of the topic at hand arrives at a broker, or with a sign of -1 leaves it.
func (s *search) weigh(p *partition, b int, sign float64) {
	size := float64(p.sizeBytes) / s.unitBytes
	s.crowded += sign * s.crowding(b, max(0, sign))
	s.scales[b].held += sign
	s.scales[b].disk.add(sign * size)
	s.scales[b].count.add(sign)
	if !slices.Contains(p.home, b) {
		s.copied += sign * size
	}
}
