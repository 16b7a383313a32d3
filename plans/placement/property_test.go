package placement_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"kops/ops"
	"kops/plans/placement"
)

// seeds is how many random clusters a property is tried on.
const seeds = 800

// chance draws the features of a random cluster and request.
type chance struct{ *rand.Rand }

func newChance(seed uint64) chance { return chance{rand.New(rand.NewPCG(seed, 7))} }

func (r chance) oneIn(n int) bool { return r.IntN(n) == 0 }

// brokers returns distinct ids from 1 to among.
func (r chance) brokers(count, among int) ids {
	var chosen ids
	for _, i := range r.Perm(among)[:min(count, among)] {
		chosen = append(chosen, ops.BrokerID(i+1))
	}
	return chosen
}

func (r chance) untidyCluster() cluster {
	letters := []string{"-", "ab", "abc", "aabc", "abcde", "ab-"}[r.IntN(6)]
	racks := make([]byte, 3+r.IntN(8))
	for i := range racks {
		racks[i] = letters[r.IntN(len(letters))]
	}
	c := newCluster(string(racks))
	holders := len(racks) - r.IntN(3)
	scale := []float64{0, 1e3, 1e9, 1e9, 1e9}[r.IntN(5)]
	for i := range 1 + r.IntN(8) {
		t := c.addTopic(fmt.Sprint("topic-", i), 0, 0)
		factor, typicalBytes := 1+r.IntN(4), scale*math.Exp(1.5*r.NormFloat64())
		setMinISR(t, 1+r.IntN(8)/7)
		for id := range 1 + r.IntN(20) {
			t.Partitions = append(t.Partitions, healthy(id, int64(typicalBytes*(0.5+r.Float64())), r.brokers(factor, holders)))
		}
	}
	if r.oneIn(2) {
		r.addDisks(c)
	}
	r.addFaults(c)
	return c
}

func (r chance) addDisks(c cluster) {
	var mostBytes int64
	for _, load := range c.loads() {
		mostBytes = max(mostBytes, load.Bytes)
	}
	for _, b := range c.Brokers {
		if !r.oneIn(10) {
			c.setDisk(b.ID, (1000+mostBytes)*int64(3+r.IntN(6))/2, mostBytes*int64(r.IntN(3)/2)/2)
		}
	}
}

func (r chance) addFaults(c cluster) {
	some := r.brokers(2, len(c.Brokers))
	if r.oneIn(4) {
		c.kill(some[0])
		if r.oneIn(2) {
			c.Broker(some[0]).Rack = ""
		}
	}
	c.Broker(some[1]).Cordoned = r.oneIn(5)
	lags, moves := r.oneIn(4), r.oneIn(5)
	for _, p := range c.Partitions() {
		if lags && len(p.ISR) > 1 && r.oneIn(8) {
			dropFromISR(p, p.ISR[r.IntN(len(p.ISR))])
		}
		if to := r.brokers(1, len(c.Brokers))[0]; moves && r.oneIn(30) && !slices.Contains(p.Replicas, to) {
			startMove(p, to)
		}
	}
}

func (r chance) request(c cluster) placement.Request {
	var request placement.Request
	all := r.brokers(len(c.Brokers), len(c.Brokers))
	switch r.IntN(10) {
	case 0, 1:
		request.Drain, request.ThrottleAware = all[:1+r.IntN(2)], r.oneIn(2)
	case 2:
		request.Drain, request.ReplaceWith = all[:1], all[1:2]
	case 3:
		request.Brokers = all[1:]
	case 4:
		request.LeadersOnly = true
	}
	if !request.LeadersOnly && r.oneIn(5) {
		request.ReplicationFactor = 1 + r.IntN(4)
	}
	if r.oneIn(6) {
		request.MaxBytes = 1 + r.Int64N(50*gigabyte)
	}
	if r.oneIn(4) {
		for _, t := range c.Topics[:1+r.IntN(len(c.Topics))] {
			request.Topics = append(request.Topics, t.Name)
		}
	}
	request.AllowFewerRacks = r.oneIn(2)
	return request
}

func TestPlansOnUntidyClusters(t *testing.T) {
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := newChance(seed)
			c := random.untidyCluster()
			checkProperties(t, c, random.request(c))
		})
	}
}

func checkProperties(t *testing.T, c cluster, request placement.Request) {
	t.Helper()
	first, err := placement.Plan(c.Snapshot, request)
	if err != nil {
		var refusal *placement.Refusal
		if !errors.As(err, &refusal) || refusal.Reason == "" || refusal.Remedy == "" {
			t.Fatalf("want a plan or a whole refusal, got %v", err)
		}
		return
	}
	result := c.run(t, request)
	if !reflect.DeepEqual(first, result) {
		t.Error("the same input gave two plans")
	}
	if request.MaxBytes > 0 || hasNote(result, "Plan again") {
		return
	}
	if again := c.run(t, request); len(again.Moves) > 0 {
		t.Errorf("planning %+v again gave %d moves, %d bytes", request, len(again.Moves), again.CopiedBytes)
	}
}
