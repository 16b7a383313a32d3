package placement_test

import (
	"slices"
	"testing"

	"kops/ops"
	"kops/plans/placement"
)

func TestHandOffPutsLeavingBrokersLast(t *testing.T) {
	c := newCluster("----")
	c.addTopic("orders", 4, gigabyte, ids{4, 1}, ids{2, 4, 3}, ids{1, 2, 4}, ids{4})
	wantTargets(t, placement.HandOff(c.Snapshot, ids{4}), ids{1, 4}, ids{2, 3, 4})
}

func TestHandOffEvensBytesToSendBeforeLeaders(t *testing.T) {
	c := newCluster("---")
	c.addTopic("large", 1, 10*gigabyte, ids{1, 2, 3})
	c.addTopic("small", 4, 2*gigabyte, ids{3, 1, 2})
	c.execute(placement.HandOff(c.Snapshot, ids{3}))
	c.want(t, leaders, 1, 4, 0)
}

func TestHandOffEvensLeadersWhenThereIsNothingToSend(t *testing.T) {
	c := newCluster("---")
	c.addTopic("elsewhere", 2, gigabyte, ids{1, 2})
	c.addTopic("empty", 6, 0, ids{3, 1, 2})
	c.execute(placement.HandOff(c.Snapshot, ids{3}))
	c.want(t, leaders, 4, 4, 0)
}

func TestOnlyADrainRelievesABrokerThatStays(t *testing.T) {
	c := newCluster("---")
	c.addTopic("large", 2, 10*gigabyte, ids{1, 2, 3})
	c.addTopic("small", 6, gigabyte/10, ids{1, 2, 3})
	wantTargets(t, placement.HandOff(c.Snapshot, ids{3}))
	wantTargets(t, placement.HandOffForDrain(c.Snapshot, ids{3}), ids{2, 1, 3})
}

func TestDrainChangesNoLeaderForASlightGain(t *testing.T) {
	c := newCluster("---")
	c.addTopic("large", 1, 100*gigabyte, ids{1, 2, 3})
	c.addTopic("small", 3, gigabyte, ids{1, 2, 3})
	wantTargets(t, placement.HandOffForDrain(c.Snapshot, ids{3}))
}

func TestHandOffOnUntidyClusters(t *testing.T) {
	t.Run("demotion", func(t *testing.T) { checkHandOff(t, placement.HandOff) })
	t.Run("drain", func(t *testing.T) { checkHandOff(t, placement.HandOffForDrain) })
}

func checkHandOff(t *testing.T, handOff func(*ops.Snapshot, ids) []ops.Move) {
	t.Helper()
	for seed := range uint64(seeds) {
		random := newChance(seed)
		c := random.untidyCluster()
		leaving := random.brokers(1+random.IntN(2), len(c.Brokers))
		moves := handOff(c.Snapshot, leaving)
		for _, m := range moves {
			if fault := c.faultInMove(m); fault != "" || len(m.Added()) > 0 || m.ChangesFactor {
				t.Errorf("seed %d: %+v is not a sound reorder: %s", seed, m, fault)
			}
		}
		c.execute(moves)
		for topic, p := range c.Partitions() {
			staying := ops.Without(p.Replicas, leaving)
			possible := len(ops.Without(p.ISR, leaving)) > 0 && !p.IsMoving() && !slices.ContainsFunc(p.Replicas, c.isCordoned)
			if possible && !slices.Equal(p.Replicas[:len(staying)], staying) {
				t.Errorf("seed %d: %s is on %v, with %v leaving", seed, topic.Key(p), p.Replicas, leaving)
			}
		}
		wantTargets(t, placement.HandOff(c.Snapshot, leaving))
	}
}
