package placement

import (
	"cmp"
	"math"
	"slices"

	"kops/ops"
)

// heavyBytes returns the size above which a replica is more than half of a
// broker's share. The search cannot move such a replica, because the receiver
// is worse off until it has shed many others. So they are placed first.
func (l *layout) heavyBytes() int64 {
	return int64(max(l.noiseBytes(), l.bytesPerWeight()/2))
}

// bytesPerWeight returns the even share of a broker with an average disk.
func (l *layout) bytesPerWeight() float64 {
	var bytes, weight float64
	for _, b := range l.open {
		bytes += float64(l.brokers[b].load.Bytes)
		weight += l.brokers[b].weight
	}
	return bytes / math.Max(weight, rounding)
}

// spreadHeavy moves heavy replicas off brokers that would be over their share
// even with nothing else that can move.
func (l *layout) spreadHeavy() {
	var heavy []*partition
	heavyBytes, evenBytes := l.heavyBytes(), l.bytesPerWeight()
	base := make([]float64, len(l.brokers))
	for i := range l.partitions {
		p := &l.partitions[i]
		movable := !p.locked && p.isHealthy()
		if movable && p.sizeBytes <= heavyBytes {
			continue
		}
		if movable {
			heavy = append(heavy, p)
		}
		for _, b := range p.replicas {
			base[b] += float64(p.sizeBytes)
		}
	}
	slices.SortStableFunc(heavy, func(a, b *partition) int { return cmp.Compare(b.sizeBytes, a.sizeBytes) })
	for moved := true; moved; {
		moved = false
		for _, p := range heavy {
			for slot, from := range p.replicas {
				if to := l.lighterBroker(p, slot, base, evenBytes); to != none {
					base[from] -= float64(p.sizeBytes)
					base[to] += float64(p.sizeBytes)
					l.move(p, slot, to)
					moved = true
				}
			}
		}
	}
}

// lighterBroker returns where a heavy replica would sit clearly better, or none.
func (l *layout) lighterBroker(p *partition, slot int, base []float64, evenBytes float64) int {
	const clearGain = 5 * tolerance
	fill := func(b int, moreBytes int64) float64 {
		bytes := base[b] + float64(moreBytes)
		if bytes > l.brokers[b].bytesBelow(ops.DiskCeiling) {
			return math.Inf(1)
		}
		return bytes / l.brokers[b].weight
	}
	now := fill(p.replicas[slot], 0)
	if now <= evenBytes*(1+clearGain) {
		return none
	}
	best, lowest := none, now*(1-clearGain)
	for _, to := range l.open {
		then := fill(to, p.sizeBytes)
		emptier := best != none && then == lowest && l.brokers[to].load.Bytes < l.brokers[best].load.Bytes
		if (then < lowest || emptier) && l.canMove(p, slot, to) {
			best, lowest = to, then
		}
	}
	return best
}
