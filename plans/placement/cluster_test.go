package placement_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"kops/ops"
	"kops/plans/placement"
)

const gigabyte = int64(1_000_000_000)

type ids = []ops.BrokerID

// cluster builds a snapshot, and carries plans out on it.
type cluster struct{ *ops.Snapshot }

// newCluster returns brokers 1, 2, ... in the racks that the letters name. A dash is no rack.
func newCluster(racks string) cluster {
	c := cluster{&ops.Snapshot{}}
	for i, letter := range racks {
		b := ops.Broker{ID: ops.BrokerID(i + 1)}
		if letter != '-' {
			b.Rack = string(letter)
		}
		c.Brokers = append(c.Brokers, b)
	}
	return c
}

// addTopic adds healthy partitions of one size, which take the lists in turn.
func (c cluster) addTopic(name string, partitions int, sizeBytes int64, lists ...ids) *ops.Topic {
	t := &ops.Topic{Name: name, ID: "id-" + name}
	for i := range partitions {
		t.Partitions = append(t.Partitions, healthy(i, sizeBytes, lists[i%len(lists)]))
	}
	c.Topics = append(c.Topics, t)
	c.Sort()
	return t
}

func healthy(id int, sizeBytes int64, replicas ids) ops.Partition {
	return ops.Partition{ID: int32(id), Leader: replicas[0], Replicas: slices.Clone(replicas), ISR: slices.Clone(replicas), SizeBytes: sizeBytes}
}

// ring returns the lists of consecutive brokers among the first few.
func ring(brokers, factor int) []ids {
	lists := make([]ids, brokers)
	for i := range lists {
		for step := range factor {
			lists[i] = append(lists[i], ops.BrokerID((i+step)%brokers+1))
		}
	}
	return lists
}

func setMinISR(t *ops.Topic, count int) {
	t.Settings = ops.Settings{ops.MinISRKey: {Value: strconv.Itoa(count)}}
}

// setDisk gives a broker a disk that holds its replicas and some other data.
func (c cluster) setDisk(id ops.BrokerID, totalBytes, otherBytes int64) {
	c.Broker(id).LogDirs = []ops.LogDir{{TotalBytes: totalBytes, UsedBytes: c.loads()[id].Bytes + otherBytes}}
}

func (c cluster) kill(id ops.BrokerID) {
	c.Broker(id).Down, c.Broker(id).LogDirs = true, nil
	for _, p := range c.Partitions() {
		dropFromISR(p, id)
	}
}

func dropFromISR(p *ops.Partition, id ops.BrokerID) {
	p.ISR = ops.Without(p.ISR, ids{id})
	if len(p.ISR) == 0 {
		p.Leader = ops.NoLeader
	} else if p.Leader == id {
		p.Leader = p.ISR[0]
	}
}

// startMove begins to replace the partition's last replica.
func startMove(p *ops.Partition, to ops.BrokerID) {
	last := len(p.Replicas) - 1
	p.Adding, p.Removing = ids{to}, ids{p.Replicas[last]}
	p.Replicas = slices.Insert(p.Replicas, last, to)
}

func (c cluster) loads() map[ops.BrokerID]ops.BrokerUsage {
	loads := map[ops.BrokerID]ops.BrokerUsage{}
	for _, p := range c.Partitions() {
		for slot, id := range p.Target() {
			load := loads[id]
			load.Bytes += p.SizeBytes
			load.Replicas++
			if slot == 0 {
				load.Leaders++
			}
			loads[id] = load
		}
	}
	return loads
}

// execute finishes the moves. A replica that was out of sync and stays remains so.
func (c cluster) execute(moves []ops.Move) {
	before := c.loads()
	for _, m := range moves {
		_, p := c.Partition(m.TopicPartition)
		p.ISR = ops.Without(m.To, p.OutOfSync())
		p.Replicas, p.Leader = m.To, m.To[0]
	}
	after := c.loads()
	for _, b := range c.Brokers {
		if len(b.LogDirs) > 0 {
			b.LogDirs[0].UsedBytes += after[b.ID].Bytes - before[b.ID].Bytes
		}
	}
}

// drift changes each partition's size by up to a fraction.
func (c cluster) drift(random *rand.Rand, fraction float64) {
	for _, p := range c.Partitions() {
		p.SizeBytes += int64(float64(p.SizeBytes) * fraction * (2*random.Float64() - 1))
	}
}

// run plans, checks the invariants, and executes the plan.
func (c cluster) run(t *testing.T, r placement.Request) placement.Result {
	t.Helper()
	result, err := placement.Plan(c.Snapshot, r)
	if err != nil {
		t.Fatal(err)
	}
	c.check(t, r, result)
	c.execute(result.Moves)
	return result
}

// shape describes a synthetic cluster. Its brokers take the racks in turn.
type shape struct {
	brokers, empty, racks, partitions int
	factors                           []int
	// skew is the part of the topics that only the older half of the brokers hold.
	skew float64
}

// generate lays topics out much as Kafka does, with heavy-tailed sizes.
func (s shape) generate(seed uint64) cluster {
	random := rand.New(rand.NewPCG(seed, 0))
	c := cluster{&ops.Snapshot{}}
	for i := range s.brokers + s.empty {
		c.Brokers = append(c.Brokers, ops.Broker{ID: ops.BrokerID(i + 1)})
		if s.racks > 0 {
			c.Brokers[i].Rack = fmt.Sprint("rack-", i%s.racks)
		}
	}
	counts := []int{1, 2, 4, 6, 8, 12, 12, 16, 24, 32, 50, 100}
	for left := s.partitions; left > 0; {
		t := &ops.Topic{Name: fmt.Sprintf("topic-%06d", len(c.Topics))}
		holders := c.Brokers[:s.brokers]
		if random.Float64() < s.skew {
			holders = holders[:s.brokers/2]
		}
		factor, start, gap := s.factors[random.IntN(len(s.factors))], random.IntN(len(holders)), random.IntN(len(holders))
		typicalBytes := 5e8 * math.Exp(1.5*random.NormFloat64())
		for i := range min(left, counts[random.IntN(len(counts))]) {
			replicas := stripe(holders, start+i, gap+i/len(holders), factor, s.racks)
			t.Partitions = append(t.Partitions, healthy(i, int64(typicalBytes*math.Exp(0.3*random.NormFloat64())), replicas))
		}
		c.Topics = append(c.Topics, t)
		left -= len(t.Partitions)
	}
	return c
}

// stripe picks a leader, then followers from a gap further on, in new racks while there are any.
func stripe(holders []ops.Broker, start, gap, factor, racks int) ids {
	var replicas ids
	var used []string
	for at := start; len(replicas) < factor; at++ {
		b := &holders[at%len(holders)]
		if slices.Contains(replicas, b.ID) || len(used) < racks && slices.Contains(used, b.Rack) {
			continue
		}
		replicas, used = append(replicas, b.ID), append(used, b.Rack)
		if len(replicas) == 1 {
			at += gap
		}
	}
	return replicas
}
