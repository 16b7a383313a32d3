package placement

import (
	"fmt"
	"math"
	"slices"

	"kops/ops"
)

// none stands for no broker, no slot, or the unknown rack of a down broker.
const none = -1

// layout is the working copy of a cluster's placement. It names brokers and
// racks by index, and a position in a replica list is a slot.
type layout struct {
	snapshot   *ops.Snapshot
	request    Request
	brokers    []broker
	partitions []partition
	topics     []topic
	// open lists the brokers that may take replicas; openByRack groups them.
	open        []int
	openByRack  [][]int
	openRacks   int
	copiedBytes int64
}

type broker struct {
	*ops.Broker
	rack int
	// weight is the disk's size relative to the average known one.
	weight        float64
	capacityBytes int64
	// foreignBytes is the disk use that no visible replica accounts for.
	foreignBytes int64
	// roomBytes is what the plan may bring in. Departing replicas give no
	// credit, since they are deleted only after their copies are complete.
	roomBytes     int64
	receivedBytes int64
	ranOutOfRoom  bool
	open, leaving bool
	replacement   int
	// startBytes is load.Bytes before the plan. Both count a move in progress as finished.
	startBytes int64
	load       ops.BrokerUsage
}

type topic struct {
	*ops.Topic
	inScope    bool
	partitions []partition
}

type partition struct {
	source    *ops.Partition
	topic     *topic
	sizeBytes int64
	// origin is the list before the plan, and replicas the list after it.
	origin, replicas []int
	// home lists the brokers that the search counts as needing no copy.
	home []int
	// stale lists the brokers of origin that are down or out of sync.
	stale []int
	// locked means that the list must stay exactly as it is.
	locked bool
}

func newLayout(s *ops.Snapshot, r Request) (*layout, error) {
	l := &layout{snapshot: s, request: r}
	index := make(map[ops.BrokerID]int, len(s.Brokers))
	for i := range s.Brokers {
		index[s.Brokers[i].ID] = i
	}
	l.addBrokers(s, index)
	if err := l.addTopics(s, index); err != nil {
		return nil, err
	}
	l.measureDisks()
	return l, nil
}

func (l *layout) addBrokers(s *ops.Snapshot, index map[ops.BrokerID]int) {
	racks := map[string]int{}
	for i := range s.Brokers {
		b := broker{Broker: &s.Brokers[i], rack: none, replacement: none}
		if b.Rack != "" || !b.Down {
			if _, seen := racks[b.Rack]; !seen {
				racks[b.Rack] = len(racks)
				l.openByRack = append(l.openByRack, nil)
			}
			b.rack = racks[b.Rack]
		}
		unlisted := l.request.Brokers != nil && !slices.Contains(l.request.Brokers, b.ID)
		b.leaving = slices.Contains(l.request.Drain, b.ID) || unlisted && !b.Down
		b.open = b.CanReceive() && !b.leaving
		if b.open {
			if len(l.openByRack[b.rack]) == 0 {
				l.openRacks++
			}
			l.open = append(l.open, i)
			l.openByRack[b.rack] = append(l.openByRack[b.rack], i)
		}
		l.brokers = append(l.brokers, b)
	}
	for i, id := range l.request.ReplaceWith {
		l.brokers[index[l.request.Drain[i]]].replacement = index[id]
	}
}

func (l *layout) addTopics(s *ops.Snapshot, index map[ops.BrokerID]int) error {
	named := map[string]bool{}
	for _, name := range l.request.Topics {
		named[name] = true
	}
	total := 0
	for _, t := range s.Topics {
		total += len(t.Partitions)
	}
	l.partitions = make([]partition, 0, total)
	l.topics = make([]topic, len(s.Topics))
	for i, source := range s.Topics {
		t, first := &l.topics[i], len(l.partitions)
		t.Topic, t.inScope = source, l.request.Topics == nil || named[source.Name]
		for j := range source.Partitions {
			if err := l.addPartition(t, &source.Partitions[j], index); err != nil {
				return err
			}
		}
		t.partitions = l.partitions[first:]
	}
	return nil
}

func (l *layout) addPartition(t *topic, source *ops.Partition, index map[ops.BrokerID]int) error {
	target := source.Target()
	n := len(target)
	if n == 0 {
		return fmt.Errorf("partition %s has no replicas", t.Key(source))
	}
	lists := make([]int, 3*n)
	p := partition{
		source: source, topic: t, sizeBytes: max(0, source.SizeBytes),
		origin: lists[:n:n], replicas: lists[n : n : 2*n], home: lists[2*n:],
	}
	for slot, id := range target {
		b, known := index[id]
		if !known || p.holds(b) {
			return fmt.Errorf("partition %s is on %s, but broker %d is unknown or repeated", t.Key(source), ops.JoinBrokers(target), id)
		}
		p.origin[slot], p.home[slot] = b, b
		l.add(&p, b)
		if l.brokers[b].Down || !slices.Contains(source.ISR, id) {
			p.stale = append(p.stale, b)
		}
		if slices.Contains(source.Adding, id) {
			l.brokers[b].roomBytes -= max(0, p.sizeBytes-source.BytesOn(id))
		}
	}
	l.partitions = append(l.partitions, p)
	return nil
}

func (l *layout) measureDisks() {
	var knownBytes, known float64
	for i := range l.brokers {
		b := &l.brokers[i]
		b.startBytes = b.load.Bytes
		usedBytes, totalBytes := b.Disk()
		if totalBytes == 0 {
			b.roomBytes = math.MaxInt64 / 2
			continue
		}
		// roomBytes already holds, negated, what moves in progress have yet to bring.
		b.foreignBytes = max(0, usedBytes-b.roomBytes-b.load.Bytes)
		b.capacityBytes = totalBytes
		b.roomBytes += int64(ops.DiskCeiling*float64(totalBytes)) - usedBytes
		if b.open {
			knownBytes += float64(totalBytes)
			known++
		}
	}
	for i := range l.brokers {
		b := &l.brokers[i]
		b.weight = 1
		if b.open && b.capacityBytes > 0 {
			b.weight = float64(b.capacityBytes) / (knownBytes / known)
		}
	}
}

func (p *partition) holds(b int) bool { return slices.Contains(p.replicas, b) }

// isHealthy reports whether every replica that stays is in sync. Most Kafka
// versions finish a reassignment only once that is so.
func (p *partition) isHealthy() bool {
	return len(p.stale) == 0 || !slices.ContainsFunc(p.stale, p.holds)
}

// changesBrokers reports whether the plan does more than reorder the list.
func (p *partition) changesBrokers() bool {
	return len(p.replicas) != len(p.origin) || slices.ContainsFunc(p.origin, func(b int) bool { return !p.holds(b) })
}

// copyBytes returns what it takes to put the partition on a broker.
func (p *partition) copyBytes(b int) int64 {
	if slices.Contains(p.origin, b) {
		return 0
	}
	return p.sizeBytes
}

// fits reports whether the broker can hold the partition below its disk ceiling,
// and remembers a broker that cannot.
func (l *layout) fits(p *partition, b int) bool {
	if l.brokers[b].receivedBytes+p.sizeBytes <= l.brokers[b].roomBytes || slices.Contains(p.origin, b) {
		return true
	}
	l.brokers[b].ranOutOfRoom = true
	return false
}

// affords reports whether the budget allows moving a replica.
func (l *layout) affords(p *partition, slot, to int) bool {
	return l.request.MaxBytes == 0 || l.copiedBytes+p.copyBytes(to)-p.copyBytes(p.replicas[slot]) <= l.request.MaxBytes
}

func (l *layout) add(p *partition, b int) {
	p.replicas = append(p.replicas, b)
	l.account(p, b, 1)
}

func (l *layout) remove(p *partition, slot int) {
	l.account(p, p.replicas[slot], -1)
	p.replicas = slices.Delete(p.replicas, slot, slot+1)
}

func (l *layout) move(p *partition, slot, to int) {
	l.account(p, p.replicas[slot], -1)
	p.replicas[slot] = to
	l.account(p, to, 1)
}

func (l *layout) account(p *partition, b, sign int) {
	copyBytes := int64(sign) * p.copyBytes(b)
	l.copiedBytes += copyBytes
	l.brokers[b].receivedBytes += copyBytes
	l.brokers[b].load.Bytes += int64(sign) * p.sizeBytes
	l.brokers[b].load.Replicas += sign
}

// save returns every replica list, end to end, for restore.
func (l *layout) save() []int {
	lists := make([]int, 0, 3*len(l.partitions))
	for i := range l.partitions {
		lists = append(lists, l.partitions[i].replicas...)
	}
	return lists
}

func (l *layout) restore(lists []int) {
	for i := range l.partitions {
		p := &l.partitions[i]
		for slot, b := range lists[:len(p.replicas)] {
			if p.replicas[slot] != b {
				l.move(p, slot, b)
			}
		}
		lists = lists[len(p.replicas):]
	}
}
