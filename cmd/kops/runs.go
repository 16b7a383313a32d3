package main

import (
	"cmp"
	"fmt"

	"kops/ops"
	"kops/ops/sim"
	"kops/runbooks"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
	"kops/runbooks/replicas"
)

const runArgument = "[RUN]"

func init() {
	drives := func(executes bool, own ...flagSpec) []flagSpec {
		return append(own, inCategory(changeCategory, runFlags(executes)...)...)
	}
	register(listRunsCommand, showRunCommand, command{
		path: "runs resume", summary: "Carry on with a run that stopped or crashed", argument: runArgument,
		example: "runs resume --bootstrap-server kafka-1:9092",
		flags:   drives(true, hookRanFlag), run: func(s *session) error { return s.reopenRun(false) },
	}, command{
		path: "runs abort", summary: "Cancel a run's moves, restore its throttles and close it", argument: runArgument,
		about:   "Finished work stays in place.",
		example: "runs abort --execute",
		flags:   drives(false), run: func(s *session) error { return s.reopenRun(true) },
	}, command{
		path: "runs undo", summary: "Take a run back, finished work included", argument: runArgument,
		about:   "An undo is a guarded run of its own. It refuses a value that someone has changed since, and does nothing a second time.",
		example: "runs undo 20270109-220000-k3vq --execute",
		flags:   drives(false, paceFlags...), run: undoRun,
	})

	describe(func(s *session, undo runbooks.Undo, p *proposal) {
		if len(undo.Moves.Moves) > 0 {
			s.describeMoves(p, undo.Moves)
		}
		if len(undo.Changes) == 0 {
			return
		}
		moves := p.preview
		p.preview = func() {
			s.showActions(undo.Changes)
			if moves != nil {
				s.out.Blank()
				moves()
			}
		}
	})
}

// chooseRun returns the run that is named, or else the latest on this cluster that wanted accepts.
func (s *session) chooseRun(wanted func(journal.Summary) bool) (journal.Store, journal.Summary, error) {
	store, err := s.store()
	if err != nil {
		return store, journal.Summary{}, err
	}
	runs, err := store.List()
	if err != nil {
		return store, journal.Summary{}, err
	}
	var chosen journal.Summary
	if len(s.arguments) > 0 {
		chosen, err = journal.Find(runs, s.arguments[0])
	} else if err = s.identifyCluster(); err == nil {
		chosen, err = journal.Latest(runs, s.connection.target, wanted)
	} else if exitCodeOf(err) == exitFailed {
		err = fmt.Errorf("%w; to bring back a node without the cluster, name its run (see runs list)", err)
	}
	return store, chosen, err
}

func anyRun(journal.Summary) bool { return true }

func (s *session) identifyCluster() error {
	_, err := s.observe(ops.Scope{Topics: []string{}})
	return err
}

// openRun opens a run to drive, on the cluster that it was made on and no other.
func (s *session) openRun(store journal.Store, id string) (*engine.Run, error) {
	if _, err := s.cluster(); err != nil {
		return nil, err
	}
	run, err := store.Open(id)
	if err != nil {
		return nil, err
	}
	if made := run.Header.Simulation; (made != "") != s.connection.isSimulated() {
		run.Close()
		return nil, refusedError{[]ops.Finding{ops.CodeWrongCluster.On(ops.WholeCluster,
			"run %s was made on %s, and this is %s", id, cmp.Or(made, "a real cluster"), s.connection.place)}}
	}
	return run, nil
}

type nothingToDo struct {
	Type   string `json:"type"`
	Run    string `json:"run"`
	Reason string `json:"reason"`
}

func (s *session) sayNothingToDo(id, reason string) error {
	return show(s, nothingToDo{"nothing-to-do", id, reason}, func() { s.out.Wrapf("Run %s %s. Nothing to do.", id, reason) })
}

// reopenRun resumes or aborts a run.
func (s *session) reopenRun(abort bool) error {
	o := s.runOptions(!abort)
	// A change of rate from another terminal must not hide the run that it was made for.
	store, chosen, err := s.chooseRun(func(run journal.Summary) bool { return !run.Rescue || !run.State.IsClosed() })
	if err != nil {
		return err
	}
	id := chosen.ID
	if chosen.State.IsClosed() && len(s.arguments) == 0 {
		id = cmp.Or(chosen.UndoneBy, id)
	}
	run, err := s.openRun(store, id)
	if err != nil {
		return err
	}
	defer run.Close()
	if run.IsClosed() {
		return s.sayNothingToDo(id, "has ended")
	}
	switch {
	case run.Header.Kind == runbooks.KindWindow && abort:
		return s.abortWindow(store, run, o)
	case run.Header.Kind == runbooks.KindWindow:
		return s.resumeWindow(store, run, o)
	case abort:
		run.Abort()
	}
	if ready, err := s.tieUp(store, run, o); !ready {
		return err
	}
	return s.continueRun(run, o)
}

// tieUp brings back a node that an open run left down, and leaves the run open again. It reports whether the run can go on.
func (s *session) tieUp(store journal.Store, run *engine.Run, o runOptions) (ready bool, err error) {
	if !o.execute || run.IsAborting() || !run.HasHalfDoneWork() {
		return true, nil
	}
	if ready, err := s.settle(run, o); !ready {
		return false, err
	}
	return true, store.Reload(run)
}

func (s *session) continueRun(run *engine.Run, o runOptions) error {
	snapshot, err := s.observe(run.Brief().Scope)
	if err != nil {
		return err
	}
	p := &proposal{procedure: run.Procedure, snapshot: snapshot}
	if !run.IsAborting() {
		s.dress(p)
	}
	return s.carryOut(run, p, o)
}

func undoRun(s *session) error {
	o, pace := s.runOptions(false), s.pace(0)
	store, chosen, err := s.chooseRun(anyRun)
	if err != nil {
		return err
	}
	run, err := s.openRun(store, cmp.Or(chosen.UndoneBy, chosen.ID))
	if err != nil {
		return err
	}
	defer run.Close()
	switch {
	case run.Header.Kind == runbooks.KindWindow:
		return s.explainWindowUndo(store, run)
	case chosen.UndoneBy != "" && run.IsClosed():
		return s.sayNothingToDo(chosen.ID, "was already undone by run "+chosen.UndoneBy)
	case chosen.UndoneBy != "":
		return s.continueRun(run, o)
	case !run.IsClosed():
		return s.abortAndUndo(store, run, pace, o)
	case !runbooks.CanUndo(run):
		return s.sayNothingToDo(chosen.ID, "changed nothing that can be taken back")
	}
	undo, p, err := s.planUndo(store, run, s.connection.cluster, pace)
	if err != nil {
		return err
	}
	defer func() { undo.Close() }()
	return s.carryOut(undo, p, o)
}

func (s *session) planUndo(store journal.Store, run *engine.Run, cluster ops.Cluster, pace replicas.Pace) (*engine.Run, *proposal, error) {
	if err := s.identifyCluster(); err != nil {
		return nil, nil, err
	}
	procedure, err := runbooks.PlanUndo(s.ctx, cluster, run, pace)
	if err != nil {
		return nil, nil, err
	}
	undo := store.NewRun(procedure, run.Header.Target, operator())
	undo.Header.Undoes = run.Header.ID
	p := &proposal{procedure: procedure}
	if p.snapshot, err = cluster.Observe(s.ctx, undo.Brief().Scope); err != nil {
		return nil, nil, err
	}
	s.dress(p)
	return undo, p, nil
}

// abortAndUndo takes back an unfinished run. The two parts are rehearsed on one
// copy of the cluster and approved together; the undo is planned again once the
// abort is done, because more moves may have finished meanwhile.
func (s *session) abortAndUndo(store journal.Store, run *engine.Run, pace replicas.Pace, o runOptions) error {
	run.Abort()
	snapshot, err := s.observe(run.Brief().Scope.Union(replicas.ReassignScope))
	if err != nil {
		return err
	}
	rehearsal := sim.New(snapshot)
	abort, err := s.rehearse(run, rehearsal, o.waivers)
	if err != nil {
		return err
	}
	undo, p, err := s.planUndo(store, run, rehearsal, pace)
	if err != nil {
		return err
	}
	review, err := s.rehearse(undo, sim.New(p.snapshot), o.waivers)
	if err != nil {
		return err
	}
	both := abort.Then(review)
	if err := s.showReview(undo, p, both); err != nil {
		return err
	}
	if proceed, err := s.showVerdict(run, both, o); !proceed {
		return err
	}
	approval, err := s.consent(both, nil)
	if err != nil {
		return err
	}
	ending, err := s.execute(run, approval, o)
	if err == nil && ending.State.IsClosed() {
		if undo, _, err = s.planUndo(store, run, s.connection.cluster, pace); err == nil {
			defer func() { undo.Close() }()
			ending, err = s.execute(undo, approval, o)
			run = undo
		}
	}
	if err != nil {
		return err
	}
	s.showEnding(run, ending)
	return exitCodeOfState(ending.State).orNil()
}
