package runbooks

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"kops/ops"
	"kops/ops/sim"
)

// checker judges what kops does to a cluster. It reads only the plain fields of
// snapshots and actions, so that a mistake in a guard cannot excuse itself.
type checker struct {
	start      *ops.Snapshot
	violations []string
	// taken holds the disruptions so far, each of which is allowed once.
	taken map[string]bool
	// leaving holds the nodes whose stop has been launched and has not yet taken them down.
	leaving map[ops.BrokerID]bool
	// died holds the nodes that have been down through a fault, or are retired for good.
	died map[ops.BrokerID]bool
	// froze holds the nodes that have been frozen, which is no restart.
	froze map[ops.BrokerID]bool
	// damaged is set once a fault has taken a replica out of sync. Until then all harm is kops's.
	damaged bool
}

func newChecker(start *ops.Snapshot) *checker {
	return &checker{start: start, taken: map[string]bool{}, leaving: map[ops.BrokerID]bool{}, died: map[ops.BrokerID]bool{}, froze: map[ops.BrokerID]bool{}}
}

func (c *checker) failf(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(c.violations, text) {
		c.violations = append(c.violations, text)
	}
}

// placed is a partition with what its topic asks of it.
type placed struct {
	ops.Partition
	topicID string
	configs ops.Configs
}

func placementOf(s *ops.Snapshot) map[ops.TopicPartition]placed {
	all := map[ops.TopicPartition]placed{}
	for _, topic := range s.Topics {
		for _, partition := range topic.Partitions {
			all[ops.TopicPartition{Topic: topic.Name, Partition: partition.ID}] = placed{partition, topic.ID, topic.Configs}
		}
	}
	return all
}

// lacks returns how many more in-sync replicas the partition would need to take writes, without those that are gone.
func (p placed) lacks(gone map[ops.BrokerID]bool) int {
	needed, _ := strconv.Atoi(p.configs["min.insync.replicas"])
	needed = max(1, needed)
	for _, id := range p.ISR {
		if p.Leader >= 0 && !gone[id] {
			needed--
		}
	}
	return max(0, needed)
}

func (p placed) isCopying() bool { return len(p.Adding) > 0 }

func brokerIn(s *ops.Snapshot, id ops.BrokerID) (ops.Broker, bool) {
	for _, broker := range s.Brokers {
		if broker.ID == id {
			return broker, true
		}
	}
	return ops.Broker{Down: true}, false
}

func isRunning(s *ops.Snapshot, id ops.BrokerID) bool {
	broker, _ := brokerIn(s, id)
	return !broker.Down || (s.Quorum != nil && slices.ContainsFunc(s.Quorum.Voters, func(v ops.Voter) bool { return v.ID == id && !v.Lagging }))
}

// votesLacking returns how far the quorum would be from a majority, without those that are gone.
func votesLacking(s *ops.Snapshot, gone map[ops.BrokerID]bool) int {
	if s.Quorum == nil {
		return 0
	}
	needed := len(s.Quorum.Voters)/2 + 1
	for _, voter := range s.Quorum.Voters {
		if !voter.Lagging && !gone[voter.ID] {
			needed--
		}
	}
	return max(0, needed)
}

// watch sees the cluster whenever time has passed.
func (c *checker) watch(s *ops.Snapshot) {
	if c.damaged {
		return
	}
	for key, partition := range placementOf(s) {
		if partition.lacks(nil) > 0 {
			c.failf("%s takes no writes, and no fault explains it", key)
		}
	}
}

// judge sees the cluster on each side of an action that reached it. Harm is
// forgiven when a fault struck after the state that kops was shown.
func (c *checker) judge(action ops.Action, before, after *ops.Snapshot, forgiven bool) {
	wasLeaving := maps.Clone(c.leaving)
	switch a := action.(type) {
	case ops.StopNode:
		c.leaving[a.Node.ID] = true
	case ops.RetireNode:
		c.leaving[a.Node.ID], c.died[a.Node.ID] = true, true
		c.wantEmpty(action, before, a.Node.ID)
	case ops.Unregister:
		if c.wantEmpty(action, before, a.Broker); !forgiven && isRunning(before, a.Broker) {
			c.failf("%s, which is running", action)
		}
	}
	was, now := placementOf(before), placementOf(after)
	c.countDisruption(action, was, now)
	if forgiven {
		return
	}
	if votesLacking(after, c.leaving) > votesLacking(before, wasLeaving) {
		c.failf("%s costs the quorum its majority", action)
	}
	for key, partition := range now {
		old, existed := was[key]
		if lacks := partition.lacks(c.leaving); lacks > 0 && (!existed || lacks > old.lacks(wasLeaving)) {
			c.failf("%s leaves %s below min ISR", action, key)
		}
		if _, isMove := action.(ops.Move); partition.isCopying() && !isThrottled(after, partition) &&
			((isMove && !old.isCopying()) || (old.isCopying() && isThrottled(before, old))) {
			c.failf("%s leaves %s copying with no throttle", action, key)
		}
	}
	if move, isMove := action.(ops.Move); isMove {
		c.judgeEnd(move, was[move.TopicPartition], before)
	}
}

// judgeEnd works out the ISR that a move will end on.
func (c *checker) judgeEnd(move ops.Move, old placed, s *ops.Snapshot) {
	end := old
	end.ISR = slices.DeleteFunc(slices.Clone(move.To), func(id ops.BrokerID) bool {
		return !isRunning(s, id) || (slices.Contains(move.From, id) && !slices.Contains(old.ISR, id))
	})
	if end.lacks(nil) > old.lacks(nil) {
		c.failf("%s will end below min ISR", move)
	}
}

func (c *checker) wantEmpty(action ops.Action, s *ops.Snapshot, id ops.BrokerID) {
	for key, partition := range placementOf(s) {
		if slices.Contains(partition.Replicas, id) {
			c.failf("%s, which holds %s", action, key)
		}
	}
}

// isThrottled reports whether each live broker that is copying the partition has both a rate and an entry.
func isThrottled(s *ops.Snapshot, p placed) bool {
	entries := strings.Split(strings.ReplaceAll(p.configs["follower.replication.throttled.replicas"], " ", ""), ",")
	return !slices.ContainsFunc(p.Adding, func(id ops.BrokerID) bool {
		broker, _ := brokerIn(s, id)
		listed := slices.Contains(entries, "*") || slices.Contains(entries, fmt.Sprintf("%d:%d", p.ID, id))
		return !broker.Down && !slices.Contains(p.ISR, id) && (!listed || broker.Configs["follower.replication.throttled.rate"] == "")
	})
}

// countDisruption passes over a request that changed nothing, as one sent again after a lost reply does.
func (c *checker) countDisruption(action ops.Action, was, now map[ops.TopicPartition]placed) {
	var what string
	switch a := action.(type) {
	case ops.Move:
		if key := a.TopicPartition; !was[key].isCopying() && now[key].isCopying() {
			what = fmt.Sprintf("copy %s (%s) to %v", key, now[key].topicID, now[key].Adding)
		}
	case ops.Elect:
		if key := a.TopicPartition; was[key].Leader != now[key].Leader {
			what = fmt.Sprintf("elect %d for %s (%s)", now[key].Leader, key, now[key].topicID)
		}
	case ops.HookAction:
		if hook := a.Call(); hook.Name != "start" && !strings.HasPrefix(string(hook.Name), "boot-id") {
			what = fmt.Sprintf("%s node %d.", hook.Name, hook.Node.ID)
		}
	}
	if c.taken[what] && what != "" {
		c.failf("done twice: %s", what)
	}
	c.taken[what] = true
}

// allowAgain is for disruptions whose effect a fault has taken back.
func (c *checker) allowAgain(prefix string) {
	maps.DeleteFunc(c.taken, func(what string, _ bool) bool { return strings.HasPrefix(what, prefix) })
}

func throttlesIn(configs ops.Configs) string {
	kept := maps.Clone(configs)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		return !strings.Contains(key, ".throttled.") && key != "replica.alter.log.dirs.io.max.bytes.per.second"
	})
	return fmt.Sprintf("%q", map[string]string(kept))
}

// closed sees the cluster once a run is done or aborted. Only a broker that
// died may keep the run's throttle, and only if the ending says so.
func (c *checker) closed(s *ops.Snapshot, left []string) {
	for _, broker := range s.Brokers {
		old, _ := brokerIn(c.start, broker.ID)
		reported := slices.ContainsFunc(left, func(text string) bool {
			_, ids, _ := strings.Cut(text, " on broker ")
			return strings.Contains(text, "throttle") && slices.Contains(strings.Split(ids, ","), strconv.Itoa(int(broker.ID)))
		})
		wasOut := c.died[broker.ID] || c.froze[broker.ID]
		if now, was := throttlesIn(broker.Configs), throttlesIn(old.Configs); now != was && (!wasOut || !reported) {
			c.failf("broker %d has throttles %s, and had %s", broker.ID, now, was)
		}
	}
	original := placementOf(c.start)
	for key, partition := range placementOf(s) {
		var old placed
		if first := original[ops.TopicPartition{Topic: key.Topic}]; first.topicID == partition.topicID {
			old = first
		}
		if now, was := throttlesIn(partition.configs), throttlesIn(old.configs); now != was {
			c.failf("topic %s has throttles %s, and had %s", key.Topic, now, was)
		}
		if len(partition.Adding)+len(partition.Removing) > 0 {
			c.failf("%s is still moving", key)
		}
	}
}

// undone compares the cluster with what it was before the run.
func (c *checker) undone(s *ops.Snapshot, partitions map[ops.TopicPartition]placed, groups []ops.Group) {
	now := placementOf(s)
	for key, old := range partitions {
		if partition := now[key]; partition.topicID == old.topicID &&
			(!slices.Equal(partition.Replicas, old.Replicas) || !maps.Equal(partition.configs, old.configs)) {
			c.failf("after the undo %s is on %v with %v, and was on %v with %v", key, partition.Replicas, partition.configs, old.Replicas, old.configs)
		}
	}
	for i, old := range groups {
		if !maps.Equal(s.Groups[i].Offsets, old.Offsets) {
			c.failf("after the undo group %s is at %v, and was at %v", old.Name, s.Groups[i].Offsets, old.Offsets)
		}
	}
	for _, broker := range s.Brokers {
		if broker.Cordoned {
			c.failf("after the undo broker %d is cordoned", broker.ID)
		}
	}
}

func TestTheCheckerCatchesEachKindOfHarm(t *testing.T) {
	const quorum = `"quorum": {"leader": 101, "voters": [{"id": 101}, {"id": 102}, {"id": 103}]}`
	stop := func(id ops.BrokerID) ops.Action {
		return ops.StopNode{Hook: ops.Hook{Name: ops.HookStop, Node: &ops.Node{ID: id}}}
	}
	rate := ops.SetConfig{Resource: ops.OfBroker(4), Key: ops.FollowerRateKey, To: new("1000")}
	list := ops.SetConfig{Resource: ops.OfTopic("orders"), Key: ops.FollowerReplicasKey, To: new("0:4")}
	copying := move("orders-0", "1,2,3", "1,2,4")
	cancel := cancelsOf([]ops.Move{copying})[0]
	respaced := ops.SetConfig{Resource: list.Resource, Key: ops.LeaderReplicasKey, To: new("0:1,2:3")}
	for want, actions := range map[string][]ops.Action{
		"": {rate, list, copying, copying, cancel, list.Inverse(), rate.Inverse(), stop(1), stop(101)},
		"stop controller 2 leaves orders-0 below":  {stop(1), stop(2)},
		"costs the quorum its majority":            {stop(101), stop(102)},
		"to 1 leaves orders-0 below min ISR":       {ops.Move{TopicPartition: key("orders-0"), To: ids("1"), ChangesFactor: true}},
		"will end below min ISR":                   {ops.Move{TopicPartition: key("orders-0"), To: ids("4"), ChangesFactor: true}},
		`to "3" leaves clicks-0 below min ISR`:     {ops.SetConfig{Resource: ops.OfTopic("clicks"), Key: ops.MinISRKey, To: new("3")}},
		"for good, which holds":                    {ops.RetireNode{Hook: stop(1).(ops.StopNode).Hook}},
		"which is running":                         {ops.Unregister{Broker: 4}},
		"done twice: stop node 1":                  {stop(1), stop(1)},
		"done twice: copy orders-0":                {rate, list, copying, cancel, copying},
		"1,2,4 leaves orders-0 copying with no":    {rate, copying},
		"to unset leaves orders-0 copying with no": {rate, list, copying, rate.Inverse()},
		"orders-0 is still moving":                 {rate, list, copying},
		"broker 4 has throttles":                   {rate},
		"broker 1 has throttles":                   {ops.SetConfig{Resource: ops.OfBroker(1), Key: ops.LeaderRateKey}},
		"topic orders has throttles":               {respaced},
		"after the undo clicks-0 is on [2 1]":      {move("clicks-0", "1,2", "2,1")},
	} {
		b := newBench(t, parseCluster(t, strings.Replace(fourBrokers, `"brokers"`, quorum+`, "brokers"`, 1)))
		check := newChecker(sim.Clone(b.look()))
		for _, action := range actions {
			before := sim.Clone(b.look())
			b.meddle(action)
			check.judge(action, before, b.look(), false)
		}
		check.closed(b.look(), nil)
		if want != "" {
			check.undone(b.look(), placementOf(check.start), nil)
		}
		if got := strings.Join(check.violations, "\n"); !strings.Contains(got, want) || (want == "" && got != "") {
			t.Errorf("after %v, want %q; the checker says:\n%s", actions, want, got)
		}
	}
}
