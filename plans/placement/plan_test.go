package placement_test

import (
	"slices"
	"strings"
	"testing"

	"kops/ops"
	"kops/plans/placement"
)

var everything placement.Request

func hasNote(result placement.Result, words string) bool {
	return slices.ContainsFunc(result.Notes, func(note string) bool { return strings.Contains(note, words) })
}

func wantNote(t *testing.T, result placement.Result, words string) {
	t.Helper()
	if !hasNote(result, words) {
		t.Errorf("no note says %q: %q", words, result.Notes)
	}
}

func wantCopied(t *testing.T, result placement.Result, bytes int64) {
	t.Helper()
	if result.CopiedBytes != bytes {
		t.Errorf("copied %d bytes, want %d", result.CopiedBytes, bytes)
	}
}

func wantTargets(t *testing.T, moves []ops.Move, want ...ids) {
	t.Helper()
	if !slices.EqualFunc(moves, want, func(m ops.Move, to ids) bool { return slices.Equal(m.To, to) }) {
		t.Errorf("got moves %v, want targets %v", moves, want)
	}
}

func replicas(load ops.BrokerUsage) int  { return load.Replicas }
func leaders(load ops.BrokerUsage) int   { return load.Leaders }
func gigabytes(load ops.BrokerUsage) int { return int(load.Bytes / gigabyte) }

// want compares one measure of every broker, in the order of their ids.
func (c cluster) want(t *testing.T, measure func(ops.BrokerUsage) int, want ...int) {
	t.Helper()
	var got []int
	loads := c.loads()
	for _, b := range c.Brokers {
		got = append(got, measure(loads[b.ID]))
	}
	if !slices.Equal(got, want) {
		t.Errorf("brokers have %v, want %v", got, want)
	}
}

func TestBalancedClusterGivesAnEmptyPlan(t *testing.T) {
	c := newCluster("abcabc")
	c.addTopic("orders", 60, gigabyte, ring(6, 3)...)
	if result := c.run(t, everything); len(result.Moves)+len(result.Notes) > 0 {
		t.Errorf("got %+v", result)
	}
}

func TestEmptyClusterGivesAnEmptyPlan(t *testing.T) {
	wantTargets(t, newCluster("").run(t, everything).Moves)
	wantTargets(t, newCluster("abc").run(t, everything).Moves)
}

func TestGrowingCopiesOnlyTheFloor(t *testing.T) {
	c := newCluster("abcabc")
	c.addTopic("orders", 12, gigabyte, ring(3, 3)...)
	result := c.run(t, everything)
	c.want(t, replicas, 6, 6, 6, 6, 6, 6)
	c.want(t, leaders, 2, 2, 2, 2, 2, 2)
	wantCopied(t, result, 18*gigabyte)
	wantCopied(t, result, result.FloorBytes)
}

func TestEvenCountsWithUnevenSizesAreTraded(t *testing.T) {
	c := newCluster("--")
	c.addTopic("large", 4, 10*gigabyte, ids{1})
	c.addTopic("small", 4, 7*gigabyte, ids{2})
	c.run(t, everything)
	c.want(t, gigabytes, 34, 34)
}

func TestPiledTopicsAreSpread(t *testing.T) {
	c := newCluster("--")
	c.addTopic("left", 20, gigabyte, ids{1})
	c.addTopic("right", 20, gigabyte, ids{2})
	wantCopied(t, c.run(t, everything), 18*gigabyte) // 11 of 20 is within one of even
}

func TestTinyClustersAreBalancedOnCounts(t *testing.T) {
	for _, sizeBytes := range []int64{0, 1 << 20} {
		c := newCluster("----")
		c.addTopic("empty", 20, 0, ring(3, 2)...)
		c.addTopic("used", 4, sizeBytes, ring(3, 2)...)
		for _, b := range c.Brokers {
			c.setDisk(b.ID, 250*gigabyte, int64(b.ID)*20*gigabyte)
		}
		if result := c.run(t, everything); len(result.Notes) > 0 {
			t.Error(result.Notes)
		}
		c.want(t, replicas, 12, 12, 12, 12)
		c.want(t, leaders, 6, 6, 6, 6)
	}
}

func TestUnevenRacksKeepTheirSpread(t *testing.T) {
	c := newCluster("abcaa")
	c.addTopic("orders", 30, gigabyte, ring(3, 3)...)
	c.run(t, everything)
	c.want(t, replicas, 10, 30, 30, 10, 10)
	c.want(t, leaders, 6, 6, 6, 6, 6)
}

func TestFewerRacksThanReplicas(t *testing.T) {
	c := newCluster("aaabbb")
	c.addTopic("orders", 12, gigabyte, ring(3, 3)...)
	c.run(t, everything)
	c.want(t, replicas, 6, 6, 6, 6, 6, 6)
	if faults := c.score(nil).rackFaults; faults > 0 {
		t.Errorf("%d partitions are on one rack", faults)
	}
}

func TestBrokersWithNoRackCountAsOneRack(t *testing.T) {
	c := newCluster("ab--")
	c.addTopic("orders", 8, gigabyte, ids{1, 3, 4})
	wantNote(t, c.run(t, everything), "No rack is set on 2 brokers (3, 4)")
	c.want(t, replicas, 8, 8, 4, 4)
}

func TestUnequalDisksFillToTheSamePercentage(t *testing.T) {
	c := newCluster("---")
	c.addTopic("orders", 120, gigabyte, ring(3, 1)...)
	c.setDisk(1, 100*gigabyte, 0)
	c.setDisk(2, 100*gigabyte, 0)
	c.setDisk(3, 200*gigabyte, 0)
	c.run(t, everything)
	c.want(t, gigabytes, 30, 30, 60)
}

func TestDiskFilledByOtherDataIsRelieved(t *testing.T) {
	c := newCluster("---")
	c.addTopic("orders", 90, gigabyte, ring(3, 1)...)
	c.setDisk(1, 100*gigabyte, 65*gigabyte)
	c.setDisk(2, 100*gigabyte, 0)
	c.setDisk(3, 100*gigabyte, 0)
	c.run(t, everything)
	if usedBytes, _ := c.Broker(1).Disk(); usedBytes >= 90*gigabyte {
		t.Errorf("broker 1 still uses %d bytes", usedBytes)
	}
}

func TestOversizedPartitionsGetBrokersOfTheirOwn(t *testing.T) {
	c := newCluster("----")
	c.addTopic("giant", 2, 100*gigabyte, ids{1})
	c.addTopic("small", 40, gigabyte, ring(4, 1)...)
	wantNote(t, c.run(t, everything), "larger than a broker's fair share")
	for id, load := range c.loads() {
		if load.Bytes > 101*gigabyte {
			t.Errorf("broker %d holds %d bytes, over 1%% more than a giant", id, load.Bytes)
		}
	}
}

func TestTopicsOutOfScopeCountAsLoad(t *testing.T) {
	c := newCluster("---")
	c.addTopic("fixed", 20, gigabyte, ids{1})
	c.addTopic("orders", 12, gigabyte, ring(3, 1)...)
	c.run(t, placement.Request{Topics: []string{"orders"}})
	c.want(t, replicas, 20, 6, 6)
}

func TestBrokerListMovesReplicasOffTheRest(t *testing.T) {
	c := newCluster("-----")
	c.addTopic("orders", 12, gigabyte, ring(3, 2)...)
	wantCopied(t, c.run(t, placement.Request{Brokers: ids{3, 4, 5}}), 16*gigabyte)
	c.want(t, replicas, 0, 0, 8, 8, 8)
}

func TestDeadBrokerKeepsItsReplicasUntilDrained(t *testing.T) {
	c := newCluster("abca")
	c.addTopic("orders", 6, gigabyte, ring(3, 3)...)
	c.kill(1)
	c.Broker(1).Rack = ""
	result := c.run(t, placement.Request{Brokers: ids{2, 3, 4}})
	wantCopied(t, result, 0)
	wantNote(t, result, "Drain a broker that is gone for good")
	c.run(t, placement.Request{Drain: ids{1}})
	c.want(t, replicas, 0, 6, 6, 6)
	c.want(t, leaders, 0, 2, 2, 2)
}

func TestMovingAndOfflinePartitionsAreLeftAlone(t *testing.T) {
	c := newCluster("---")
	orders := c.addTopic("orders", 6, gigabyte, ids{1})
	startMove(&orders.Partitions[0], 2)
	dropFromISR(&orders.Partitions[1], 1)
	result := c.run(t, everything)
	wantNote(t, result, "orders-0 alone: a reassignment is in progress")
	wantNote(t, result, "orders-1 alone: an offline partition")
	c.want(t, replicas, 2, 2, 2)
}

func TestCordonedBrokerIsNeverNamed(t *testing.T) {
	c := newCluster("----")
	c.addTopic("orders", 4, gigabyte, ids{1, 2})
	c.Broker(2).Cordoned = true
	result := c.run(t, everything)
	wantTargets(t, result.Moves)
	wantNote(t, result, "names a cordoned broker")
	wantNote(t, c.run(t, placement.Request{Drain: ids{1}}), "off a cordoned broker")
	c.want(t, replicas, 0, 0, 4, 4)
}

func TestDrainCopiesOnlyTheDrainedReplicas(t *testing.T) {
	c := newCluster("-----")
	c.addTopic("orders", 20, gigabyte, ring(5, 3)...)
	result := c.run(t, placement.Request{Drain: ids{5}})
	wantCopied(t, result, 12*gigabyte)
	wantCopied(t, result, result.FloorBytes)
	c.want(t, replicas, 15, 15, 15, 15, 0)
	c.want(t, leaders, 5, 5, 5, 5, 0)
}

func TestReplacementTakesTheDrainedBrokersPlace(t *testing.T) {
	c := newCluster("abcc")
	c.addTopic("orders", 3, gigabyte, ring(3, 3)...)
	result := c.run(t, placement.Request{Drain: ids{3}, ReplaceWith: ids{4}})
	wantTargets(t, result.Moves, ids{1, 2, 4}, ids{2, 4, 1}, ids{4, 1, 2})
}

func TestAnotherBrokerTakesWhatTheReplacementHolds(t *testing.T) {
	c := newCluster("---")
	c.addTopic("orders", 1, gigabyte, ids{1, 2})
	wantTargets(t, c.run(t, placement.Request{Drain: ids{2}, ReplaceWith: ids{1}}).Moves, ids{1, 3})
}

func TestRaisingTheFactorUsesTheMissingRack(t *testing.T) {
	c := newCluster("abcabc")
	c.addTopic("two", 8, gigabyte, ids{1, 2}, ids{4, 5})
	c.addTopic("three", 2, gigabyte, ids{1, 2, 3}, ids{4, 5, 6})
	wantCopied(t, c.run(t, placement.Request{ReplicationFactor: 3}), 8*gigabyte)
	c.want(t, replicas, 5, 5, 5, 5, 5, 5)
}

func TestLoweringTheFactorDropsEvenlyAndCopiesNothing(t *testing.T) {
	c := newCluster("abc")
	c.addTopic("orders", 12, gigabyte, ids{1, 2, 3})
	wantCopied(t, c.run(t, placement.Request{ReplicationFactor: 2}), 0)
	c.want(t, replicas, 8, 8, 8)
}

func TestLoweringTheFactorDropsDeadAndLaggingReplicasFirst(t *testing.T) {
	c := newCluster("----")
	orders := c.addTopic("orders", 1, gigabyte, ids{1, 2, 3, 4})
	c.kill(2)
	dropFromISR(&orders.Partitions[0], 1)
	wantTargets(t, c.run(t, placement.Request{ReplicationFactor: 3}).Moves, ids{3, 1, 4})
	wantTargets(t, c.run(t, placement.Request{ReplicationFactor: 2}).Moves, ids{3, 4})
}

func TestLeadersArePassedAlongAChain(t *testing.T) {
	c := newCluster("---")
	c.addTopic("orders", 3, gigabyte, ids{1, 2}, ids{1, 2}, ids{2, 3})
	c.run(t, placement.Request{LeadersOnly: true})
	c.want(t, leaders, 1, 1, 1)
}

func TestBudgetGoesToTheWorstBrokerFirst(t *testing.T) {
	c := newCluster("----")
	c.addTopic("orders", 120, gigabyte, ids{1}, ids{1}, ids{1}, ids{2}, ids{2}, ids{3})
	wantNote(t, c.run(t, placement.Request{MaxBytes: 15 * gigabyte}), "the budget allows no more")
	c.want(t, gigabytes, 45, 40, 20, 15)
}
