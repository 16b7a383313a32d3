package replicas

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"kops/ops"
	"kops/runbooks/engine"
)

// Findings of a reassignment under way.
var (
	CodeTopicGone = ops.Define("topic-gone", ops.Rule{
		Title: "Topics were deleted during the run", Level: ops.Warn,
		Remedy: "Their moves are left out. A topic that was created again is another topic, and needs a new plan.",
	})
	CodeThrottleLowered = ops.Define("throttle-lowered", ops.Rule{
		Title: "The throttle was lowered", Level: ops.Warn,
		Remedy: "It returns by itself once the partitions are back in sync.",
	})
)

// A run backs off once trouble has lasted a moment, and further the longer it lasts.
const (
	troubleGrace  = 2 * time.Second
	halvingPeriod = 15 * time.Second
	mostHalvings  = 3
)

// MoveParts is what moving and throttling replicas reads.
const MoveParts = ops.PartMoves | ops.PartDisks | ops.PartTopicConfigs | ops.PartBrokerConfigs

// Mover carries out moves under a throttle. Every procedure that copies replicas uses it.
type Mover struct {
	moves     []ops.Move
	job       ops.Job
	throttles *Throttler
	// queue is nil until the first look at the cluster.
	queue   *transfers
	brokers map[ops.BrokerID]bool
	meter   Meter

	finished   int
	totalBytes int64
	// taken holds the moves that someone else has cancelled or redirected.
	taken         []string
	troubledSince time.Time
}

// NewMover returns a Mover that keeps the moves under these throttles.
func NewMover(moves []ops.Move, throttles *Throttler) *Mover {
	return &Mover{moves: moves, job: ops.NewJob(moves), throttles: throttles}
}

func (m *Mover) step(id, title string) engine.Step {
	return engine.Step{ID: id, Title: title, Scope: m.Scope, Next: m.Next}
}

// Scope returns what the next decision reads.
func (m *Mover) Scope(h *engine.History) ops.Scope {
	if m.queue == nil || h.Stopping() || len(m.taken) > 0 {
		return ops.Scope{Parts: MoveParts, Topics: append(topicsOf(m.moves), m.throttles.topicNames(h)...)}
	}
	topics := m.throttles.listedTopics()
	for _, t := range m.queue.active {
		if !t.listed {
			topics = append(topics, t.move.Topic)
		}
	}
	return ops.Scope{Parts: MoveParts, Topics: topics}
}

func topicsOf(moves []ops.Move) []string {
	topics := []string{}
	for i, move := range moves {
		if i == 0 || move.Topic != moves[i-1].Topic {
			topics = append(topics, move.Topic)
		}
	}
	return topics
}

// Next follows the moves under way, and starts those that there is room for.
func (m *Mover) Next(s *ops.Snapshot, h *engine.History) engine.Decision {
	d := engine.Decision{Job: m.job}
	if m.queue == nil {
		m.begin(&d, s, h)
	} else {
		for _, t := range m.queue.active {
			t.inScope = true // this snapshot was read after the transfer became active
		}
	}
	inDoubt := m.follow(&d, s, h)
	d.Progress, d.WaitsFor = m.progress(s), m.waitsFor(s)
	stopping := h.Stopping() || len(m.taken) > 0
	if !stopping && len(m.queue.active)+m.queue.waiting == 0 {
		d.Done = true
		return d
	}
	if stopping && d.Progress.InFlight == 0 {
		m.windDown(&d, s, h)
		return d
	}

	trouble := m.watchHealth(s, h)
	if len(m.queue.active)+m.queue.waiting > d.Progress.InFlight {
		d.Findings = append(d.Findings, trouble...)
	}
	mayStart := !stopping && !inDoubt && len(trouble) == 0
	if mayStart {
		for _, t := range m.queue.admit() {
			t.inScope, t.partition = s.Topic(t.move.Topic) != nil, t.move.Lookup(s)
			d.Again = d.Again || !t.inScope
		}
	}
	m.throttle(&d, s, h, mayStart)
	if mayStart {
		m.start(&d, s, h)
	}
	return d
}

// begin sorts the moves by what the cluster shows, which is all that resuming takes.
func (m *Mover) begin(d *engine.Decision, s *ops.Snapshot, h *engine.History) {
	m.queue = newTransfers(m.throttles.pace)
	var unfinished []ops.Move
	for _, move := range m.moves {
		partition := move.Lookup(s)
		switch {
		case partition == nil:
			d.Findings, m.finished = append(d.Findings, topicGone(move)), m.finished+1
		case move.IsComplete(s):
			m.finished++
		default:
			begun := partition.IsMovingTo(move.To) || (move.Holds(s) && partition.IsTroubled())
			t := m.queue.add(move, partition, begun)
			t.inScope, unfinished = begun, append(unfinished, move)
			m.totalBytes += t.sizeBytes * int64(len(t.receivers))
		}
	}
	m.brokers = brokersOf(unfinished)
	m.throttles.claim(h, unfinished)
}

func topicGone(move ops.Move) ops.Finding {
	return CodeTopicGone.On(move.Topic, "topic %s was deleted, or deleted and created again", move.Topic)
}

// follow retires the transfers that have ended. It reports whether one has
// vanished, and it is too soon to tell a cancellation from metadata that lags.
func (m *Mover) follow(d *engine.Decision, s *ops.Snapshot, h *engine.History) (inDoubt bool) {
	m.queue.active = slices.DeleteFunc(m.queue.active, func(t *transfer) bool {
		partition := t.move.Lookup(s)
		t.partition = partition
		if !t.underWay {
			sent := sentNow(h, t.move)
			t.underWay = sent != nil && sent.Outcome == ops.Applied
		}
		switch {
		case !t.inScope:
			return false
		case partition == nil:
			d.Findings, m.finished = append(d.Findings, topicGone(t.move)), m.finished+1
			m.totalBytes -= t.sizeBytes * int64(len(t.receivers))
			t.retire(false)
			return true
		case partition.IsMovingTo(t.move.To):
			t.underWay, t.missingSince = true, time.Time{}
		case t.move.IsComplete(s):
			m.finished++
			t.retire(true)
			return true
		case t.move.Holds(s) && m.followDirs(d, s, t):
			t.missingSince = time.Time{}
		case t.underWay && t.missingSince.IsZero():
			t.missingSince, inDoubt = s.Time, true
		case t.underWay && s.Time.Sub(t.missingSince) < engine.ShowDelay:
			inDoubt = true
		case t.underWay:
			m.taken = append(m.taken, t.move.TopicPartition.String())
			t.retire(false)
			return true
		}
		return false
	})
	return inDoubt
}

// followDirs is for a transfer that is on its brokers, and not known to be in its directories. It reports false if its copy has vanished.
func (m *Mover) followDirs(d *engine.Decision, s *ops.Snapshot, t *transfer) bool {
	unseen := t.move.UnseenDirs(s, t.partition)
	switch {
	case m.job.Owns(t.move.TopicPartition, t.partition):
		t.underWay, t.copyingDirs = true, true
	case len(unseen) > 0 && !s.IsUp(unseen[0]):
		t.underWay, t.copyingDirs = false, false
		d.Findings = append(d.Findings, ops.CodeTargetDown.OnPartition(t.move.TopicPartition, "%s", t.move.Shortfall(s)))
	case len(unseen) > 0:
		t.underWay = t.copyingDirs
		d.Findings = append(d.Findings, ops.Unchecked(s, ops.PartDisks)...)
	case t.copyingDirs:
		return false
	default:
		t.underWay = false
	}
	return true
}

// waitsFor names the replicas that the moves in flight are waiting for, those on brokers that are down first.
func (m *Mover) waitsFor(s *ops.Snapshot) []string {
	const mostNamed = 20
	var down, others []string
	for _, t := range m.queue.active {
		if t.partition == nil || len(down) >= mostNamed {
			continue
		}
		if t.move.Holds(s) && len(others) < mostNamed {
			others = append(others, t.move.TopicPartition.String()+" "+t.move.Shortfall(s))
		}
		for _, id := range t.move.To {
			switch {
			case !t.partition.IsMoving() || slices.Contains(t.partition.ISR, id):
			case !s.IsUp(id):
				down = append(down, fmt.Sprintf("%s waits for broker %d, which is down, to be in sync", t.move.TopicPartition, id))
			case len(others) < mostNamed:
				others = append(others, fmt.Sprintf("%s waits for broker %d to be in sync", t.move.TopicPartition, id))
			}
		}
	}
	return append(down, others...)
}

// sentNow returns this execution's latest attempt at a move, or nil.
func sentNow(h *engine.History, move ops.Move) *engine.Attempt {
	last := h.Last(move)
	if !h.IsRecent(last) {
		return nil
	}
	if sent := last.Action.(ops.Move); sent.TopicID != move.TopicID || !slices.Equal(sent.To, move.To) {
		return nil
	}
	return last
}

// windDown restores the throttles of a run that stops with nothing in flight, since they would only slow recovery.
func (m *Mover) windDown(d *engine.Decision, s *ops.Snapshot, h *engine.History) {
	if len(m.taken) > 0 && !h.Stopping() {
		d.Failure = "someone else cancelled or redirected the move of " + ops.Some(m.taken)
		return
	}
	// A move that got no answer may yet show, and must not then run loose.
	mayShow := slices.ContainsFunc(m.queue.active, func(t *transfer) bool {
		sent := sentNow(h, t.move)
		return sent != nil && sent.Outcome == ops.Unknown && s.Time.Sub(sent.At) < engine.ShowDelay
	})
	d.HalfDone = mayShow || !m.throttles.Release(d, s, h)
}

// watchHealth returns the trouble that the moves are not repairing, and times how long it has lasted.
func (m *Mover) watchHealth(s *ops.Snapshot, h *engine.History) []ops.Finding {
	trouble := ops.Unrepaired(s, m.job)
	if len(trouble) > 0 {
		var copying []ops.Move
		for _, t := range m.queue.active {
			copying = append(copying, t.move)
		}
		trouble = slices.DeleteFunc(trouble, h.Waived)
		if ops.OnlyRepairs(s, copying) {
			trouble = nil
		}
	}
	if len(trouble) == 0 {
		m.troubledSince = time.Time{}
	} else if m.troubledSince.IsZero() {
		m.troubledSince = s.Time
	}
	return trouble
}

// throttle keeps the rates set, and the lists to just the partitions in the
// window: Kafka charges the throttle for all traffic of a listed partition.
func (m *Mover) throttle(d *engine.Decision, s *ops.Snapshot, h *engine.History, mayStart bool) {
	halvings := 0
	if lasted := s.Time.Sub(m.troubledSince); !m.troubledSince.IsZero() && lasted >= troubleGrace {
		halvings = min(mostHalvings, 1+int(lasted/halvingPeriod))
	}
	m.throttles.holdRates(d, s, h, m.brokers, halvings)
	byTopic := map[string][]*transfer{}
	for _, t := range m.queue.active {
		if t.inScope && t.sender != nil && (t.underWay || ((mayStart || h.Last(t.move) != nil) && t.partition != nil)) {
			byTopic[t.move.Topic] = append(byTopic[t.move.Topic], t)
		} else {
			t.listed = false
		}
	}
	m.throttles.holdLists(d, s, h, byTopic)
}

func (m *Mover) start(d *engine.Decision, s *ops.Snapshot, h *engine.History) {
	for _, t := range m.queue.active {
		if t.underWay || !t.inScope || (t.sender != nil && !m.throttles.covers(s, t)) {
			continue
		}
		move := t.move
		switch partition := t.partition; {
		case partition == nil:
		case partition.IsMoving():
			d.Findings = append(d.Findings, ops.ForeignMoves(s, m.job)...)
			return
		case move.Holds(s):
			d.Start = append(d.Start, ops.Batch(move.LogMoves(partition))...)
		default:
			// Cancelling loses the order of the replicas, which is no reason to refuse the move again.
			if !slices.Equal(partition.Replicas, move.From) && ops.SameBrokers(partition.Replicas, move.From) && h.Last(move) != nil {
				move.From = partition.Replicas
			}
			d.Start = append(d.Start, move)
		}
	}
}

func (m *Mover) progress(s *ops.Snapshot) engine.Progress {
	progress := engine.Progress{Done: m.finished, Total: len(m.moves), BytesTotal: m.totalBytes, Throttle: m.throttles.inForce}
	received := make(map[ops.BrokerID]int64, len(m.queue.brokers))
	sent := map[ops.BrokerID]int64{}
	for _, t := range m.queue.active {
		partition := t.partition
		if !t.underWay || partition == nil {
			continue
		}
		progress.InFlight++
		for _, receiver := range t.receivers {
			// Counting from what is left shows no progress for a copy that writes outrun.
			copied := max(0, t.sizeBytes-(partition.SizeBytes-copiedTo(partition, receiver.id)))
			received[receiver.id] += copied
			sent[t.sender.id] += copied
		}
	}
	var busiest int64
	for broker := range maps.Values(m.queue.brokers) {
		busiest = max(busiest, broker.toReceive-received[broker.id], broker.toSend-sent[broker.id])
		received[broker.id] += broker.received
		progress.BytesDone += received[broker.id]
	}
	progress.Rate = m.meter.Read(s.Time, received)
	if rate := min(progress.Rate, progress.Throttle); rate > 0 {
		progress.SecondsLeft = busiest / int64(rate)
	}
	progress.Doing = fmt.Sprintf("copying %s", ops.Count(progress.InFlight, "partition"))
	return progress
}

func copiedTo(partition *ops.Partition, id ops.BrokerID) int64 {
	if future := partition.FutureLog(id); future != nil {
		return future.SizeBytes
	}
	return partition.BytesOn(id)
}
