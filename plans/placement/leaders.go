package placement

import (
	"math/rand/v2"
	"slices"
)

// orderReplicas puts each list back in its original order, with new brokers
// in the places of those that left, and counts the preferred leaders.
func (l *layout) orderReplicas() {
	for i := range l.partitions {
		p := &l.partitions[i]
		if p.changesBrokers() {
			p.replicas = l.inOriginalOrder(p)
			if slot := slices.IndexFunc(p.replicas, p.canLead); slot > 0 {
				toFront(p.replicas, slot)
			}
		} else {
			copy(p.replicas, p.origin)
		}
		l.brokers[p.replicas[0]].load.Leaders++
	}
}

func (l *layout) inOriginalOrder(p *partition) []int {
	added := slices.DeleteFunc(slices.Clone(p.replicas), func(b int) bool { return slices.Contains(p.origin, b) })
	ordered := make([]int, 0, len(p.replicas))
	for _, b := range p.origin {
		if p.holds(b) {
			ordered = append(ordered, b)
		} else if len(added) > 0 {
			heir := max(0, slices.Index(added, l.brokers[b].replacement))
			ordered = append(ordered, added[heir])
			added = slices.Delete(added, heir, heir+1)
		}
	}
	return append(ordered, added...)
}

// canLead reports whether a replica will be in sync once the plan has run.
func (p *partition) canLead(b int) bool { return !slices.Contains(p.stale, b) }

func toFront[T ~int | ~int32](list []T, slot int) {
	first := list[slot]
	copy(list[1:], list[:slot])
	list[0] = first
}

// leaderShare returns an open broker's even number of preferred leaders.
func (l *layout) leaderShare() float64 {
	total := 0
	for _, b := range l.open {
		total += l.brokers[b].load.Leaders
	}
	return float64(total) / float64(max(1, len(l.open)))
}

// unevenLeaders returns the open brokers that lead too many or too few partitions.
func (l *layout) unevenLeaders() []int {
	even := wholeRange(l.leaderShare(), tolerance)
	return slices.DeleteFunc(slices.Clone(l.open), func(b int) bool {
		leaders := float64(l.brokers[b].load.Leaders)
		return even.clamp(leaders) == leaders
	})
}

// balanceLeaders makes the counts of preferred leaders as even as the replica
// lists allow, unless they are within tolerance already.
func (l *layout) balanceLeaders() {
	if len(l.unevenLeaders()) == 0 {
		return
	}
	g := newLeaderGraph(l)
	share := l.leaderShare()
	// Going straight from above the share to below it takes the fewest reorders.
	g.level(func(from, to int) bool { return from-to > 1 && float64(from) > share && float64(to) < share })
	g.level(func(from, to int) bool { return from-to > 1 })
}

// leaderGraph links each broker to those that it could hand a leadership to.
type leaderGraph struct {
	*layout
	links [][]*link
	index map[[2]int]*link
}

// link lists partitions that one broker led, and another could, when they were added.
type link struct {
	from, to   int
	partitions []*partition
}

func newLeaderGraph(l *layout) *leaderGraph {
	g := &leaderGraph{layout: l, links: make([][]*link, len(l.brokers)), index: map[[2]int]*link{}}
	var still, moved []*partition
	for i := range l.partitions {
		switch p := &l.partitions[i]; {
		case p.locked:
		case p.changesBrokers():
			moved = append(moved, p)
		default:
			still = append(still, p)
		}
	}
	// Links are used from the end, so partitions that move anyway go last.
	// Shuffling spreads the reorders over the topics.
	random := rand.NewPCG(1, 1)
	for _, group := range [][]*partition{still, moved} {
		for i := range group {
			j := pick(random, i+1)
			group[i], group[j] = group[j], group[i]
		}
		for _, p := range group {
			g.connect(p)
		}
	}
	return g
}

func (g *leaderGraph) connect(p *partition) {
	from := p.replicas[0]
	for _, to := range p.replicas[1:] {
		if !p.canLead(to) {
			continue
		}
		k := g.index[[2]int{from, to}]
		if k == nil {
			k = &link{from: from, to: to}
			g.index[[2]int{from, to}] = k
			g.links[from] = append(g.links[from], k)
		}
		k.partitions = append(k.partitions, p)
	}
}

// next returns a partition that can still be handed along the link, or nil.
func (k *link) next() *partition {
	for ; len(k.partitions) > 0; k.partitions = k.partitions[:len(k.partitions)-1] {
		if p := k.partitions[len(k.partitions)-1]; p.replicas[0] == k.from {
			return p
		}
	}
	return nil
}

func (g *leaderGraph) leaders(b int) int { return g.brokers[b].load.Leaders }

// level passes leaderships from the busiest brokers along chains of links, for
// as long as a chain's two ends have counts that are worth evening.
func (g *leaderGraph) level(worthwhile func(from, to int) bool) {
	givers := slices.Clone(g.open)
	via := make([]*link, len(g.brokers))
	for len(givers) > 0 {
		from := slices.MaxFunc(givers, func(a, b int) int { return g.leaders(a) - g.leaders(b) })
		clear(via)
		to := g.nearestTaker(from, via, worthwhile)
		if to == none {
			// Whatever this broker reaches leads no more than it does, and reaches no further.
			givers = slices.DeleteFunc(givers, func(b int) bool { return b == from || via[b] != nil })
			continue
		}
		g.brokers[from].load.Leaders--
		g.brokers[to].load.Leaders++
		for ; to != from; to = via[to].from {
			p := via[to].next()
			toFront(p.replicas, slices.Index(p.replicas, to))
			g.connect(p)
		}
	}
}

// nearestTaker searches breadth first, and records in via how it reached each broker.
func (g *leaderGraph) nearestTaker(from int, via []*link, worthwhile func(from, to int) bool) int {
	for queue := []int{from}; len(queue) > 0; queue = queue[1:] {
		var best *link
		for _, k := range g.links[queue[0]] {
			better := best == nil || g.leaders(k.to) < g.leaders(best.to)
			if better && worthwhile(g.leaders(from), g.leaders(k.to)) && k.next() != nil {
				best = k
			}
		}
		if best != nil {
			via[best.to] = best
			return best.to
		}
		for _, k := range g.links[queue[0]] {
			if k.to != from && via[k.to] == nil && k.next() != nil {
				via[k.to] = k
				queue = append(queue, k.to)
			}
		}
	}
	return none
}
