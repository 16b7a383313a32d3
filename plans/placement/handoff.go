package placement

import (
	"cmp"
	"slices"

	"kops/ops"
)

// HandOff returns reorders that put the leaving brokers last in every replica
// list that has another in-sync replica on a live broker. A copy is read from
// the leader, so the new first replicas are chosen to even out the bytes that
// a drain would send, and then the leader counts. It also serves to demote a
// broker.
//
// It leaves out partitions that are moving, offline or on a cordoned broker,
// whose lists cannot be reordered. Leadership changes only at the next election.
func HandOff(s *ops.Snapshot, leaving []ops.BrokerID) []ops.Move {
	return newHandOff(s, leaving).moves()
}

// HandOffForDrain is HandOff for brokers whose replicas are about to be copied
// away. Where that clearly lowers the busiest sender, it also changes the first
// replica of a few partitions that a leaving broker only follows.
func HandOffForDrain(s *ops.Snapshot, leaving []ops.BrokerID) []ops.Move {
	const (
		// evenEnough is the multiple of an even part that no leader is changed to get below.
		evenEnough = 1.1
		// clearGain is the least part of the drain's time that is worth more elections.
		clearGain = 0.05
	)
	h := newHandOff(s, leaving)
	demotion, peakBytes := h.moves(), h.peakBytes()
	var totalBytes, staying int64
	for _, b := range s.Brokers {
		totalBytes += h.sender(b.ID).sentBytes
		if !b.Down && !slices.Contains(leaving, b.ID) {
			staying++
		}
	}
	h.relieve(int64(evenEnough * float64(totalBytes) / float64(max(1, staying))))
	if float64(h.peakBytes()) >= (1-clearGain)*float64(peakBytes) {
		return demotion
	}
	return h.moves()
}

func newHandOff(s *ops.Snapshot, leaving []ops.BrokerID) *handOff {
	h := &handOff{senders: map[ops.BrokerID]*sender{}}
	for t, p := range s.Partitions() {
		h.add(s, t, p, leaving)
	}
	h.choose()
	return h
}

func (h *handOff) moves() []ops.Move {
	var moves []ops.Move
	for _, r := range h.reorders {
		move := r.move
		move.To = slices.Clone(move.To)
		toFront(move.To, slices.Index(move.To, r.first.id))
		if !slices.Equal(move.From, move.To) {
			moves = append(moves, move)
		}
	}
	return moves
}

// peakBytes returns what the busiest of the brokers that could be relieved would send.
func (h *handOff) peakBytes() (bytes int64) {
	for _, r := range h.reorders {
		bytes = max(bytes, r.first.sentBytes)
	}
	return bytes
}

type handOff struct {
	senders  map[ops.BrokerID]*sender
	reorders []*reorder
}

// sender is a broker, with what it would send and lead.
type sender struct {
	id        ops.BrokerID
	sentBytes int64
	leaders   int
	// chosen lists the reorders that made it first and could choose another.
	chosen []*reorder
}

type reorder struct {
	move      ops.Move
	sentBytes int64
	// options lists who may be first. It is all of inSync, or the present first replica alone.
	options, inSync []*sender
	first           *sender
	// position is its index in first.chosen.
	position int
}

func (h *handOff) sender(id ops.BrokerID) *sender {
	if h.senders[id] == nil {
		h.senders[id] = &sender{id: id}
	}
	return h.senders[id]
}

func (h *handOff) add(s *ops.Snapshot, t *ops.Topic, p *ops.Partition, leaving []ops.BrokerID) {
	from := p.Target()
	if len(from) == 0 {
		return
	}
	staying := ops.Without(from, leaving)
	r := &reorder{sentBytes: p.SizeBytes * int64(len(from)-len(staying))}
	cordoned := slices.ContainsFunc(from, func(id ops.BrokerID) bool { return s.Broker(id) != nil && s.Broker(id).Cordoned })
	if len(staying) < len(from) && !p.IsMoving() && !p.IsOffline() && !cordoned {
		for _, id := range staying {
			if s.IsUp(id) && slices.Contains(p.ISR, id) {
				r.inSync = append(r.inSync, h.sender(id))
			}
		}
	}
	if len(r.inSync) == 0 {
		r.assign(h.sender(from[0]))
		return
	}
	r.options = r.inSync
	if r.options[0].id == from[0] {
		r.options = r.options[:1]
	}
	r.move = ops.Move{
		TopicPartition: t.Key(p), TopicID: t.ID,
		From: slices.Clone(from), To: slices.Concat(staying, ops.Without(from, staying)),
	}
	h.reorders = append(h.reorders, r)
}

func (r *reorder) assign(to *sender) {
	if from := r.first; from != nil {
		from.sentBytes -= r.sentBytes
		from.leaders--
		if len(r.options) > 1 {
			last := from.chosen[len(from.chosen)-1]
			from.chosen[r.position], last.position = last, r.position
			from.chosen = from.chosen[:len(from.chosen)-1]
		}
	}
	r.first = to
	to.sentBytes += r.sentBytes
	to.leaders++
	if len(r.options) > 1 {
		r.enlist()
	}
}

func (r *reorder) enlist() {
	r.position, r.first.chosen = len(r.first.chosen), append(r.first.chosen, r)
}

// choose deals out the partitions, largest first, and then corrects the deal.
func (h *handOff) choose() {
	var open []*reorder
	for _, r := range h.reorders {
		if len(r.options) == 1 {
			r.assign(r.options[0])
		} else {
			open = append(open, r)
		}
	}
	slices.SortStableFunc(open, largestFirst)
	for _, r := range open {
		r.assign(slices.MinFunc(r.options, func(a, b *sender) int {
			return cmp.Or(cmp.Compare(a.sentBytes, b.sentBytes), cmp.Compare(a.leaders, b.leaders))
		}))
	}
	correct(open, (*reorder).easeBytes)
	peakBytes := h.peakBytes()
	// The busiest sender sets the duration, so the others may rise to it for free.
	peakBytes += int64(tolerance * float64(peakBytes))
	correct(open, func(r *reorder) bool { return r.easeLeaders(peakBytes) })
}

func largestFirst(a, b *reorder) int { return cmp.Compare(b.sentBytes, a.sentBytes) }

// relieve brings the senders down to a goal, or as near as it can, by also
// reordering partitions whose first replica could have stayed.
func (h *handOff) relieve(goalBytes int64) {
	var handed, kept []*reorder
	for _, r := range h.reorders {
		switch {
		case r.sentBytes == 0:
		case len(r.options) > 1:
			handed = append(handed, r)
		case len(r.inSync) > 1:
			kept = append(kept, r)
		}
	}
	// Partitions that change leader anyway go first, then those that shift most for one election.
	slices.SortStableFunc(kept, largestFirst)
	for _, r := range kept {
		r.options = r.inSync
		r.enlist()
	}
	all := slices.Concat(handed, kept)
	for depth := 1; depth <= longestChain; depth++ {
		correct(all, func(r *reorder) bool { return r.first.sentBytes > goalBytes && r.passOn(goalBytes, depth, anyone) })
	}
	correct(all, func(r *reorder) bool { return r.first.sentBytes > goalBytes && r.easeBytes() })
	limitBytes := max(goalBytes, h.peakBytes())
	correct(kept, func(r *reorder) bool { return r.giveBack(limitBytes) })
}

// giveBack undoes a change of first replica that the limit does not need.
func (r *reorder) giveBack(limitBytes int64) bool {
	incumbent := r.inSync[0]
	if r.first == incumbent || incumbent.sentBytes+r.sentBytes > limitBytes {
		return false
	}
	r.assign(incumbent)
	return true
}

func correct(reorders []*reorder, ease func(*reorder) bool) {
	const maxPasses = 16
	for pass, eased := 0, true; eased && pass < maxPasses; pass++ {
		eased = false
		for _, r := range reorders {
			eased = ease(r) || eased
		}
	}
}

// easeBytes gives the partition to another broker if all concerned then send
// less than its first replica does now.
func (r *reorder) easeBytes() bool {
	if r.sentBytes == 0 {
		return false
	}
	limitBytes := r.first.sentBytes - 1
	return r.passOn(limitBytes, longestChain, anyone)
}

// longestChain is the most partitions that change hands to relieve one broker.
const longestChain = 3

func anyone(*sender) bool { return true }

// easeLeaders gives the partition away if some broker that leads at least two fewer gains one.
func (r *reorder) easeLeaders(limitBytes int64) bool {
	leaders := r.first.leaders
	return r.passOn(limitBytes, 2, func(last *sender) bool { return last.leaders < leaders })
}

// passOn moves the partition to another broker, which may pass one of its own
// on, and so on to a depth. Every taker stays within the limit, and the last
// must be acceptable. It changes nothing when there is no such chain.
func (r *reorder) passOn(limitBytes int64, depth int, acceptable func(last *sender) bool) bool {
	const few = 16 // among more partitions than this, single moves do well enough
	from := r.first
	for _, to := range r.options {
		if to == from {
			continue
		}
		var onward []*reorder
		if depth > 1 && len(to.chosen) <= few {
			onward = slices.Clone(to.chosen)
		}
		r.assign(to)
		if to.sentBytes <= limitBytes && acceptable(to) {
			return true
		}
		for _, next := range onward {
			if next.first == to && to.sentBytes-next.sentBytes <= limitBytes && next.passOn(limitBytes, depth-1, acceptable) {
				return true
			}
		}
		r.assign(from)
	}
	return false
}
