package replicas

import (
	"cmp"
	"slices"
	"time"

	"kops/ops"
)

// transfer is a move on its way through the window.
type transfer struct {
	move      ops.Move
	sizeBytes int64
	// sender leads the partition. It and receivers are nil for a move that copies nothing.
	sender    *brokerQueue
	receivers []*brokerQueue

	// inScope means that the current snapshot was asked to cover it.
	inScope bool
	// partition is as that snapshot shows it, or nil if it is gone or out of scope.
	partition *ops.Partition
	// listed means that the topic's throttle lists have been seen to cover it.
	listed bool
	// underWay means that the cluster has taken it, and missingSince when it last stopped showing it.
	underWay     bool
	missingSince time.Time
	// copyingDirs means that a future replica of its own has been seen, and that its broker has been up ever since.
	copyingDirs bool
}

// brokerQueue is one broker's share of a reassignment.
type brokerQueue struct {
	id                 ops.BrokerID
	sending, receiving window
	// toSend and toReceive count the unfinished bytes, waiting or not.
	toSend, toReceive int64
	received          int64
	// lanes holds the transfers that wait for this receiver, one lane for each sender.
	lanes []*lane
}

type lane struct {
	sender  *brokerQueue
	waiting []*transfer
}

// transfers is the sliding window: it decides which moves are in flight, and has no batch barriers.
type transfers struct {
	pace    Pace
	brokers map[ops.BrokerID]*brokerQueue
	// receivers is reordered at each admission.
	receivers []*brokerQueue
	lanes     map[[2]*brokerQueue]*lane
	instant   []*transfer
	active    []*transfer
	waiting   int
}

func newTransfers(pace Pace) *transfers {
	return &transfers{pace: pace, brokers: map[ops.BrokerID]*brokerQueue{}, lanes: map[[2]*brokerQueue]*lane{}}
}

func (q *transfers) broker(id ops.BrokerID) *brokerQueue {
	if q.brokers[id] == nil {
		q.brokers[id] = &brokerQueue{id: id}
		q.receivers = append(q.receivers, q.brokers[id])
	}
	return q.brokers[id]
}

// add queues a move, or takes it as active if it has begun.
func (q *transfers) add(move ops.Move, partition *ops.Partition, begun bool) *transfer {
	t := &transfer{move: move, sizeBytes: partition.SizeBytes}
	for _, id := range move.Added() {
		t.sender, t.receivers = q.broker(partition.Leader), append(t.receivers, q.broker(id))
	}
	for _, logMove := range move.LogMoves(partition) {
		if receiver := q.broker(logMove.Broker); !slices.Contains(t.receivers, receiver) {
			t.sender, t.receivers = cmp.Or(t.sender, receiver), append(t.receivers, receiver)
		}
	}
	for _, receiver := range t.receivers {
		receiver.toReceive += t.sizeBytes
		t.sender.toSend += t.sizeBytes
	}
	q.waiting++
	switch {
	case begun:
		q.activate(t)
	case t.sender == nil:
		q.instant = append(q.instant, t)
	default:
		key := [2]*brokerQueue{t.sender, t.receivers[0]}
		if q.lanes[key] == nil {
			q.lanes[key] = &lane{sender: t.sender}
			t.receivers[0].lanes = append(t.receivers[0].lanes, q.lanes[key])
		}
		q.lanes[key].waiting = append(q.lanes[key].waiting, t)
	}
	return t
}

func (q *transfers) activate(t *transfer) {
	q.active, q.waiting = append(q.active, t), q.waiting-1
	t.occupy(+1)
}

func (t *transfer) occupy(sign int) {
	for _, receiver := range t.receivers {
		for _, w := range []*window{&receiver.receiving, &t.sender.sending} {
			w.moves, w.bytes = w.moves+sign, w.bytes+int64(sign)*t.sizeBytes
		}
	}
}

// retire frees the room that an active transfer took. The caller drops it from active.
func (t *transfer) retire(copied bool) {
	t.occupy(-1)
	for _, receiver := range t.receivers {
		receiver.toReceive -= t.sizeBytes
		t.sender.toSend -= t.sizeBytes
		if copied {
			receiver.received += t.sizeBytes
		}
	}
}

// admit fills the window and returns what it let in. The brokers with the most
// left to do choose first, since the busiest one sets the time for the whole plan.
func (q *transfers) admit() []*transfer {
	before := len(q.active)
	for ; len(q.instant) > 0 && len(q.active) < mostInFlight; q.instant = q.instant[1:] {
		q.activate(q.instant[0])
	}
	q.receivers = slices.DeleteFunc(q.receivers, func(b *brokerQueue) bool { return len(b.lanes) == 0 })
	slices.SortStableFunc(q.receivers, func(a, b *brokerQueue) int { return cmp.Compare(b.toReceive, a.toReceive) })
	for open := slices.Clone(q.receivers); len(open) > 0; {
		open = slices.DeleteFunc(open, func(receiver *brokerQueue) bool { return len(q.active) >= mostInFlight || !q.admitTo(receiver) })
	}
	return q.active[before:]
}

// admitTo lets in one transfer, from the sender that has the most left for the moves that it has under way.
func (q *transfers) admitTo(receiver *brokerQueue) bool {
	if !q.pace.admits(receiver.receiving, 0) {
		return false
	}
	best, bestNeed := -1, -1.0
	for i, candidate := range receiver.lanes {
		sender := candidate.sender
		if need := float64(sender.toSend+1) / float64(sender.sending.moves+1); need > bestNeed && q.fits(candidate.waiting[0]) {
			best, bestNeed = i, need
		}
	}
	if best < 0 {
		return false
	}
	chosen := receiver.lanes[best]
	q.activate(chosen.waiting[0])
	chosen.waiting = chosen.waiting[1:]
	if len(chosen.waiting) == 0 {
		receiver.lanes = slices.Delete(receiver.lanes, best, best+1)
	}
	return true
}

func (q *transfers) fits(t *transfer) bool {
	return q.pace.admits(t.sender.sending, t.sizeBytes*int64(len(t.receivers))) &&
		!slices.ContainsFunc(t.receivers, func(receiver *brokerQueue) bool { return !q.pace.admits(receiver.receiving, t.sizeBytes) })
}
