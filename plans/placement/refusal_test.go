package placement_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"kops/ops"
	"kops/plans/placement"
)

func TestRefusals(t *testing.T) {
	type request = placement.Request
	fillFourth := func(c cluster, _ *ops.Topic) { c.setDisk(4, 10*gigabyte, 7*gigabyte) }
	cases := []struct {
		reason, racks string
		prepare       func(cluster, *ops.Topic)
		request       request
	}{
		{"only 2 brokers can hold", "---", nil, request{Drain: ids{3}}},
		{"only 3 brokers can hold", "---", nil, request{ReplicationFactor: 4}},
		{"only 2 brokers can hold", "---", nil, request{Drain: ids{3}, ReplaceWith: ids{1}}},
		{"on the brokers that remain, the failure of a rack", "abca", nil, request{Drain: ids{3}}},
		{"with the replacement, the failure of a rack", "abcac", nil, request{Drain: ids{3}, ReplaceWith: ids{4}}},
		{"with the replacement, the failure of a rack", "abcac", nil, request{Drain: ids{3}, ReplaceWith: ids{4}, AllowFewerRacks: true}},
		{"every broker that could take a replica would fill", "abcca", fillFourth, request{Drain: ids{3}, AllowFewerRacks: true}},
		{"replacement would fill beyond 90%", "-----", fillFourth, request{Drain: ids{3}, ReplaceWith: ids{4}}},
		{"every broker that could take a replica would fill", "----", fillFourth, request{Drain: ids{3}}},
		{"every broker that could take a replica would fill", "abcca", fillFourth, request{Drain: ids{3}}},
		{"needs 3.0 GB copied, which is 2.0 GB over the budget", "----", nil, request{Drain: ids{3}, MaxBytes: gigabyte}},
		{"leaders only", "----", nil, request{Brokers: ids{2, 3, 4}, LeadersOnly: true}},
		{"below min.insync.replicas (2)", "---", func(_ cluster, t *ops.Topic) { setMinISR(t, 2) }, request{ReplicationFactor: 1}},
		{"orders-1: a reassignment is in progress", "----", func(_ cluster, t *ops.Topic) { startMove(&t.Partitions[1], 4) }, request{Drain: ids{2}}},
		{"orders-2: an offline partition", "----", func(_ cluster, t *ops.Topic) { t.Partitions[2].Leader = ops.NoLeader }, request{Drain: ids{3}}},
		{"out of sync would remain", "---", func(_ cluster, t *ops.Topic) { t.Partitions[0].ISR = ids{1} }, request{Drain: ids{1}, ReplicationFactor: 2}},
	}
	for _, test := range cases {
		t.Run(test.reason, func(t *testing.T) {
			c := newCluster(test.racks)
			orders := c.addTopic("orders", 3, gigabyte, ring(3, 3)...)
			if test.prepare != nil {
				test.prepare(c, orders)
			}
			_, err := placement.Plan(c.Snapshot, test.request)
			var refusal *placement.Refusal
			if !errors.As(err, &refusal) || !strings.Contains(refusal.Reason, test.reason) || !slices.Equal(refusal.Topics, []string{"orders"}) {
				t.Errorf("got %#v", err)
			}
		})
	}
}

func TestLosingARackNeedsPermission(t *testing.T) {
	for _, replacement := range []ids{nil, {4}} {
		c := newCluster("abcab")
		c.addTopic("orders", 4, gigabyte, ids{1, 2, 3})
		c.addTopic("pairs", 2, gigabyte, ids{2, 3})
		request := placement.Request{Drain: ids{3}, ReplaceWith: replacement}
		if _, err := placement.Plan(c.Snapshot, request); err == nil || !strings.Contains(err.Error(), "--allow-fewer-racks") {
			t.Errorf("got %v", err)
		}
		request.AllowFewerRacks = true
		wantNote(t, c.run(t, request), "will leave fewer replicas of 4 partitions (orders-0, orders-1, orders-2, orders-3)")
	}
}

func TestDownReplacementIsRefused(t *testing.T) {
	c := newCluster("--")
	c.kill(2)
	_, err := placement.Plan(c.Snapshot, placement.Request{Drain: ids{1}, ReplaceWith: ids{2}})
	if refusal := new(placement.Refusal); !errors.As(err, &refusal) {
		t.Errorf("got %v", err)
	}
}

func TestBadRequestsAreNotRefusals(t *testing.T) {
	for words, request := range map[string]placement.Request{
		`topic "typo" is not in`:     {Topics: []string{"typo"}},
		"broker 9 is not in":         {Drain: ids{9}},
		"must be at least 1":         {ReplicationFactor: -1},
		"cannot be negative":         {MaxBytes: -1},
		"list is empty":              {Brokers: ids{}},
		"cannot also drain":          {LeadersOnly: true, Drain: ids{1}},
		"one replacement for each":   {ReplaceWith: ids{1}},
		"drained and in the broker":  {Drain: ids{1}, Brokers: ids{1, 2}},
		"drained and a replacement":  {Drain: ids{1}, ReplaceWith: ids{1}},
		"drained twice":              {Drain: ids{1, 1}, ReplaceWith: ids{2, 3}},
		"is not in the broker list;": {Drain: ids{1}, ReplaceWith: ids{2}, Brokers: ids{3}},
	} {
		_, err := placement.Plan(newCluster("---").Snapshot, request)
		if refusal := new(placement.Refusal); err == nil || errors.As(err, &refusal) || !strings.Contains(err.Error(), words) {
			t.Errorf("want an error with %q, got %v", words, err)
		}
	}
}
