package sim

import (
	"math"
	"slices"
	"time"

	"kops/ops"
)

// linkRate is the speed of a copy that nothing throttles, for each broker and direction.
const linkRate = 250e6

// logCopy is a log being copied to a broker, or to another directory within one.
type logCopy struct {
	topic     *ops.Topic
	partition *ops.Partition
	log       ops.Log
	// copied keeps the fractions of a byte that slow rates would lose.
	copied, rate float64
	// Whether the topic's lists cover the copy is worked out again only when they or the leader change.
	lists                        [2]string
	leader                       ops.BrokerID
	leaderListed, followerListed bool
}

// budget is one broker's bandwidth in one direction, throttled or not.
type budget struct {
	rate   float64
	copies []int
	open   int
}

type budgetKey struct {
	broker    ops.BrokerID
	rateKey   string
	throttled bool
}

// shareBandwidth gives each copy its max-min fair rate. It returns the time
// until a quarter of the copies end, and whether any is getting anywhere.
func (c *Cluster) shareBandwidth() (time.Duration, bool) {
	budgets, drawsOn := c.budgets()
	for {
		var tightest *budget
		for _, b := range budgets {
			if b.open > 0 && (tightest == nil || b.rate*float64(tightest.open) < tightest.rate*float64(b.open)) {
				tightest = b
			}
		}
		if tightest == nil {
			break
		}
		share := max(0, tightest.rate/float64(tightest.open))
		for _, i := range tightest.copies {
			if drawsOn[i][0] == nil {
				continue
			}
			c.copies[i].rate = share - float64(c.copies[i].partition.WriteRate)
			for _, b := range drawsOn[i] {
				if b != nil {
					b.rate, b.open = b.rate-share, b.open-1
				}
			}
			drawsOn[i][0] = nil
		}
	}

	var seconds []float64
	for _, running := range c.copies {
		if running.rate > 0 {
			seconds = append(seconds, (float64(running.partition.SizeBytes)-running.copied)/running.rate)
		}
	}
	if len(seconds) == 0 {
		return 0, false
	}
	slices.Sort(seconds)
	const longest = 365 * 24 * 3600
	return time.Duration(math.Ceil(min(longest, max(0, seconds[len(seconds)/4]))*1e3)+1) * time.Millisecond, true
}

// budgets returns the budgets in use, and the one or two that each running copy draws on.
func (c *Cluster) budgets() ([]*budget, [][2]*budget) {
	var all []*budget
	byKey := map[budgetKey]*budget{}
	draw := func(i int, key budgetKey) *budget {
		b := byKey[key]
		if b == nil {
			b = &budget{rate: c.rateOf(key)}
			byKey[key], all = b, append(all, b)
		}
		b.copies, b.open = append(b.copies, i), b.open+1
		return b
	}
	drawsOn := make([][2]*budget, len(c.copies))
	lists := map[string]ops.ReplicaList{}
	for i, running := range c.copies {
		running.rate = 0
		switch {
		case !c.state.IsUp(running.log.Broker):
		case running.log.Future:
			drawsOn[i][0] = draw(i, budgetKey{running.log.Broker, ops.LogDirRateKey, true})
		case !running.partition.IsOffline():
			running.readLists(lists)
			drawsOn[i][0] = draw(i, budgetKey{running.log.Broker, ops.FollowerRateKey, running.followerListed})
			drawsOn[i][1] = draw(i, budgetKey{running.partition.Leader, ops.LeaderRateKey, running.leaderListed})
		}
	}
	return all, drawsOn
}

func (l *logCopy) readLists(parsed map[string]ops.ReplicaList) {
	lists := [2]string{l.topic.Configs[ops.LeaderReplicasKey], l.topic.Configs[ops.FollowerReplicasKey]}
	if lists == l.lists && l.leader == l.partition.Leader {
		return
	}
	covers := func(list string, id ops.BrokerID) bool {
		if parsed[list] == nil {
			parsed[list] = ops.ParseReplicaList(&list)
		}
		return parsed[list].Covers(ops.ReplicaEntry(l.partition.ID, id))
	}
	l.lists, l.leader = lists, l.partition.Leader
	l.leaderListed, l.followerListed = covers(lists[0], l.leader), covers(lists[1], l.log.Broker)
}

func (c *Cluster) rateOf(key budgetKey) float64 {
	if !key.throttled {
		return linkRate
	}
	value := c.state.Broker(key.broker).Configs.Value(key.rateKey)
	if value == nil {
		value = c.state.BrokerDefaults.Value(key.rateKey)
	}
	return min(linkRate, float64(ops.RateOf(value)))
}

// copyFor advances every copy at its rate, and finishes those that are complete.
func (c *Cluster) copyFor(elapsed time.Duration) {
	var finished []*logCopy
	c.copies = slices.DeleteFunc(c.copies, func(running *logCopy) bool {
		if running.rate <= 0 {
			return false
		}
		size := float64(running.partition.SizeBytes)
		running.copied = min(size, running.copied+running.rate*elapsed.Seconds())
		running.log.SizeBytes = int64(running.copied)
		c.putLog(running.partition, running.log)
		if running.copied == size {
			finished = append(finished, running)
		}
		return running.copied == size
	})
	for _, done := range finished {
		c.edit(done.topic, done.partition, func() { c.finishCopy(done) })
	}
}

func (c *Cluster) finishCopy(done *logCopy) {
	partition, id := done.partition, done.log.Broker
	if !slices.Contains(partition.Replicas, id) {
		return
	}
	if done.log.Future {
		c.dropLogs(partition, id)
		done.log.Future = false
		c.putLog(partition, done.log)
		return
	}
	partition.ISR = append(ops.Without(partition.ISR, []ops.BrokerID{id}), id)
	c.completeMove(partition)
}

func (c *Cluster) startCopy(topic *ops.Topic, partition *ops.Partition, log ops.Log) {
	c.putLog(partition, log)
	c.copies = append(c.copies, &logCopy{topic: topic, partition: partition, log: log, copied: float64(log.SizeBytes)})
}

// resumeCopies carries on the copies that were under way when the snapshot was taken.
func (c *Cluster) resumeCopies(topic *ops.Topic, partition *ops.Partition) {
	for _, id := range ops.Without(partition.Adding, partition.ISR) {
		c.startCopy(topic, partition, ops.Log{Broker: id, Dir: c.dirFor(id, partition.DirOn(id)), SizeBytes: partition.BytesOn(id)})
	}
	for _, log := range partition.Logs {
		if log.Future {
			c.startCopy(topic, partition, log)
		}
	}
}
