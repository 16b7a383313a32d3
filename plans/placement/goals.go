package placement

import (
	"math"
	"slices"

	"kops/ops"
)

const (
	// tolerance is how far from its share a broker may be and count as even.
	tolerance = 0.01
	// diskAim is tighter than tolerance, so that drifting sizes start no new plan.
	diskAim = 0.008
	// countAim need leave no such margin, as counts do not drift.
	countAim = 0.0099
	// placingAim stands for countAim where only required copies move. The shares
	// are then off the even ones already, by what those copies cannot reach.
	placingAim = 0.002
	// receiveAim is how far from even the bytes received in a drain may be.
	receiveAim = 0.05
	// crowdingTolerance is the part of all replicas that may be crowded.
	crowdingTolerance = 0.005
	crowdingAim       = 0.0049

	// The worth of a goal is how much copying a unit of unevenness justifies.
	// Where goals conflict, the one worth more wins.
	diskWorth     = 16.0
	countWorth    = 8.0
	crowdingWorth = 7.0
)

// noiseBytes is a difference in disk use too small to copy anything for.
func (b *broker) noiseBytes() float64 {
	if b.capacityBytes == 0 {
		return 1 << 20
	}
	return float64(b.capacityBytes) / 10_000
}

// noiseBytes returns the largest noise of any open broker.
func (l *layout) noiseBytes() (bytes float64) {
	for _, b := range l.open {
		bytes = max(bytes, l.brokers[b].noiseBytes())
	}
	return bytes
}

// bytesBelow returns the replica bytes that would fill the disk to a fraction.
func (b *broker) bytesBelow(fraction float64) float64 {
	if b.capacityBytes == 0 {
		return math.Inf(1)
	}
	return fraction*float64(b.capacityBytes) - float64(b.foreignBytes)
}

// roams reports whether a replica may go to any broker.
func (s *search) roams(p *partition, slot int) bool {
	b := p.replicas[slot]
	switch {
	case p.locked || !s.brokers[b].open:
		return false
	case s.rebalancing && p.sizeBytes > s.heavyBytes:
		return false
	case !slices.Contains(p.home, b):
		return !slices.Contains(s.request.ReplaceWith, s.brokers[b].ID)
	}
	return s.rebalancing && p.isHealthy()
}

// tradesPlaces reports whether a replica may go in place of one that a lower factor dropped.
func (s *search) tradesPlaces(p *partition, slot int) bool {
	return len(p.replicas) < len(p.home) && s.brokers[p.replicas[slot]].open
}

func (s *search) mayMove(p *partition, slot int) bool {
	return s.roams(p, slot) || s.tradesPlaces(p, slot)
}

func (s *search) weight(b int) float64 { return s.brokers[b].weight }

// setGoals gives every open broker its share of replicas and of bytes.
func (s *search) setGoals() {
	counts := newLimits(s.layout, s.mayMove, func(*partition) float64 { return 1 })
	bytes := newLimits(s.layout, s.mayMove, func(p *partition) float64 { return float64(p.sizeBytes) })
	var movableBytes float64
	for _, b := range s.open {
		movableBytes += bytes.movable[b]
		s.movable += int(counts.movable[b])
	}
	// Replicas that are all but empty are cheap to copy, whatever their average.
	s.unitBytes = max(1, s.noiseBytes()/16, movableBytes/float64(max(1, s.movable)))
	s.setCountGoals(counts)
	if s.request.ThrottleAware && len(s.request.Drain) > 0 {
		s.setReceiveGoals(bytes)
	} else {
		s.setDiskGoals(bytes)
	}
}

func (s *search) setCountGoals(counts *limits) {
	shares, worth, aim := counts.shares(s.weight), countWorth, countAim
	if !s.rebalancing {
		// With few replicas to choose from, disks and topics stay uneven and pull
		// together against the counts, which small replicas can still make even.
		worth, aim = countWorth+crowdingWorth, placingAim
	}
	for _, b := range s.open {
		g := newGauge(float64(s.brokers[b].load.Replicas), shares[b], worth)
		g.aim, g.tolerance = wholeRange(g.share, aim), tolerance*g.share
		s.scales[b].count, s.scales[b].portion = g, shares[b]/max(1, counts.total)
	}
}

func (s *search) setDiskGoals(bytes *limits) {
	// A disk that other data has filled gets a smaller share.
	for _, fraction := range []float64{ops.DiskAdvice, ops.DiskCeiling} {
		if bytes.capAt(func(b int) float64 { return s.brokers[b].bytesBelow(fraction) }) {
			break
		}
	}
	shares := bytes.shares(s.weight)
	for _, b := range s.open {
		g := newGauge(float64(s.brokers[b].load.Bytes)/s.unitBytes, shares[b]/s.unitBytes, diskWorth)
		noise := s.brokers[b].noiseBytes() / s.unitBytes
		g.tolerance = max(tolerance*g.share, noise)
		slack := g.tolerance * diskAim / tolerance
		if !s.rebalancing {
			slack = noise // the copies are made anyway, so evenness is free
		}
		g.aim = bound{g.share - slack, g.share + slack}
		s.scales[b].disk = g
	}
}

// setReceiveGoals evens out the movable bytes alone, as if the disks began empty.
func (s *search) setReceiveGoals(bytes *limits) {
	bytes.countFixed(-1)
	bytes.capAt(func(b int) float64 { return float64(s.brokers[b].roomBytes) })
	shares := bytes.shares(func(int) float64 { return 1 })
	for _, b := range s.open {
		g := newGauge(bytes.movable[b]/s.unitBytes, shares[b]/s.unitBytes, 16*diskWorth)
		g.aim = bound{g.share * (1 - receiveAim), g.share * (1 + receiveAim)}
		s.scales[b].disk = g
	}
}

// unevenness returns the true cost of the layout, leaving aside its copying.
func (s *search) unevenness() float64 {
	s.soften(0)
	cost := crowdingWorth * max(0, s.crowded-crowdingAim*s.replicas)
	for _, b := range s.open {
		cost += s.scales[b].disk.cost + s.scales[b].count.cost
	}
	return cost
}

// isEven reports whether every goal is met, with disks within this fraction of their tolerance.
func (s *search) isEven(fraction float64) bool {
	return !s.isCrowded() && s.isLevel(fraction)
}

// isLevel is isEven for disks and replica counts alone.
func (s *search) isLevel(fraction float64) bool {
	return !slices.ContainsFunc(s.open, func(b int) bool {
		return !s.scales[b].disk.isEven(fraction) || !s.scales[b].count.isEven(1)
	})
}

func (s *search) isCrowded() bool { return s.crowded > crowdingTolerance*s.replicas }
