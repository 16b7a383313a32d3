package placement

import "math"

const (
	// Going from soft goals to hard ones takes as many passes, within these
	// bounds, as make this many visits to a replica.
	fewestSweeps, mostSweeps, visits = 24, 72, 3_000_000
	// insistence multiplies the worth of disks and counts when topic spread has outbid them.
	insistence = 16.0
	// softest and hardest are the distances from a share, as a fraction of it,
	// at which the first and last of those passes charge a goal's whole worth.
	softest, hardest = 16.0, 0.1
	// spendSweeps is how many passes it takes to go from dear copying to cheap.
	spendSweeps = 32
	// polishSweeps bounds the passes at the true cost.
	polishSweeps = 8
)

// between returns the point at a fraction of the way along a geometric series.
func between(first, last, progress float64) float64 { return first * math.Pow(last/first, progress) }

func (s *search) soften(fraction float64) {
	for _, b := range s.open {
		s.scales[b].disk.soften(fraction)
		s.scales[b].count.soften(fraction)
		s.scales[b].add(0, 0)
	}
}

// converge meets the goals for the least copying. Goals start soft, so that a
// good move is not barred by a full broker that a later move would relieve.
// After each pass a broker's prices rise or fall by how far it missed.
func (s *search) converge() { s.harden(softest) }

// insist converges with disks and counts worth so much that topic spread, the
// lesser goal, has to give way. The charges start no steeper than usual.
func (s *search) insist() {
	s.scaleWorth(insistence)
	s.harden(insistence * softest)
	s.scaleWorth(1 / insistence)
}

func (s *search) scaleWorth(factor float64) {
	for _, b := range s.open {
		s.scales[b].disk.scaleWorth(factor)
		s.scales[b].count.scaleWorth(factor)
	}
}

// harden makes the passes of converge, starting from this softness.
func (s *search) harden(from float64) {
	sweeps := max(fewestSweeps, min(mostSweeps, visits/s.movable))
	s.crowdingPrice = 0.5
	for pass := range sweeps {
		progress := float64(pass) / float64(sweeps-1)
		s.soften(between(from, hardest, progress))
		s.sweep()
		for _, b := range s.open {
			s.scales[b].disk.learn()
			s.scales[b].count.learn()
		}
		step := between(1.6, 1.1, progress)
		miss := bound{1 / step, step}.clamp(s.crowded / (crowdingAim * s.replicas))
		s.crowdingPrice = bound{0.02, crowdingWorth}.clamp(s.crowdingPrice * miss)
	}
	s.polish()
}

// spend uses a budget too small to meet the goals. Copying starts dear and
// gets cheaper, so the moves that gain most for each byte are made first.
func (s *search) spend() {
	s.crowdingPrice = 0.02
	s.soften(softest)
	for pass := range spendSweeps {
		s.copyPrice = between(diskWorth/2, 0.01, float64(pass)/(spendSweeps-1))
		s.sweep()
	}
	s.copyPrice = 1
	s.polish()
}

// polish descends on the true cost, which also takes back copies that gain nothing.
func (s *search) polish() {
	s.soften(0)
	for range polishSweeps {
		pressing := s.isCrowded() && s.crowdingPrice < crowdingWorth
		if pressing {
			s.crowdingPrice = min(crowdingWorth, 1.5*s.crowdingPrice)
		}
		if s.sweep()+s.trade() <= s.movable/5000 && !pressing {
			return
		}
	}
}
