package nodes

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
)

var rollNote = engine.DefineNote[rollState]("roll")

// rollState is what a rolling restart must remember, since the cluster cannot show it afterwards.
type rollState struct {
	Restarted []ops.BrokerID `json:"restarted,omitempty"`
	// Round holds the nodes that are being restarted.
	Round []ops.Node `json:"round,omitempty"`
	// Answering holds those that answered at their own address before their stop, so that silence there means something.
	Answering []ops.BrokerID `json:"answering,omitempty"`
	// Stalled holds those that were out of the cluster or hanging without being seen to exit, so that silence there means nothing.
	Stalled []ops.BrokerID `json:"stalled,omitempty"`
	// Unseen holds those that are taken to have gone down only because they fell silent.
	Unseen []ops.BrokerID `json:"unseen,omitempty"`
	// Left holds those that are taken to have gone down, and Back those that have returned since.
	Left         []ops.BrokerID `json:"left,omitempty"`
	Back         []ops.BrokerID `json:"back,omitempty"`
	CanaryPassed bool           `json:"canary_passed,omitzero"`
}

// stage is how far a node or a round has come. A round is at the earliest stage of its nodes.
type stage int

const (
	beforeStop stage = iota
	// stuck means that the run cannot get the node any further by itself.
	stuck
	restarting
	back
	verified
	stayedInSync
)

// roller takes the rounds of a Restart in turn.
type roller struct {
	plan     Restart
	aborting bool
	state    rollState
	stage    stage

	// spent holds each node's last stop if that is known to have come to nothing, so that the node needs another.
	spent map[ops.BrokerID]*engine.Attempt
	// blindAfter holds each node's last stop if the cluster could not be read at some time since.
	blindAfter map[ops.BrokerID]*engine.Attempt
	// outAfter holds each node's last stop if the cluster has counted the node out since, which it may have done for a freeze.
	outAfter map[ops.BrokerID]*engine.Attempt
	// outlived holds the nodes that were still there after their stop hook, each with when that was last seen.
	outlived map[ops.BrokerID]time.Time

	inSyncSince  time.Time
	fewestBehind int
	elections    engine.Step
}

func newRoller(plan Restart) *roller {
	return &roller{
		plan: plan, outlived: map[ops.BrokerID]time.Time{},
		spent: map[ops.BrokerID]*engine.Attempt{}, blindAfter: map[ops.BrokerID]*engine.Attempt{}, outAfter: map[ops.BrokerID]*engine.Attempt{},
	}
}

func (r *roller) step(id, title string) engine.Step {
	return engine.Step{ID: id, Title: title, Scope: r.scope, Next: r.next, Blind: func(h *engine.History) engine.Decision { return r.next(nil, h) }}
}

func (r *roller) scope(h *engine.History) ops.Scope {
	state, _ := rollNote.Latest(h)
	// While a node is down, the less that is asked of the cluster, the less can fail to answer.
	scope := ops.Scope{Topics: []string{}, Probe: state.Round}
	switch {
	case r.stage == beforeStop && !r.isAnyRestarting(h, state):
		scope.Parts, scope.Topics = ops.PartHealth, nil
	case r.stage == stayedInSync:
		return r.elections.Scope(h)
	case r.stage == back && r.plan.Upgrade != nil:
		scope = scope.Union(ops.ReleaseScope)
	case slices.ContainsFunc(state.Round, func(node ops.Node) bool { return node.Controller }):
		scope.Parts = ops.PartQuorum
	}
	return scope
}

// isAnyRestarting reports whether a node has been stopped, and neither seen back nor found to need another stop.
func (r *roller) isAnyRestarting(h *engine.History, state rollState) bool {
	return slices.ContainsFunc(state.Round, func(node ops.Node) bool {
		stop := r.stopCall(h, node).Last
		return stop != nil && stop != r.spent[node.ID] && !slices.Contains(state.Back, node.ID)
	})
}

func (r *roller) hasLeft(node ops.Node) bool { return slices.Contains(r.state.Left, node.ID) }

func (r *roller) isBack(node ops.Node) bool { return slices.Contains(r.state.Back, node.ID) }

func (r *roller) stopCall(h *engine.History, node ops.Node) engine.HookCall {
	return r.call(h, r.plan.stopHook(), node)
}

func (r *roller) call(h *engine.History, name ops.HookName, node ops.Node) engine.HookCall {
	c := r.plan.Hooks.Call(h, name, &node)
	if r.plan.Upgrade != nil {
		c.Next.Version = r.plan.Upgrade.Version
	}
	return c
}

// next takes a nil snapshot when the cluster cannot be read.
func (r *roller) next(s *ops.Snapshot, h *engine.History) engine.Decision {
	before, _ := rollNote.Latest(h)
	r.state = before
	d := engine.Decision{Progress: engine.Progress{Done: len(r.state.Restarted), Total: len(r.plan.Nodes())}}
	switch {
	case s != nil && r.stage == stayedInSync:
		r.restoreLeaders(&d, s, h)
	case s != nil && !r.hasBegun(h):
		turnIsOver := r.choose(&d, s, h)
		if !turnIsOver {
			r.advance(&d, s, h)
		}
	default:
		r.advance(&d, s, h)
	}
	if !reflect.DeepEqual(before, r.state) {
		d.Notes = append(d.Notes, rollNote.New(r.state))
	}
	return d
}

// hasBegun reports whether any hook has run for the round. Until then it can be chosen afresh.
func (r *roller) hasBegun(h *engine.History) bool {
	return slices.ContainsFunc(r.state.Round, func(node ops.Node) bool {
		return slices.ContainsFunc([]ops.HookName{r.plan.stopHook(), ops.HookBootID, ops.HookInstall, ops.HookProtocol}, func(name ops.HookName) bool {
			return r.call(h, name, node).Last != nil
		})
	})
}

// choose picks the next round on fresh state, and reports whether that is all for this turn.
func (r *roller) choose(d *engine.Decision, s *ops.Snapshot, h *engine.History) bool {
	var rounds [][]ops.Node
	for _, round := range r.plan.Rounds {
		remaining := slices.DeleteFunc(slices.Clone(round), func(node ops.Node) bool { return slices.Contains(r.state.Restarted, node.ID) })
		if len(remaining) > 0 {
			rounds = append(rounds, remaining)
		}
	}
	switch {
	case len(rounds) == 0 || r.aborting:
		d.Done = true
		return true
	case h.Stopping():
		return true
	case r.isCanaryDone() && !r.state.CanaryPassed:
		r.state.CanaryPassed, d.Again = true, true
		d.Pause = fmt.Sprintf("the canary runs %s; watch it for as long as you like, then resume, or go back with upgrade roll", r.plan.Upgrade.Version)
		return true
	}
	active := s.ActiveController()
	at := slices.IndexFunc(rounds, func(round []ops.Node) bool {
		return !plans.HasNode(round, active) || slices.Contains(r.plan.Sick, active)
	})
	round := rounds[max(0, at)]
	if s.Asked == ops.PartHealth {
		round = plans.SafeTogether(s, round)[0]
	}
	if slices.Equal(round, r.state.Round) {
		return false
	}
	r.state.Round, d.Again = round, true
	return true
}

func (r *roller) isCanaryDone() bool {
	return r.plan.Upgrade != nil && r.plan.Upgrade.Canary && slices.ContainsFunc(r.plan.Nodes(), func(node ops.Node) bool {
		return node.Broker && slices.Contains(r.state.Restarted, node.ID)
	})
}

// advance takes each node of the round as far as it will go, and then the round as a whole.
func (r *roller) advance(d *engine.Decision, s *ops.Snapshot, h *engine.History) {
	lowest := back
	var stopping []ops.Node
	for _, node := range r.state.Round {
		reached := r.advanceNode(d, s, h, node)
		delete(r.spent, node.ID)
		if reached == beforeStop {
			stopping = append(stopping, node)
			r.spent[node.ID] = r.stopCall(h, node).Last
		}
		lowest = min(lowest, reached)
		d.HalfDone = d.HalfDone || (reached == restarting && !r.isBack(node))
	}
	switch {
	case r.aborting:
		d.Done = !d.HalfDone && len(d.Finish) == 0 && d.Failure == ""
	case s == nil:
	case lowest == beforeStop && s.Asked != ops.PartHealth:
		// The guard needs the whole cluster, which is read once no other node is restarting.
		r.stage, d.Again = beforeStop, !r.isAnyRestarting(h, r.state)
	case lowest == beforeStop:
		r.stage = beforeStop
		r.stop(d, s, h, r.narrow(s, stopping))
	case lowest < back:
		r.stage, r.inSyncSince = restarting, time.Time{}
	case r.stage < back:
		r.stage, r.fewestBehind, d.Again = back, -1, true
	default:
		r.awaitInSync(d, s, h)
	}
}

// narrow returns the nodes that are still safe together, and leaves the rest to a later round.
func (r *roller) narrow(s *ops.Snapshot, nodes []ops.Node) []ops.Node {
	safe := plans.SafeTogether(s, nodes)[0]
	r.state.Round = slices.DeleteFunc(slices.Clone(r.state.Round), func(node ops.Node) bool {
		return slices.Contains(nodes, node) && !slices.Contains(safe, node) && !r.hasLeft(node)
	})
	return slices.DeleteFunc(nodes, func(node ops.Node) bool { return !slices.Contains(r.state.Round, node) })
}

// stop asks for the nodes to be stopped together, once the hooks that come first have run.
func (r *roller) stop(d *engine.Decision, s *ops.Snapshot, h *engine.History, nodes []ops.Node) {
	var stops, first []ops.Action
	ready := true
	for _, node := range nodes {
		stops = append(stops, ops.StopNode{Hook: r.stopCall(h, node).Next})
		var names []ops.HookName
		if !s.HasLeft(node) || s.Probes[node.ID].FindsProcess() {
			names = append(names, ops.HookBootID)
		}
		if !r.plan.isSplit() {
			names = append(names, ops.HookInstall, ops.HookProtocol)
		}
		launch, done := r.completeAll(d, h, node, names...)
		first, ready = append(first, launch...), ready && done
	}
	d.Progress.Doing = cmp.Or(d.Progress.Doing, "about to restart "+ops.JoinBrokers(idsOf(nodes)))
	if r.plan.Upgrade != nil {
		d.Findings = append(d.Findings, r.plan.Upgrade.beforeStop(s)...)
	}
	if !ready {
		d.Start = first
		// Nothing is installed on a node that could not then be restarted.
		if len(first) > 0 {
			d.Findings = append(d.Findings, ops.Guard(s, stops, ops.Job{})...)
		}
		return
	}
	d.Start = stops
	for _, node := range nodes {
		probe := s.Probes[node.ID]
		stalled := probe == ops.Hangs || (s.HasLeft(node) && !s.HasExited(node))
		r.state.Left = mark(r.state.Left, node.ID, false)
		r.state.Unseen = mark(r.state.Unseen, node.ID, false)
		r.state.Answering = mark(r.state.Answering, node.ID, probe == ops.Answers)
		r.state.Stalled = mark(r.state.Stalled, node.ID, stalled)
	}
}

// completeAll takes the hooks that the plan has among these, one after another.
func (r *roller) completeAll(d *engine.Decision, h *engine.History, node ops.Node, names ...ops.HookName) (launch []ops.Action, done bool) {
	for _, name := range names {
		c := r.call(h, name, node)
		if c.Next.IsManual() {
			continue
		}
		launch, done = c.Complete(d, h)
		if !done {
			return launch, false
		}
	}
	return nil, true
}

// mark returns the ids with or without one more.
func mark(ids []ops.BrokerID, id ops.BrokerID, with bool) []ops.BrokerID {
	switch has := slices.Contains(ids, id); {
	case with && !has:
		return append(slices.Clip(ids), id)
	case has && !with:
		return ops.Without(ids, []ops.BrokerID{id})
	}
	return ids
}
