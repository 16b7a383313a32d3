package placement_test

import (
	"slices"

	"kops/ops"
	"kops/plans/placement"
)

// The functions here judge racks by trying every case, with none of the product's code.

// withKnownRacks leaves out the dead brokers whose rack Kafka does not give.
func (c cluster) withKnownRacks(brokers ids) ids {
	return slices.DeleteFunc(slices.Clone(brokers), func(id ops.BrokerID) bool { return c.Broker(id).Down && c.Broker(id).Rack == "" })
}

// survivors fails each rack in turn, and returns the fewest brokers that are left.
func (c cluster) survivors(brokers ids) int {
	fewest := len(brokers)
	for _, failed := range brokers {
		left := 0
		for _, id := range brokers {
			if c.Broker(id).Rack != c.Broker(failed).Rack {
				left++
			}
		}
		fewest = min(fewest, left)
	}
	return fewest
}

// bestSurvivors tries every choice of this many brokers. It returns -1 if there are too few.
func (c cluster) bestSurvivors(among ids, count int) int {
	best := -1
	var choose func(chosen, rest ids)
	choose = func(chosen, rest ids) {
		if len(chosen) == count {
			best = max(best, c.survivors(chosen))
			return
		}
		for i, id := range rest {
			choose(append(chosen, id), rest[i+1:])
		}
	}
	choose(nil, among)
	return best
}

// lowersSurvivors reports whether a move loses tolerance of a rack's failure,
// whether or not the out-of-sync replicas that it keeps come back.
func (c cluster) lowersSurvivors(p *ops.Partition, to ids) bool {
	lowers := func(before, after ids) bool {
		before, after = c.withKnownRacks(before), c.withKnownRacks(after)
		return c.survivors(after) < c.bestSurvivors(before, min(len(before), len(after)))
	}
	missing := ops.Without(p.Replicas, p.ISR)
	dropped := ops.Without(missing, to)
	return lowers(ops.Without(p.Replicas, dropped), to) || lowers(p.ISR, ops.Without(to, missing))
}

// receivers returns the brokers on which the request lets new replicas go.
func (c cluster) receivers(r placement.Request) ids {
	var open ids
	for _, b := range c.Brokers {
		if !b.Down && !b.Cordoned && !c.mustLeave(r)(b.ID) {
			open = append(open, b.ID)
		}
	}
	return open
}

// rackFinding returns what the product's guard says about a move's racks.
func (c cluster) rackFinding(m ops.Move) (finding ops.Finding, found bool) {
	moves := []ops.Move{m}
	// The guard looks at the health of every topic that it is shown, which would be slow in a large cluster.
	alone := *c.Snapshot
	alone.Topics = []*ops.Topic{c.Topic(m.Topic)}
	for _, finding := range ops.Guard(&alone, ops.Batch(moves), ops.NewJob(moves)) {
		if finding.Code == ops.CodeFewerRacks {
			return finding, true
		}
	}
	return ops.Finding{}, false
}

func (c cluster) guardBlocksRacks(m ops.Move) bool {
	finding, found := c.rackFinding(m)
	return found && finding.Blocks()
}
