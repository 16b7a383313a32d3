package placement

import "slices"

// outcome is what balancing leaves for the result to report.
type outcome struct {
	floorBytes int64
	// goals measures the final layout. It is nil when no replica could move.
	goals *search
	// budgetSpent and needsSecondPlan say why another plan would do more.
	budgetSpent, needsSecondPlan bool
}

// maxRounds bounds the searches in one plan. Each must gain, so few are needed.
const maxRounds = 12

// balance repairs rack spread, then evens out the load as far as the request allows.
func (l *layout) balance() outcome {
	if len(l.request.Drain) == 0 {
		l.repairRacks()
	}
	result := outcome{floorBytes: l.copiedBytes}
	result.goals = newSearch(l, false)
	if result.goals.movable > 0 {
		result.goals.converge()
	}
	if l.request.rebalances() {
		l.rebalance(&result)
	}
	return result
}

// rebalance searches without regard to the budget, and starts again within it
// if that copies too much.
func (l *layout) rebalance(result *outcome) {
	start, budgetBytes := l.save(), l.request.MaxBytes
	l.request.MaxBytes = 0
	result.goals = l.settle()
	l.request.MaxBytes = budgetBytes
	result.floorBytes = max(result.floorBytes, result.goals.deficitBytes())
	if budgetBytes > 0 && l.copiedBytes > budgetBytes {
		l.restore(start)
		for i := range l.partitions {
			copy(l.partitions[i].home, l.partitions[i].origin)
		}
		l.spreadHeavy()
		result.goals, result.budgetSpent = newSearch(l, true), true
		result.goals.spend()
		return
	}
	result.needsSecondPlan = !result.goals.isEven(1) && l.wouldGainFromFreedRoom()
}

// settle searches until a search from the result, as if it had been executed,
// gains too little. That last search is the one that planning again would
// make, which is why planning again gives an empty plan.
func (l *layout) settle() *search {
	for round := range maxRounds {
		l.spreadHeavy()
		changed := round > 0 || slices.ContainsFunc(l.partitions, func(p partition) bool { return p.changesBrokers() })
		if round == 0 && changed {
			l.improve(true) // while the required copies can still be redirected for free
			l.spreadHeavy()
		}
		l.assumeExecuted()
		if goals, improved := l.improve(changed); !improved {
			return goals
		}
	}
	return newSearch(l, true)
}

// assumeExecuted makes the present layout home. Sorting the lists keeps their
// order, which the choice of leaders changes, from steering the search.
func (l *layout) assumeExecuted() {
	for i := range l.partitions {
		p := &l.partitions[i]
		slices.Sort(p.replicas)
		copy(p.home, p.replicas)
	}
}

// improve runs one search and keeps it if it gains enough. A plan that is
// under way is eager: it takes smaller gains than would start a plan, which
// leaves a margin for sizes to drift. The search returned measures the layout.
func (l *layout) improve(eager bool) (goals *search, improved bool) {
	const margin = 0.9
	trigger, demand := 1.0, 1.0
	if eager {
		trigger, demand = margin, 0.5
	}
	s := newSearch(l, true)
	if s.movable == 0 || s.isEven(trigger) {
		return s, false
	}
	start, before := l.save(), s.unevenness()
	s.converge()
	oneTolerance := diskWorth * tolerance * l.bytesPerWeight() / s.unitBytes
	gain := before - s.unevenness() - s.copied
	if s.isEven(margin) || gain > demand*max(min(oneTolerance, countWorth+oneTolerance/2), before/25) {
		return s, true
	}
	l.restore(start)
	return newSearch(l, true), false
}

// wouldGainFromFreedRoom reports whether the disk ceiling holds back moves
// that will fit once the plan's departing replicas are deleted.
func (l *layout) wouldGainFromFreedRoom() bool {
	credit := func(sign int64, freed []int64) {
		for b := range l.brokers {
			l.brokers[b].roomBytes += sign * freed[b]
		}
	}
	freed := make([]int64, len(l.brokers))
	matters := false
	for _, i := range l.open {
		b := &l.brokers[i]
		freed[i] = b.before.Bytes + b.receivedBytes - b.load.Bytes
		matters = matters || freed[i] > 0 && b.capacityBytes > 0
	}
	if !matters {
		return false
	}
	start := l.save()
	credit(1, freed)
	l.repairRacks()
	l.spreadHeavy()
	gains := !slices.Equal(start, l.save())
	if !gains {
		_, gains = l.improve(false)
	}
	credit(-1, freed)
	l.restore(start)
	return gains
}

// deficitBytes returns how far the brokers that began below their share were from it.
func (s *search) deficitBytes() int64 {
	deficit := 0.0
	for _, b := range s.open {
		deficit += max(0, s.scales[b].disk.share*s.unitBytes-float64(s.brokers[b].before.Bytes))
	}
	return int64(deficit + 0.5)
}
