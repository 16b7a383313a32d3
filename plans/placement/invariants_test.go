package placement_test

import (
	"cmp"
	"slices"
	"testing"

	"kops/ops"
	"kops/plans/placement"
)

// check tests what must hold of any plan, with none of the planner's code.
func (c cluster) check(t *testing.T, r placement.Request, result placement.Result) {
	t.Helper()
	targets := map[ops.TopicPartition]ids{}
	for i, m := range result.Moves {
		if i > 0 && result.Moves[i-1].Compare(m.TopicPartition) >= 0 {
			t.Errorf("%s is out of order", m.TopicPartition)
		}
		if fault := cmp.Or(c.faultInMove(m), c.faultInRacks(r, m), c.faultInCopying(r, m)); fault != "" {
			t.Errorf("%s, from %v to %v: %s", m.TopicPartition, m.From, m.To, fault)
		}
		targets[m.TopicPartition] = m.To
	}
	for topic, p := range c.Partitions() {
		to, moved := targets[topic.Key(p)]
		if !moved {
			to = p.Target()
		}
		if r.Topics != nil && !slices.Contains(r.Topics, topic.Name) {
			if moved {
				t.Errorf("%s is out of scope", topic.Key(p))
			}
		} else if len(to) != cmp.Or(r.ReplicationFactor, len(p.Target())) || slices.ContainsFunc(to, c.mustLeave(r)) {
			t.Errorf("%s ends on %v, against the request", topic.Key(p), to)
		}
	}
	c.checkTotals(t, r, result)
}

func (c cluster) mustLeave(r placement.Request) func(ops.BrokerID) bool {
	return func(id ops.BrokerID) bool {
		return slices.Contains(r.Drain, id) || r.Brokers != nil && !slices.Contains(r.Brokers, id) && c.IsUp(id)
	}
}

func (c cluster) isCordoned(id ops.BrokerID) bool { return c.Broker(id).Cordoned }

// faultInMove returns why Kafka or the executor would reject a move, or "".
func (c cluster) faultInMove(m ops.Move) string {
	topic, p := c.Partition(m.TopicPartition)
	switch {
	case p.IsMoving() || p.IsOffline():
		return "the partition is moving or offline"
	case !slices.Equal(m.From, p.Replicas) || m.TopicID != topic.ID || m.ChangesFactor != (len(m.From) != len(m.To)):
		return "it misdescribes the partition"
	case slices.Equal(m.From, m.To):
		return "it changes nothing"
	case len(slices.Compact(slices.Sorted(slices.Values(m.To)))) != len(m.To):
		return "a broker repeats"
	case slices.ContainsFunc(m.To, c.isCordoned):
		return "it names a cordoned broker"
	case slices.ContainsFunc(m.Added(), func(id ops.BrokerID) bool { return !c.IsUp(id) }):
		return "it copies to a down broker"
	case len(m.To) < len(m.From) && len(m.To) < topic.MinISR():
		return "it goes below min ISR"
	case slices.Contains(p.OutOfSync(), m.To[0]):
		return "its preferred leader is out of sync"
	}
	return ""
}

// faultInRacks returns how a move loses more to a rack's failure than the request allows, or "".
func (c cluster) faultInRacks(r placement.Request, m ops.Move) string {
	_, p := c.Partition(m.TopicPartition)
	lowers := c.lowersSurvivors(p, m.To)
	switch {
	case lowers != c.guardBlocksRacks(m):
		return "the guard and the test disagree about its racks"
	case !lowers:
		return ""
	case !r.AllowFewerRacks:
		return "a rack's failure would leave fewer replicas"
	case p.IsTroubled():
		return ""
	case c.survivors(m.To) < c.bestSurvivors(c.receivers(r), len(m.To)):
		return "other brokers would lose less to a rack's failure"
	}
	return ""
}

// faultInCopying returns why a move copies more than the request allows, or "".
func (c cluster) faultInCopying(r placement.Request, m ops.Move) string {
	if r.LeadersOnly && len(m.Added()) > 0 {
		return "it copies in a plan for leaders only"
	}
	for _, id := range ops.Without(m.From, m.To) {
		if len(r.Drain) > 0 && r.ReplicationFactor == 0 && !c.mustLeave(r)(id) && !c.isCordoned(id) {
			return "a drain moves another broker's replica"
		}
	}
	return ""
}

func (c cluster) checkTotals(t *testing.T, r placement.Request, result placement.Result) {
	t.Helper()
	received, arriving := map[ops.BrokerID]int64{}, map[ops.BrokerID]int64{}
	var copiedBytes int64
	for _, m := range result.Moves {
		_, p := c.Partition(m.TopicPartition)
		for _, id := range m.Added() {
			received[id] += p.SizeBytes
			copiedBytes += p.SizeBytes
		}
	}
	for _, p := range c.Partitions() {
		for _, id := range p.Adding {
			arriving[id] += p.SizeBytes
		}
	}
	if copiedBytes != result.CopiedBytes || r.MaxBytes > 0 && copiedBytes > r.MaxBytes {
		t.Errorf("copies %d bytes, reports %d, on a budget of %d", copiedBytes, result.CopiedBytes, r.MaxBytes)
	}
	for _, b := range c.Brokers {
		usedBytes, totalBytes := c.Broker(b.ID).Disk()
		bytes, receives := received[b.ID]
		if receives && totalBytes > 0 && float64(usedBytes+arriving[b.ID]+bytes) > ops.DiskCeiling*float64(totalBytes) {
			t.Errorf("broker %d fills beyond the ceiling", b.ID)
		}
	}
}
