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
	// oneMore and oneFewer hold what a replica more or fewer does to the count's cost.
	oneMore, oneFewer float64
	// portion is the broker's even part of any topic.
	portion float64
	// held counts its replicas of the topic at hand.
	held float64
}

func (c *scale) add(size, replicas float64) {
	c.disk.add(size)
	c.count.add(replicas)
	c.oneMore, c.oneFewer = c.count.change(1), c.count.change(-1)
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
		s.enter(t)
		s.crowded += s.leave(t)
		s.replicas += s.topicReplicas
		if s.hasMovable(t) {
			s.order = append(s.order, t)
		}
	}
	// A small cluster has few good moves, and time to look at them all.
	s.tries = max(4, 400_000/max(1, s.movable))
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

// enter makes a topic the one at hand, counting its replicas on each broker.
func (s *search) enter(t *topic) {
	replicas := 0
	for i := range t.partitions {
		replicas += len(t.partitions[i].replicas)
		for _, b := range t.partitions[i].replicas {
			s.scales[b].held++
		}
	}
	s.topicReplicas = float64(replicas)
}

// leave clears the counts, and returns how many of the topic's replicas are crowded.
func (s *search) leave(t *topic) (crowded float64) {
	for i := range t.partitions {
		for _, b := range t.partitions[i].replicas {
			if s.brokers[b].open {
				crowded += s.crowding(b, 0)
			}
			s.scales[b].held--
		}
	}
	return crowded
}

// crowding returns how crowded the broker's last replica of the topic at hand
// would be, from 0 to 1, if it held this many more.
func (s *search) crowding(b int, more float64) float64 {
	return max(0, min(1, s.scales[b].held+more-1-s.topicReplicas*s.scales[b].portion))
}

// pick returns a number below n. The generator's seed is fixed, so plans repeat.
func pick(random *rand.PCG, n int) int { return int(random.Uint64() >> 32 * uint64(n) >> 32) }

// sweep offers every movable replica a better broker, and returns how many took one.
func (s *search) sweep() (moved int) {
	// Only the start is random: reading the topics in order is kinder to the cache.
	first := pick(s.random, len(s.order))
	for i := range s.order {
		t := s.order[(first+i)%len(s.order)]
		s.enter(t)
		for i := range t.partitions {
			moved += s.visit(&t.partitions[i])
		}
		if s.rebalancing && s.movable <= manyReplicas {
			moved += s.exchange(t)
		}
		s.leave(t)
	}
	return moved
}

func (s *search) visit(p *partition) (moved int) {
	staysInRack := s.fillsRacksEqually(p)
	for slot, from := range p.replicas {
		var candidates []int
		switch {
		case !s.roams(p, slot):
			if !s.tradesPlaces(p, slot) {
				continue
			}
		case staysInRack:
			candidates = s.openByRack[s.brokers[from].rack]
		default:
			candidates = s.open
		}
		if to := s.bestMove(p, slot, candidates); to != none {
			s.apply(p, slot, to)
			moved++
		}
	}
	return moved
}

// size returns a partition's size in average replicas.
func (s *search) size(p *partition) float64 { return float64(p.sizeBytes) / s.unitBytes }

// priceOf returns the charge for a copy. Even an empty replica moves only for a gain.
func (s *search) priceOf(size float64) float64 { return s.copyPrice * (size + 0.002) }

// bestMove returns the broker that lowers the cost most, among the replica's
// homes and a sample of the candidates, or none.
func (s *search) bestMove(p *partition, slot int, candidates []int) int {
	from, size := p.replicas[slot], s.size(p)
	copyCost := s.priceOf(size)
	// A destination must cost less than leaving saves.
	best, lowest := none, s.crowdingPrice*s.crowding(from, 0)-s.scales[from].disk.change(-size)-s.scales[from].oneFewer-rounding
	if !slices.Contains(p.home, from) {
		lowest += copyCost
	}
	if !slices.Equal(p.home, p.replicas) {
		for _, to := range p.home {
			if s.leastArrivalCost(to, size) < lowest {
				best, lowest = s.consider(p, slot, to, 0, best, lowest)
			}
		}
	}
	next := pick(s.random, len(candidates))
	for range min(s.tries, len(candidates)) {
		if to := candidates[next]; copyCost+s.leastArrivalCost(to, size) < lowest {
			best, lowest = s.consider(p, slot, to, copyCost, best, lowest)
		}
		if next++; next == len(candidates) {
			next = 0
		}
	}
	return best
}

// leastArrivalCost is a quick lower bound, which rules out most destinations.
func (s *search) leastArrivalCost(b int, size float64) float64 {
	return s.scales[b].disk.slope*size + s.scales[b].oneMore
}

// consider returns the better of a destination and the best so far, with its cost.
func (s *search) consider(p *partition, slot, to int, copyCost float64, best int, lowest float64) (int, float64) {
	cost := copyCost + s.scales[to].disk.change(s.size(p)) + s.scales[to].oneMore + s.crowdingPrice*s.crowding(to, 1)
	if cost < lowest && s.canMove(p, slot, to) {
		return to, cost
	}
	return best, lowest
}

func (s *search) apply(p *partition, slot, to int) {
	s.weigh(p, p.replicas[slot], -1)
	s.weigh(p, to, 1)
	s.move(p, slot, to)
}

// weigh records that a replica of the topic at hand arrives at a broker, or with a sign of -1 leaves it.
func (s *search) weigh(p *partition, b int, sign float64) {
	size := s.size(p)
	s.crowded += sign * s.crowding(b, max(0, sign))
	s.scales[b].held += sign
	s.scales[b].add(sign*size, sign)
	if !slices.Contains(p.home, b) {
		s.copied += sign * size
	}
}
