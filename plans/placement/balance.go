package placement

import "slices"

// outcome is what balancing leaves for the result to report.
type outcome struct {
	floorBytes int64
	// goals measures the final layout. It is nil in a plan for leaders only.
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
	if l.request.rebalances() {
		l.rebalance(&result)
		result.floorBytes = max(result.floorBytes, result.goals.deficitBytes(0))
	} else {
		result.goals = l.placeCopies()
		// The search can drop a partition's last lagging replica, and only then can its racks be repaired.
		placedBytes := l.copiedBytes
		if len(l.request.Drain) == 0 && l.repairRacks() {
			result.floorBytes += l.copiedBytes - placedBytes
			result.goals = l.placeCopies()
		}
	}
	result.needsSecondPlan = len(l.request.Drain) == 0 && !result.budgetSpent && l.wouldGainFromFreedRoom()
	return result
}

// placeCopies chooses the best brokers for the copies that must be made, and makes no more.
func (l *layout) placeCopies() *search {
	s := newSearch(l, false)
	if s.movable > 0 {
		s.converge()
	}
	return s
}

// rebalance balances the layout fully if the budget allows, and otherwise spends the budget.
func (l *layout) rebalance(result *outcome) {
	start, budgetBytes := l.save(), l.request.MaxBytes
	if budgetBytes == 0 || newSearch(l, true).deficitBytes(1) <= budgetBytes {
		l.request.MaxBytes = 0
		result.goals = l.converge()
		l.request.MaxBytes = budgetBytes
		if budgetBytes == 0 || l.copiedBytes <= budgetBytes {
			return
		}
		l.restore(start)
		for i := range l.partitions {
			copy(l.partitions[i].home, l.partitions[i].origin)
		}
	}
	l.spreadHeavy()
	result.goals, result.budgetSpent = newSearch(l, true), true
	result.goals.spend()
}

// converge searches until a search from the result, as if it had been executed,
// gains too little. That last search is the one that planning again would
// make, which is why planning again gives an empty plan.
func (l *layout) converge() *search {
	l.spreadHeavy()
	underWay := slices.ContainsFunc(l.partitions, func(p partition) bool { return p.changesBrokers() })
	if underWay {
		// Until they count as executed, the copies so far can be redirected for free.
		if _, improved := l.improve(true); !improved {
			l.placeCopies()
		}
	}
	for round := range maxRounds {
		l.spreadHeavy()
		l.assumeExecuted()
		if goals, improved := l.improve(underWay || round > 0); !improved {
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

// margin is the part of the disk tolerance that a plan must get within, so
// that sizes can drift without calling for another.
const margin = 0.9

// improve runs one search and keeps it if it gains enough. A plan that is
// under way is eager: it takes every gain that would start a plan, and some
// smaller ones. The search returned measures the layout.
func (l *layout) improve(eager bool) (goals *search, improved bool) {
	s := newSearch(l, true)
	if s.movable == 0 || s.isEven(margin) || !eager && s.isEven(1) {
		return s, false
	}
	start, before, wasLevel := l.save(), s.unevenness(), s.isLevel(1)
	s = s.convergeInOrder()
	even, gain, least := s.isEven(margin), s.gainSince(before), s.leastGain(before)
	switch level, many := s.isLevel(1), s.movable > fewReplicas; {
	case many && level && !wasLevel:
		return s, true
	case many && wasLevel && !level && gain <= before/2:
		// A little topic spread is not worth uneven disks or counts.
	case eager && (even || gain > least/2):
		return s, true
	case even && many, gain > max(least, before/2):
		return s, true
	case (even || gain > least) && l.descentGains(start, least):
		// Among few replicas, a search can gain a little by luck after the
		// slightest drift. Plain descent has no luck, so it must agree.
		return s, true
	}
	l.restore(start)
	return newSearch(l, true), false
}

// convergeInOrder converges, and if topic spread is left competing with disks
// or counts, sees whether giving way would level them. Among few replicas it is
// their sizes that keep loads uneven. The search returned measures the layout.
func (s *search) convergeInOrder() *search {
	s.converge()
	if s.isLevel(margin) || !s.isCrowded() || s.movable <= fewReplicas {
		return s
	}
	compromise, copied := s.save(), s.copied
	if s.insist(); s.isLevel(1) {
		return s
	}
	s.restore(compromise)
	s = newSearch(s.layout, s.rebalancing)
	s.copied = copied
	return s
}

// gainSince returns the fall in unevenness, less the copying that it took.
func (s *search) gainSince(before float64) float64 { return before - s.unevenness() - s.copied }

// leastGain returns the smallest gain that justifies a plan: one broker's disk
// tolerance, and a noticeable part of what is wrong.
func (s *search) leastGain(unevenness float64) float64 {
	return max(diskWorth*tolerance*s.bytesPerWeight()/s.unitBytes, unevenness/25)
}

// descentGains reports whether, from a saved layout, moves that gain at once
// are enough to meet the goals or to gain this much.
func (l *layout) descentGains(start []int, least float64) bool {
	defer l.restore(l.save())
	l.restore(start)
	s := newSearch(l, true)
	before := s.unevenness()
	s.crowdingPrice = crowdingWorth
	s.polish()
	return s.isEven(margin) || s.gainSince(before) > least
}

// wouldGainFromFreedRoom reports whether the disk ceiling holds back moves
// that will fit once the plan's departing replicas are deleted.
func (l *layout) wouldGainFromFreedRoom() bool {
	if !slices.ContainsFunc(l.open, func(b int) bool { return l.brokers[b].ranOutOfRoom }) {
		return false
	}
	start, brokers := l.save(), slices.Clone(l.brokers)
	for _, i := range l.open {
		b := &l.brokers[i]
		b.roomBytes += b.startBytes + b.receivedBytes - b.load.Bytes
	}
	l.repairRacks()
	if l.request.rebalances() {
		l.spreadHeavy()
		l.improve(false)
	}
	gains := !slices.Equal(start, l.save())
	l.restore(start)
	copy(l.brokers, brokers)
	return gains
}

// deficitBytes returns what brokers lacked before the plan, to be within this
// many tolerances of their share.
func (s *search) deficitBytes(tolerances float64) int64 {
	deficit := 0.0
	for _, b := range s.open {
		disk := &s.scales[b].disk
		deficit += max(0, (disk.share-tolerances*disk.tolerance)*s.unitBytes-float64(s.brokers[b].startBytes))
	}
	return int64(deficit + 0.5)
}
