package nodes

import (
	"slices"
	"strconv"
	"time"

	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
)

// CodeAmended reports replicas that landed on a leaving broker after the plan was made.
var CodeAmended = ops.Define("amended", ops.Rule{
	Title: "New replicas landed on a leaving broker", Level: ops.Warn,
	Remedy: "They are moved too, under the same guards and throttle.",
})

// The keys of a drainer's notes. Round 0 is the plan, and each amendment is a round more.
var (
	amendmentNote = engine.DefineNote[[]ops.Move]("amendment")
	drainedNote   = engine.DefineNote[int]("drained-round")
)

// deletionGrace is how long a broker may take to delete the logs that it has handed over, before that is a finding.
const deletionGrace = 30 * time.Second

// drainer keeps brokers empty, from the first move until they are unregistered.
type drainer struct {
	plan      Decommission
	throttles *replicas.Throttler
	loaded    bool
	round     int
	// mover is nil between rounds.
	mover        *replicas.Mover
	provingSince time.Time
}

func (r *drainer) scope(h *engine.History) ops.Scope {
	if r.mover != nil {
		return r.mover.Scope(h)
	}
	return ops.Scope{Parts: replicas.MoveParts | ops.PartQuorum}
}

// load finds the round that the run has reached, and takes up its moves unless they are done.
func (r *drainer) load(h *engine.History) {
	amendments := amendmentNote.All(h)
	r.loaded, r.round = true, len(amendments)
	if drained, noted := drainedNote.Latest(h); noted && drained >= r.round {
		return
	}
	moves := r.plan.Moves
	if r.round > 0 {
		moves = amendments[r.round-1]
	}
	r.mover = replicas.NewMover(moves, r.throttles)
}

// drain is done when a look at all topics finds nothing on the brokers.
func (r *drainer) drain(s *ops.Snapshot, h *engine.History) engine.Decision {
	if !r.loaded {
		r.load(h)
		// This snapshot was not read with the mover's scope. Even a run that is stopping must look again, since throttles may be set.
		if r.mover != nil {
			return engine.Decision{Again: true, HalfDone: true}
		}
	}
	if r.mover != nil {
		d := r.mover.Next(s, h)
		if d.Done {
			r.mover, d.Done, d.Again, d.HalfDone = nil, false, true, true
			d.Notes = append(d.Notes, drainedNote.New(r.round))
		}
		return d
	}
	var topics []string
	leaving := r.plan.Leaving()
	isLeaving := func(id ops.BrokerID) bool { return slices.Contains(leaving, id) }
	for _, topic := range s.Topics {
		if slices.ContainsFunc(topic.Partitions, func(p ops.Partition) bool { return slices.ContainsFunc(p.Replicas, isLeaving) }) {
			topics = append(topics, topic.Name)
		}
	}
	if len(topics) == 0 {
		return engine.Decision{Done: true}
	}
	if h.Stopping() {
		var d engine.Decision
		d.HalfDone = !r.throttles.Release(&d, s, h)
		return d
	}
	result, refusals, err := replicas.Place(s, r.plan.drainRequest(s, topics))
	moves := slices.DeleteFunc(result.Moves, func(move ops.Move) bool { return !slices.ContainsFunc(move.From, isLeaving) })
	if err != nil {
		return engine.Decision{Failure: err.Error()}
	}
	for _, finding := range ops.Guard(s, ops.Batch(moves), ops.NewJob(moves)) {
		if finding.Code == ops.CodeFewerRacks && finding.Blocks() && !h.Waived(finding) {
			moves, refusals = nil, append(refusals, finding)
		}
	}
	if len(moves) == 0 {
		// What is in the way may be a move or an election that is about to end, or a rack that is down for a moment.
		return engine.Decision{Findings: ops.AllAt(ops.Wait, refusals), Progress: engine.Progress{Doing: "waiting to move " + ops.Some(topics)}}
	}
	r.round++
	r.mover = replicas.NewMover(moves, r.throttles)
	d := engine.Decision{Notes: []engine.Note{amendmentNote.For(strconv.Itoa(r.round)).New(moves)}, Again: true}
	for _, move := range moves {
		finding := CodeAmended.OnPartition(move.TopicPartition, "will go from %s to %s", ops.JoinBrokers(move.From), ops.JoinBrokers(move.To))
		d.Findings = append(d.Findings, finding)
	}
	return d
}

// guarding returns a step that decides only while the brokers are drained and
// no throttle is left. Without a cordon, a replica can land on them at any moment.
func (r *drainer) guarding(id, title string, decide func(*ops.Snapshot, *engine.History) engine.Decision) engine.Step {
	return engine.Step{ID: id, Title: title, Scope: r.scope, Next: func(s *ops.Snapshot, h *engine.History) engine.Decision {
		if d := r.drain(s, h); !d.Done {
			return d
		}
		var releasing engine.Decision
		if !r.throttles.Release(&releasing, s, h) {
			releasing.HalfDone, releasing.Progress.Doing = true, "restoring throttles"
			return releasing
		}
		d := decide(s, h)
		d.Notes, d.Findings = append(releasing.Notes, d.Notes...), append(releasing.Findings, d.Findings...)
		return d
	}}
}

// probing is guarding for a step that must see whether the nodes and the voters are running.
func (r *drainer) probing(id, title string, decide func(*ops.Snapshot, *engine.History) engine.Decision) engine.Step {
	step := r.guarding(id, title, decide)
	step.Scope = func(h *engine.History) ops.Scope {
		scope := r.scope(h)
		if r.mover == nil {
			scope.Parts, scope.Probe = scope.Parts|ops.PartLiveness, r.plan.Nodes
		}
		return scope
	}
	return step
}

func (r *drainer) proveEmpty(s *ops.Snapshot, h *engine.History) engine.Decision {
	var findings []ops.Finding
	for _, node := range r.plan.Nodes {
		findings = append(findings, slices.DeleteFunc(ops.ProveEmpty(s, node.ID), h.Waived)...)
	}
	if r.provingSince.IsZero() {
		r.provingSince = s.Time
	}
	d := engine.Decision{Done: len(findings) == 0, Progress: engine.Progress{Doing: "waiting for the old logs to be deleted"}}
	if s.Time.Sub(r.provingSince) >= deletionGrace {
		d.Findings = findings
	}
	return d
}
