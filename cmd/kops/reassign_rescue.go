package main

import (
	"slices"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
)

var cancelCommand = command{
	path: "reassign cancel", summary: "Stop moves in progress, and restore their replica order",
	about:   "It needs no lock. A run that is driving the moves notices, restores its throttles and stops.",
	example: "reassign cancel --topics orders --execute",
	flags:   []flagSpec{planFlag, topicsFlag, excludeFlag, preserveThrottlesFlag},
	plan:    planCancel,
}

var throttleCommand = command{
	path: "reassign throttle", summary: "Change the rate of the moves in progress, or clear throttles",
	about:   "It needs no lock. A run that is driving the moves takes the new rate as its own.",
	example: "reassign throttle --rate 200MB/s --execute",
	flags: []flagSpec{
		{name: "rate", aliases: []string{"throttle"}, usage: "the new `RATE` for each broker, such as 200MB/s, or none"},
		{name: "clear", kind: switchFlag, usage: "remove throttles that are left over"},
		{name: "brokers", aliases: []string{"broker"}, kind: listFlag, usage: "with --clear, only those of these broker `IDS`"},
		{name: "topics", aliases: []string{"topic"}, kind: listFlag, usage: "with --clear, only those of these `TOPICS`"},
	},
	plan: planThrottle,
}

// preserveThrottlesFlag is Kafka's name for what verify and cancel always do here.
var preserveThrottlesFlag = flagSpec{name: "preserve-throttles", kind: switchFlag, hidden: true}

func init() {
	describe(func(s *session, cancel replicas.Cancel, p *proposal) {
		p.preview = func() { s.showCancels(cancel) }
		p.after = func(*engine.Run, engine.Ending) error { return s.remindOfThrottles() }
	})
	describe(func(s *session, throttle replicas.Throttle, p *proposal) {
		if len(throttle.Changes) > 0 {
			p.preview = func() { s.showActions(ops.Batch(throttle.Changes)) }
		}
	})
}

func planCancel(s *session) (*proposal, error) {
	var plan plans.Reassignment
	var err error
	if s.has("plan") {
		if plan, err = s.readPlan(); err != nil {
			return nil, err
		}
	}
	snapshot, err := s.observe(replicas.CancelScope)
	if err != nil {
		return nil, err
	}
	if unseen := ops.Unchecked(snapshot, ops.PartMoves); len(unseen) > 0 {
		return nil, refusedError{unseen}
	}
	topics, err := s.selectTopics(snapshot)
	if err != nil {
		return nil, err
	}
	planned := ops.NewJob(plan.Moves)
	moving := slices.DeleteFunc(ops.MovesInProgress(snapshot), func(move ops.Move) bool {
		_, selected := slices.BinarySearch(topics, move.Topic)
		return !selected || (s.has("plan") && !planned.Owns(move.TopicPartition, move.Lookup(snapshot)))
	})
	cancel := replicas.PlanCancel(snapshot, moving, append(plan.Moves, s.openRunsMoves()...))
	return &proposal{procedure: cancel, snapshot: snapshot, clusterID: plan.ClusterID}, nil
}

// openRunsMoves returns the moves of this cluster's unfinished runs. A rescue
// must not depend on journals, so those that cannot be read are passed over.
func (s *session) openRunsMoves() []ops.Move {
	store, _ := s.store()
	runs, _ := store.List()
	var moves []ops.Move
	for _, summary := range runs {
		if summary.Target != s.connection.target || summary.State.IsClosed() {
			continue
		}
		if run, err := store.Read(summary.ID); err == nil {
			moves = append(moves, replicas.AttemptedMoves(run.History())...)
		}
	}
	return moves
}

func (s *session) showCancels(cancel replicas.Cancel) {
	if len(cancel.Moves) == 0 {
		s.out.Linef("  None of these partitions is moving.")
		return
	}
	table, shown := screen.NewTable("PARTITION", "MOVING TO", "GOES BACK TO"), s.out.Shown(len(cancel.Moves), rowsShown)
	for _, move := range cancel.Moves[:shown] {
		table.Row(move.TopicPartition, move.Destination(), ops.JoinBrokers(move.From))
	}
	s.out.Table(table)
	s.out.More("  ", len(cancel.Moves)-shown)
}

func (s *session) remindOfThrottles() error {
	snapshot, err := s.observe(replicas.ThrottleScope)
	if err == nil && snapshot.Lock == nil && len(ops.MovesInProgress(snapshot)) == 0 && len(ops.Throttles(snapshot)) > 0 {
		s.log.Wrapf("Throttles are still set. If a kops run set them, runs abort puts back what was there before; otherwise use reassign throttle --clear.")
	}
	return nil // the cancel itself is done, whether or not this read worked
}

func planThrottle(s *session) (*proposal, error) {
	s.require("rate", "clear")
	for _, onlyForClear := range []string{"clear", "brokers", "topics"} {
		s.exclusive("rate", onlyForClear)
	}
	rate, brokers := parsed(&s.options, "rate", plans.ParseRate), s.brokers("brokers")
	snapshot, err := s.observe(replicas.ThrottleScope)
	if err != nil {
		return nil, err
	}
	if unseen := ops.Unchecked(snapshot, ops.PartMoves); len(unseen) > 0 {
		return nil, refusedError{unseen}
	}
	if rate != 0 {
		throttle, err := replicas.PlanRate(snapshot, rate)
		return &proposal{procedure: throttle, snapshot: snapshot}, err
	}
	var topics []string
	if s.has("topics") {
		if topics, err = s.selectTopics(snapshot); err != nil {
			return nil, err
		}
	}
	return &proposal{procedure: replicas.PlanClear(snapshot, brokers, topics), snapshot: snapshot}, plans.CheckBrokers(snapshot, brokers)
}

// rowsShown is how much of a long table is shown without --verbose.
const rowsShown = 15

func (s *session) showActions(actions []ops.Action) {
	shown := s.out.Shown(len(actions), rowsShown)
	for _, action := range actions[:shown] {
		s.out.Wrapf("  %s", action)
	}
	s.out.More("  ", len(actions)-shown)
}
