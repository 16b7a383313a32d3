package main

import (
	"cmp"
	"slices"

	"kops/cmd/kops/internal/cmdline"
	"kops/ops"
	"kops/plans"
)

func (o paceOptions) ask(w *walk) {
	if w.target.Throttle() == "" {
		fill(w, o.throttle, "Throttle for each broker:", "50MB/s")
	}
}

// reassignWalk joins generate, execute and verify, with no file between them.
type reassignWalk struct {
	execute  executeOptions
	generate generateOptions
}

func reassignGroup() *command {
	c := group("reassign", "Move partitions between brokers, under a throttle")
	return c.walkingThrough(reassignWalk{declareExecuteOptions(c.Flags), declareGenerateOptions(c.Flags)}.walk)
}

func (o reassignWalk) walk(w *walk) error {
	snapshot, file, generate := w.look(listScope), o.execute.file, o.generate
	if !cmdline.AnySet(file, generate.drain, generate.brokers, generate.factor, generate.leadersOnly, generate.maxBytes) {
		o.askGoal(w, snapshot)
	}
	topicsAreChosen := cmdline.AnySet(file, generate.drain, generate.topics, generate.exclude, generate.topicsFile)
	if !topicsAreChosen && w.pick("Which topics?", choice{"all", "All"}, choice{"some", "Choose"}) == "some" {
		w.pickSome(generate.topics.Flag, "Topics:", topicChoices(snapshot, func(*ops.Topic) bool { return true }))
	}
	if !generate.leadersOnly.Get() {
		o.execute.pace.ask(w)
	}
	if w.err != nil {
		return w.err
	}
	path := cmp.Or(file.Get(), "plan.json")
	planned := func(command string) string { return w.suggest(append(w.line(command, file.Flag), "--plan", path)...) }
	lines := []string{planned("reassign execute"), planned("reassign verify")}
	if !file.IsSet() {
		generated := w.line("reassign generate", generate.out.Flag, generate.throttle.Flag)
		lines = slices.Insert(lines, 0, w.suggest(append(generated, "--out", path)...))
	}
	w.words = slices.Concat(w.line("reassign generate"), w.command.target.Words())
	w.words = slices.Delete(w.words, 1, 2) // what was run is the walk-through, with these answers
	w.log.Blank()
	err := w.propose(o.plan)
	w.showEquivalent(lines...)
	return err
}

func (o reassignWalk) askGoal(w *walk, snapshot *ops.Snapshot) {
	switch w.pick("What for?",
		choice{"even", "Even out the brokers, such as after adding some"},
		choice{"drain", "Empty some brokers"},
		choice{"factor", "Change the replication factor"},
		choice{"leaders", "Even out the leaders, which copies nothing"},
		choice{"file", "Run a plan that is in a file"},
	) {
	case "drain":
		w.pickSome(o.generate.drain.Flag, "Brokers to empty:", brokerChoices(snapshot))
	case "factor":
		fill(w, o.generate.factor, "New replication factor:", "3")
	case "leaders":
		w.set(o.generate.leadersOnly.Flag)
	case "file":
		fill(w, o.execute.file, "File:", "plan.json", func(path string) error {
			_, err := plans.ReadReassignment(path)
			return err
		})
	}
}

func (o reassignWalk) plan(s *session) (*proposal, error) {
	plan, notes, err := o.reassignment(s)
	if err != nil {
		return nil, err
	}
	p, err := o.execute.propose(s, plan)
	if err != nil {
		return nil, err
	}
	p.notes = notes
	p.afterDone = func() error {
		s.out.Blank()
		return s.verifyPlan(plan, false)
	}
	return p, nil
}

func (o reassignWalk) reassignment(s *session) (plan plans.Reassignment, notes []string, err error) {
	if o.execute.file.IsSet() {
		plan, err = readPlan(o.execute.file)
		return plan, nil, err
	}
	snapshot, result, err := o.generate.place(s)
	if err != nil {
		return plan, nil, err
	}
	return plans.Reassignment{ClusterID: snapshot.ClusterID, Moves: result.Moves}, result.Notes, nil
}
