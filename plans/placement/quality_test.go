package placement_test

import (
	"fmt"
	"math"
	"runtime"
	"testing"

	"kops/ops"
	"kops/plans"
	"kops/plans/placement"
)

type scenario struct {
	name  string
	shape shape
	drain ids
}

var three = []int{3}

var scenarios = []scenario{
	{"grow-6-to-9", shape{brokers: 6, empty: 3, racks: 3, partitions: 2000, factors: three}, nil},
	{"grow-24-to-30", shape{brokers: 24, empty: 6, racks: 3, partitions: 20_000, factors: three}, nil},
	{"skewed-30", shape{brokers: 30, partitions: 20_000, factors: []int{2, 3, 3}, skew: 0.4}, nil},
	{"drain-3-of-30", shape{brokers: 30, racks: 3, partitions: 20_000, factors: three}, ids{28, 29, 30}},
}

// measure executes a plan for the scenario, and returns its score and its bytes over the floor.
func (s scenario) measure(c cluster, result placement.Result) (after score, overFloor float64) {
	floorBytes := c.score(nil).deficitBytes
	if s.drain != nil {
		floorBytes = 0
		for _, id := range s.drain {
			floorBytes += float64(c.loads()[id].Bytes)
		}
	}
	c.execute(result.Moves)
	return c.score(s.drain), float64(result.CopiedBytes) / floorBytes
}

func TestQuality(t *testing.T) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			c, request := s.shape.generate(2), placement.Request{Drain: s.drain}
			result, err := placement.Plan(c.Snapshot, request)
			if err != nil {
				t.Fatal(err)
			}
			c.check(t, request, result)
			before := c.score(s.drain)
			after, overFloor := s.measure(c, result)
			even := overFloor <= 1.05 && after.disk <= 1 && after.crowded <= 0.5
			if s.drain != nil {
				even = overFloor == 1 && after.disk < before.disk && after.crowded < before.crowded
			}
			if !even || after.replicas > 1 || after.leaders > 1 || after.rackFaults > 0 {
				t.Errorf("copied %.3f of the floor, for %+v", overFloor, after)
			}
			c.drift(newChance(1).Rand, 0.01)
			if again := c.run(t, request); len(again.Moves) > 0 {
				t.Errorf("planning again after sizes drifted gave %d moves", len(again.Moves))
			}
		})
	}
}

// Skewed topics need copies that the floor does not count, and their smallest partitions should make them.
func TestGrowingASkewedClusterStaysNearTheFloor(t *testing.T) {
	var ratios []float64
	for seed := range uint64(8) {
		s := scenario{shape: shape{brokers: 8, empty: 3, racks: 2, partitions: 2000, factors: three, skew: 0.3}}
		c := s.shape.generate(seed)
		result, err := placement.Plan(c.Snapshot, everything)
		if err != nil {
			t.Fatal(err)
		}
		_, overFloor := s.measure(c, result)
		ratios = append(ratios, overFloor)
	}
	if mean(ratios) > 1.09 {
		t.Errorf("copied %.3f of the floor, a mean of %.3f", ratios, mean(ratios))
	}
}

// Unequal racks with mixed factors force some crowding, which must not cost even disks or counts.
func TestTopicSpreadGivesWayToDisksAndCounts(t *testing.T) {
	for seed := range uint64(6) {
		c := shape{brokers: 6, empty: 2, racks: 3, partitions: 1600, factors: []int{2, 3, 3}, skew: 0.3}.generate(seed)
		if result := c.run(t, everything); hasNote(result, "replica counts stay uneven") {
			t.Errorf("seed %d: %q", seed, result.Notes)
		}
		wantTargets(t, c.run(t, everything).Moves)
	}
}

func TestDrainEvensCountsWhereDisksStayUneven(t *testing.T) {
	for seed := range uint64(6) {
		c := shape{brokers: 12, racks: 2, partitions: 3000, factors: []int{2, 3, 3}}.generate(seed)
		c.run(t, placement.Request{Drain: ids{11, 12}})
		if after := c.score(ids{11, 12}); after.replicas > 0.7 {
			t.Errorf("seed %d: %+v", seed, after)
		}
	}
}

func TestBudgetIsSpentOnTheDeficit(t *testing.T) {
	c := scenarios[0].shape.generate(3)
	before := c.score(nil)
	budgetBytes := before.deficitBytes / 2
	c.run(t, placement.Request{MaxBytes: int64(budgetBytes)})
	if after := c.score(nil); before.deficitBytes-after.deficitBytes < 0.98*budgetBytes || after.disk > 0.55*before.disk {
		t.Errorf("half the floor took %+v only to %+v", before, after)
	}
}

// A drain lasts as long as its busiest receiver or sender needs at the throttle.
func TestDrainSpreadsItsTraffic(t *testing.T) {
	leaving := ids{7}
	for seed := range uint64(200) {
		random, c := newChance(seed), newCluster("-------")
		orders := c.addTopic("orders", 0, 0)
		for id, start := 0, random.IntN(7); id < 50+int(seed); id++ {
			list := stripe(c.Brokers, start+id, start+id/7, 3, 0)
			if seed%2 == 1 {
				list = random.brokers(3, 7)
			}
			orders.Partitions = append(orders.Partitions, healthy(id, gigabyte, list))
		}
		c.drift(random.Rand, 0.05)
		c.execute(placement.HandOffForDrain(c.Snapshot, leaving))
		result, err := placement.Plan(c.Snapshot, placement.Request{Drain: leaving, ThrottleAware: true})
		if err != nil {
			t.Fatal(err)
		}
		// Among a few equal partitions, an even part rounds up to a whole one.
		evenBytes := float64(result.CopiedBytes) / 6
		limitBytes := max(1.25*evenBytes, 1.05*float64(gigabyte)*math.Ceil(float64(c.loads()[7].Replicas)/6))
		if id, bytes, sends := plans.EffectOf(c.Snapshot, result.Moves).Busiest(); float64(bytes) > limitBytes {
			t.Errorf("seed %d: broker %d copies %.2f times an even part (sending: %t)", seed, id, float64(bytes)/evenBytes, sends)
		}
	}
}

// BenchmarkPlan reports each plan's scores beside its time.
func BenchmarkPlan(b *testing.B) {
	all := scenarios
	twoSites := shape{brokers: 24, empty: 6, racks: 2, partitions: 20_000, factors: []int{4}}
	all = append(all, scenario{"grow-24-to-30-in-two-racks", twoSites, nil})
	for _, partitions := range []int{20_000, 200_000} {
		grow := shape{brokers: 120, empty: 30, racks: 3, partitions: partitions, factors: three}
		all = append(all, scenario{fmt.Sprint("grow-120-to-150-with-", partitions), grow, nil})
	}
	for _, s := range all {
		b.Run(s.name, func(b *testing.B) {
			c := s.shape.generate(1)
			var result placement.Result
			var err error
			b.ReportAllocs()
			for b.Loop() {
				if result, err = placement.Plan(c.Snapshot, placement.Request{Drain: s.drain}); err != nil {
					b.Fatal(err)
				}
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.Sys)/1e6, "process-MB")
			after, overFloor := s.measure(c, result)
			b.ReportMetric(overFloor, "copied/floor")
			b.ReportMetric(after.disk, "disk-%")
			b.ReportMetric(after.replicas, "replicas-%")
			b.ReportMetric(after.leaders, "leaders-%")
			b.ReportMetric(after.crowded, "crowded-%")
		})
	}
}

func BenchmarkHandOff(b *testing.B) {
	c := shape{brokers: 30, racks: 3, partitions: 200_000, factors: three}.generate(1)
	for b.Loop() {
		placement.HandOffForDrain(c.Snapshot, []ops.BrokerID{28, 29, 30})
	}
}
