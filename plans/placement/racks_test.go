package placement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"kops/ops"
	"kops/plans/placement"
)

// wantSurvivors requires that any rack's failure leaves every partition this many replicas.
func (c cluster) wantSurvivors(t *testing.T, want int) {
	t.Helper()
	for topic, p := range c.Partitions() {
		if got := c.survivors(p.Replicas); got != want {
			t.Errorf("%s is on %v, of which a rack's failure leaves %d; want %d", topic.Key(p), p.Replicas, got, want)
		}
	}
}

// unevenSizes makes it pay to move single replicas across racks, as a planner that only counts racks would.
func (c cluster) unevenSizes() { c.drift(newChance(1).Rand, 0.9) }

func TestTwoSitesKeepTwoReplicasEach(t *testing.T) {
	for name, request := range map[string]placement.Request{
		"rebalance":   {},
		"budget":      {MaxBytes: 10 * gigabyte},
		"drain":       {Drain: ids{1}},
		"quick drain": {Drain: ids{1, 2}, ThrottleAware: true},
		"replace":     {Drain: ids{1}, ReplaceWith: ids{5}},
		"broker list": {Brokers: ids{2, 3, 4, 5, 6, 8}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster("abababab")
			c.addTopic("orders", 24, gigabyte, ring(4, 4)...)
			c.unevenSizes()
			c.run(t, request)
			c.wantSurvivors(t, 2)
		})
	}
}

func TestSitesOfUnequalSizeAreEvenWithin(t *testing.T) {
	c := newCluster("ababaa")
	c.addTopic("orders", 24, gigabyte, ring(4, 4)...)
	if result := c.run(t, everything); len(result.Notes) > 0 {
		t.Error(result.Notes)
	}
	c.want(t, replicas, 12, 24, 12, 24, 12, 12)
}

func TestRacksAreMended(t *testing.T) {
	cases := []struct {
		racks                     string
		from                      ids
		factor, survivors, copies int
	}{
		{"aaabbb", ids{1, 2, 3, 4}, 0, 2, 1},
		{"aaaabb", ids{1, 2, 3, 4}, 0, 2, 2},
		{"aaaab", ids{1, 2, 3, 5}, 0, 1, 0},
		{"aaaabbb", ids{1, 2, 3, 4, 5}, 0, 2, 1},
		{"aaabbc", ids{1, 2, 3, 4, 6}, 0, 3, 1},
		{"aaabbb", ids{1, 4}, 4, 2, 2},
		{"aaabbb", ids{1, 2, 4}, 4, 2, 1},
		{"aaabbb", ids{1, 2, 3, 4, 5, 6}, 4, 2, 0},
		{"aaaabb", ids{1, 2, 3, 4, 5, 6}, 4, 2, 0},
	}
	for _, test := range cases {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			c := newCluster(test.racks)
			c.addTopic("orders", 1, gigabyte, test.from)
			wantCopied(t, c.run(t, placement.Request{ReplicationFactor: test.factor}), int64(test.copies)*gigabyte)
			c.wantSurvivors(t, test.survivors)
		})
	}
}

func TestABudgetFirstMendsWhatARackFailureWouldHurt(t *testing.T) {
	c := newCluster("aaabbc")
	c.addTopic("even", 1, gigabyte, ids{1, 2, 4, 5})
	c.addTopic("lopsided", 1, 2*gigabyte, ids{1, 2, 3, 4})
	c.run(t, placement.Request{MaxBytes: 2 * gigabyte})
	c.wantSurvivors(t, 2)
}

func TestRacksAreMendedOnceALaggingReplicaIsDropped(t *testing.T) {
	c := newCluster("babbabc")
	orders := c.addTopic("orders", 4, 0, ids{4, 3, 6, 5}, ids{5, 6, 4, 1}, ids{4, 5, 3, 1}, ids{4, 1, 6, 3})
	for i, megabytes := range []int64{781, 620, 168, 248} {
		orders.Partitions[i].SizeBytes = megabytes * 1_000_000
	}
	c.kill(5)
	dropFromISR(&orders.Partitions[2], 1)
	dropFromISR(&orders.Partitions[3], 3)
	checkProperties(t, c, placement.Request{ReplicationFactor: 3})
}

func TestShrinkingASiteBelowItsHalfNeedsPermission(t *testing.T) {
	c := newCluster("ababa")
	c.addTopic("orders", 4, gigabyte, ring(4, 4)...)
	request := placement.Request{Drain: ids{4}}
	if _, err := placement.Plan(c.Snapshot, request); err == nil || !strings.Contains(err.Error(), "--allow-fewer-racks") {
		t.Errorf("got %v", err)
	}
	request.AllowFewerRacks = true
	wantNote(t, c.run(t, request), "will leave fewer replicas of 4 partitions")
}

func TestARackThatAddsNoToleranceCanBeDrained(t *testing.T) {
	c := newCluster("aabbc")
	c.addTopic("orders", 4, gigabyte, ids{1, 2, 3, 5})
	c.run(t, placement.Request{Drain: ids{5}})
	c.wantSurvivors(t, 2)
}

func TestARepairNeedsNoPermission(t *testing.T) {
	for _, dead := range []ids{{4}, {2, 4}} {
		c := newCluster("ababaa")
		c.addTopic("orders", 4, gigabyte, ring(4, 4)...)
		for _, id := range dead {
			c.kill(id)
		}
		wantNote(t, c.run(t, placement.Request{Drain: dead}), "cannot restore the rack spread")
	}
}

// siteCluster has few racks of unequal size, factors up to 6, and replicas placed with no regard to racks.
func (r chance) siteCluster() cluster {
	letters := []string{"ab", "ab", "aab", "abc", "aabc", "ab-"}[r.IntN(6)]
	racks := make([]byte, 5+r.IntN(5))
	for i := range racks {
		racks[i] = letters[r.IntN(len(letters))]
	}
	c := newCluster(string(racks))
	for i := range 1 + r.IntN(2) {
		t, factor := c.addTopic(fmt.Sprint("topic-", i), 0, 0), 2+r.IntN(5)
		setMinISR(t, 1+r.IntN(2))
		for id := range 1 + r.IntN(5) {
			t.Partitions = append(t.Partitions, healthy(id, 1+r.Int64N(gigabyte), r.brokers(factor, len(racks)-1)))
		}
	}
	return c
}

// addOutage kills a broker or a whole rack, and may make other replicas lag.
func (r chance) addOutage(c cluster) {
	victim := c.Brokers[r.IntN(len(c.Brokers))]
	wholeRack, rackUnknown := r.oneIn(3), r.oneIn(3)
	for _, b := range c.Brokers {
		if b.ID == victim.ID || wholeRack && b.Rack == victim.Rack {
			c.kill(b.ID)
			if rackUnknown {
				c.Broker(b.ID).Rack = ""
			}
		}
	}
	for _, p := range c.Partitions() {
		if len(p.ISR) > 1 && r.oneIn(4) {
			dropFromISR(p, p.ISR[r.IntN(len(p.ISR))])
		}
	}
}

// forSiteClusters checks a property on a random cluster for each seed.
func forSiteClusters(t *testing.T, property func(*testing.T, chance, cluster)) {
	t.Helper()
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := newChance(seed)
			property(t, random, random.siteCluster())
		})
	}
}

func TestPlansOnSitesPassTheGuard(t *testing.T) {
	forSiteClusters(t, func(t *testing.T, random chance, c cluster) {
		if random.oneIn(3) {
			random.addDisks(c)
		}
		if random.oneIn(2) {
			random.addOutage(c)
		}
		request := random.request(c)
		if !request.LeadersOnly && random.oneIn(3) {
			request.ReplicationFactor = 1 + random.IntN(6)
		}
		checkProperties(t, c, request)
	})
}

func TestAdviceIsGivenExactlyWhereARebalanceDoesBetter(t *testing.T) {
	forSiteClusters(t, func(t *testing.T, random chance, c cluster) {
		c.Brokers[len(c.Brokers)-1].Cordoned = random.oneIn(3)
		var advised []string
		for _, finding := range ops.Advice(c.Snapshot) {
			if finding.Code == ops.CodeRackFault {
				advised = append(advised, finding.Subject)
			}
		}
		exposed := func() (names []string) {
			for topic, p := range c.Partitions() {
				if c.survivors(p.Replicas) < c.bestSurvivors(c.receivers(everything), len(p.Replicas)) {
					names = append(names, topic.Key(p).String())
				}
			}
			return names
		}
		improvable := exposed()
		if !slices.Equal(advised, improvable) {
			t.Errorf("the advice names %v; want %v", advised, improvable)
		}
		c.run(t, everything)
		if left := exposed(); len(left) > 0 {
			t.Errorf("after a rebalance, %v could still be spread better", left)
		}
	})
}

func TestTheGuardBlocksExactlyTheMovesThatLoseTolerance(t *testing.T) {
	forSiteClusters(t, func(t *testing.T, random chance, c cluster) {
		if random.oneIn(2) {
			random.addOutage(c)
		}
		for topic, p := range c.Partitions() {
			// A dead broker can stay in a list, but cannot be added to one.
			to := slices.DeleteFunc(random.brokers(1+random.IntN(6), len(c.Brokers)), func(id ops.BrokerID) bool {
				return !c.IsUp(id) && !slices.Contains(p.Replicas, id)
			})
			move := ops.Move{TopicPartition: topic.Key(p), TopicID: topic.ID, From: p.Replicas, To: to, ChangesFactor: true}
			blocked := c.guardBlocksRacks(move)
			if len(to) > 0 && blocked != c.lowersSurvivors(p, to) {
				t.Errorf("from %v with %v in sync to %v: blocked is %t", p.Replicas, p.ISR, to, blocked)
			}
			keepsEveryReplicaInSync := len(ops.Without(p.ISR, to)) == 0
			if blocked && keepsEveryReplicaInSync {
				t.Errorf("the repair from %v with %v in sync to %v is blocked", p.Replicas, p.ISR, to)
			}
		}
	})
}

func TestADrainIsRefusedForRacksOnlyIfNoBrokerWouldDo(t *testing.T) {
	forSiteClusters(t, func(t *testing.T, random chance, c cluster) {
		if random.oneIn(2) {
			random.addOutage(c)
		}
		request := placement.Request{Drain: random.brokers(1, len(c.Brokers))}
		possible := true
		for _, p := range c.Partitions() {
			staying := ops.Without(p.Replicas, request.Drain)
			wouldDo := func(id ops.BrokerID) bool { return !c.lowersSurvivors(p, append(slices.Clone(staying), id)) }
			if len(staying) < len(p.Replicas) && !slices.ContainsFunc(ops.Without(c.receivers(request), staying), wouldDo) {
				possible = false
			}
		}
		_, err := placement.Plan(c.Snapshot, request)
		if possible && err != nil && strings.Contains(err.Error(), "rack") {
			t.Error(err)
		}
	})
}
