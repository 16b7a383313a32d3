package placement

import "math"

// bound is the range of load that a broker or a rack can end with.
type bound struct{ least, most float64 }

func (b bound) clamp(load float64) float64 { return max(b.least, min(b.most, load)) }

// limits holds what constrains one kind of load, bytes or replicas, on the open brokers.
type limits struct {
	layout *layout
	total  float64
	// fixed and movable split each broker's present load.
	fixed, movable []float64
	brokers, racks []bound
}

// newLimits works out how far the load could shift, given which slots may move.
func newLimits(l *layout, mayMove func(*partition, int) bool, amountOf func(*partition) float64) *limits {
	m := &limits{
		layout: l, fixed: make([]float64, len(l.brokers)), movable: make([]float64, len(l.brokers)),
		brokers: make([]bound, len(l.brokers)), racks: make([]bound, len(l.openByRack)),
	}
	var free []float64 // wholly movable partitions, summed by factor
	var staying []int
	var anywhere float64
	for i := range l.partitions {
		p := &l.partitions[i]
		amount := amountOf(p)
		staying = staying[:0]
		for slot, b := range p.replicas {
			if mayMove(p, slot) {
				m.movable[b] += amount
			} else {
				m.fixed[b] += amount
				staying = append(staying, b)
			}
		}
		moving := len(p.replicas) - len(staying)
		if moving == 0 {
			continue
		}
		anywhere += amount
		for _, b := range staying {
			m.brokers[b].most -= amount
		}
		if len(staying) > 0 {
			m.addToRacks(staying, moving, amount)
			continue
		}
		for len(free) <= moving {
			free = append(free, 0)
		}
		free[moving] += amount
	}
	for factor, amount := range free {
		m.addToRacks(nil, factor, amount)
	}
	for _, b := range l.open {
		m.total += m.movable[b]
		m.brokers[b].most += anywhere // a broker can hold each partition once
	}
	m.countFixed(1)
	return m
}

// addToRacks applies the rack rule to the movable replicas of one partition.
// They fill the racks to one level, and any that are left over go one above it.
func (m *limits) addToRacks(staying []int, moving int, amount float64) {
	l := m.layout
	taken := func(rack, level int) int {
		return max(0, min(level-l.countInRack(staying, rack, none), l.freeInRack(staying, rack)))
	}
	level, placed := 0, 0
	for placed < moving && level < len(staying)+moving {
		next := 0
		for rack := range l.openByRack {
			next += taken(rack, level+1)
		}
		if next > moving {
			break
		}
		level, placed = level+1, next
	}
	highest := level
	if placed < moving {
		highest++
	}
	for rack := range l.openByRack {
		m.racks[rack].least += amount * float64(taken(rack, level))
		m.racks[rack].most += amount * float64(taken(rack, highest))
	}
}

// countFixed adds the fixed load to the bounds, or with a sign of -1 takes it out.
func (m *limits) countFixed(sign float64) {
	for _, b := range m.layout.open {
		fixed := sign * m.fixed[b]
		m.total += fixed
		for _, bound := range []*bound{&m.brokers[b], &m.racks[m.layout.brokers[b].rack]} {
			bound.least += fixed
			bound.most += fixed
		}
	}
}

// capAt lowers each broker's upper bound, unless the load would then not fit.
func (m *limits) capAt(most func(b int) float64) bool {
	capped := make([]bound, len(m.brokers))
	total := 0.0
	for rack, members := range m.layout.openByRack {
		room := 0.0
		for _, b := range members {
			capped[b] = bound{m.brokers[b].least, m.brokers[b].clamp(most(b))}
			room += capped[b].most
		}
		if room < m.racks[rack].least*(1-rounding) {
			return false
		}
		total += min(room, m.racks[rack].most)
	}
	if total < m.total*(1-rounding) {
		return false
	}
	m.brokers = capped
	return true
}

// shares returns each broker's load in the most even layout that the limits
// allow. Load rises like water: to one level across the racks, then within each.
func (m *limits) shares(weight func(b int) float64) []float64 {
	held := func(members []int, level float64) (sum float64) {
		for _, b := range members {
			sum += m.brokers[b].clamp(level * weight(b))
		}
		return sum
	}
	highest := 0.0
	for _, b := range m.layout.open {
		highest = max(highest, m.total/weight(b))
	}
	level := levelFor(m.total, highest, func(level float64) (sum float64) {
		for rack, members := range m.layout.openByRack {
			sum += m.racks[rack].clamp(held(members, level))
		}
		return sum
	})
	shares := make([]float64, len(m.brokers))
	for rack, members := range m.layout.openByRack {
		rackLoad := m.racks[rack].clamp(held(members, level))
		rackLevel := levelFor(rackLoad, highest, func(level float64) float64 { return held(members, level) })
		for _, b := range members {
			shares[b] = snap(m.brokers[b].clamp(rackLevel * weight(b)))
		}
	}
	return shares
}

// levelFor bisects for the level at which a rising function holds the load.
func levelFor(load, highest float64, held func(level float64) float64) float64 {
	low, high := 0.0, highest
	for range 64 {
		if middle := (low + high) / 2; held(middle) < load {
			low = middle
		} else {
			high = middle
		}
	}
	return high
}

// rounding is the relative error that sums of floats are allowed.
const rounding = 1e-9

// snap removes the error of bisection from a share that is a whole number.
func snap(share float64) float64 {
	if whole := math.Round(share); math.Abs(share-whole) <= rounding*max(1, whole) {
		return whole
	}
	return share
}
