package placement

import (
	"fmt"
	"slices"

	"kops/ops"
)

// notes says what the plan leaves alone or uneven, and why.
func (l *layout) notes(balanced outcome) []string {
	notes := slices.Concat(l.partitionNotes(l.rackLossOf), l.partitionNotes(l.remarkOn), l.brokerNotes())
	if balanced.goals != nil {
		notes = append(notes, balanced.goals.evennessNotes(balanced)...)
	}
	if uneven := l.unevenLeaders(); len(uneven) > 0 {
		notes = append(notes, fmt.Sprintf("Preferred leaders stay uneven on %s: no reordering of the lists in scope does better.", l.listBrokers(uneven)))
	}
	return notes
}

// partitionNotes groups the partitions by their remark.
func (l *layout) partitionNotes(remarkOn func(*partition) string) []string {
	var order []string
	groups := map[string][]*partition{}
	for i := range l.partitions {
		p := &l.partitions[i]
		if format := remarkOn(p); format != "" {
			if groups[format] == nil {
				order = append(order, format)
			}
			groups[format] = append(groups[format], p)
		}
	}
	for i, format := range order {
		order[i] = fmt.Sprintf(format, listPartitions(groups[format]))
	}
	return order
}

// rackLossOf is a remark of its own, so that no other can hide it.
func (l *layout) rackLossOf(p *partition) string {
	switch {
	case !p.topic.inScope || !l.mustChange(p) || l.keepsRacks(p):
	case l.guardRefuses(p, p.replicas):
		return "The failure of a rack will leave fewer replicas of %s than now: too few brokers remain in other racks."
	case l.lowersSurvivors(p):
		return "The repair of %s cannot restore the rack spread: too few brokers in other racks can take a replica."
	}
	return ""
}

// remarkOn returns a sentence with a place for the partitions that it applies to, or "".
func (l *layout) remarkOn(p *partition) string {
	switch {
	case !p.topic.inScope:
		return ""
	case p.source.IsMoving():
		return "Left %s alone: a reassignment is in progress."
	case p.source.IsOffline():
		return "Left %s alone: an offline partition cannot be copied."
	case p.locked:
		return "Left %s alone: Kafka rejects any list that names a cordoned broker."
	case l.request.LeadersOnly:
		return ""
	case !p.isHealthy() && p.changesBrokers():
		return "The move of %s may not finish until a replica that is down or lagging is back in sync."
	case slices.ContainsFunc(p.origin, func(b int) bool { return l.brokers[b].Cordoned && !l.brokers[b].leaving }):
		return "Also moved %s off a cordoned broker: Kafka rejects any list that names one."
	case !p.isHealthy() && l.request.rebalances():
		return "Copied nothing of %s: a move would wait for a replica that is down or lagging. Drain a broker that is gone for good."
	case l.doubledSlot(p) == none:
		return ""
	case len(l.request.Drain) > 0:
		return "Rack spread stays narrow for %s: a drain copies only the drained replicas. A rebalance repairs it."
	}
	return "Rack spread stays narrow for %s: the budget, a full disk or a replica out of sync is in the way."
}

func (l *layout) brokerNotes() []string {
	var rackless, full, unusable []int
	for i := range l.brokers {
		b := &l.brokers[i]
		if b.open && b.Rack == "" && l.openRacks > 1 {
			rackless = append(rackless, i)
		}
		if b.open && float64(b.load.Bytes) > b.bytesBelow(ops.DiskCeiling) {
			full = append(full, i)
		}
		if !b.open && slices.Contains(l.request.Brokers, b.ID) {
			unusable = append(unusable, i)
		}
	}
	var notes []string
	if len(rackless) > 0 {
		notes = append(notes, fmt.Sprintf("No rack is set on %s. Brokers with no rack count together as one rack.", l.listBrokers(rackless)))
	}
	if len(unusable) > 0 {
		notes = append(notes, fmt.Sprintf("Placed nothing on %s of the broker list: down or cordoned.", l.listBrokers(unusable)))
	}
	if len(full) > 0 {
		notes = append(notes, fmt.Sprintf("Disk use stays above %.0f%% on %s.", 100*ops.DiskCeiling, l.listBrokers(full)))
	}
	return notes
}

func (s *search) evennessNotes(balanced outcome) []string {
	var notes []string
	why := s.hindrance(balanced)
	if uneven := s.unevenBrokers(); len(uneven) > 0 {
		notes = append(notes, fmt.Sprintf("Disk use or replica counts stay uneven on %s: %s.", s.listBrokers(uneven), why))
	}
	if s.isCrowded() && s.request.rebalances() {
		notes = append(notes, fmt.Sprintf("%.1f%% of replicas stay on brokers with more than their share of the topic: %s.", 100*s.crowded/s.replicas, why))
	}
	var oversized []*partition
	evenBytes := s.bytesPerWeight()
	for i := range s.partitions {
		if p := &s.partitions[i]; p.topic.inScope && p.sizeBytes > s.heavyBytes && float64(p.sizeBytes) > evenBytes*(1+tolerance) {
			oversized = append(oversized, p)
		}
	}
	if len(oversized) > 0 {
		notes = append(notes, fmt.Sprintf("Disks cannot be even: a replica of %s is larger than a broker's fair share.", listPartitions(oversized)))
	}
	if s.request.rebalances() && s.copiedBytes > balanced.floorBytes+balanced.floorBytes/10 {
		notes = append(notes,
			"The plan copies more than the floor, which counts disks alone: it also evens replica counts and spreads each topic. A budget limits that.")
	}
	if balanced.needsSecondPlan {
		notes = append(notes, "Some moves fit only once this plan has freed disk space. Plan again after it has run.")
	}
	return notes
}

func (s *search) unevenBrokers() []int {
	return slices.DeleteFunc(slices.Clone(s.open), func(b int) bool {
		return s.scales[b].disk.isEven(1) && s.scales[b].count.isEven(1)
	})
}

// hindrance says why the plan stops short of evenness.
func (s *search) hindrance(balanced outcome) string {
	switch {
	case balanced.budgetSpent:
		return "the budget allows no more"
	case len(s.request.Drain) > 0:
		return "a drain copies only the drained replicas"
	case s.request.ReplicationFactor > 0:
		return "a change of replication factor copies only what it must"
	}
	return "no further move that racks and disks allow is worth its copying"
}

func listPartitions(partitions []*partition) string {
	names := make([]string, len(partitions))
	for i, p := range partitions {
		names[i] = p.key().String()
	}
	return list("partition", names)
}

func (l *layout) listBrokers(brokers []int) string {
	names := make([]string, len(brokers))
	for i, b := range brokers {
		names[i] = l.brokers[b].ID.String()
	}
	return list("broker", names)
}

// list writes "broker 4", or "7 brokers (1, 2, 3, 4, 5 and 2 more)".
func list(noun string, names []string) string {
	if len(names) == 1 {
		return noun + " " + names[0]
	}
	return fmt.Sprintf("%s (%s)", ops.Count(len(names), noun), ops.Some(names))
}
