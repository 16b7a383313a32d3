package main

import (
	"cmp"
	"slices"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
)

func init() {
	guides["reassign"] = &guide{like: []string{"reassign execute", "reassign generate"}, walk: walkReassign}
	guides["decommission"] = &guide{missing: func(s *session) bool { return !s.has("broker") }, walk: walkDecommission}
}

func (w *walk) askThrottle() {
	fill(w, "throttle", "Throttle for each broker:", "50MB/s", plans.ParseRate)
}

func walkReassign(w *walk) error {
	snapshot := w.look(listScope)
	if !w.hasAny("plan", "drain", "brokers", "replication-factor", "leaders-only", "max-bytes") {
		w.askGoal(snapshot)
	}
	if !w.hasAny("plan", "drain", "topics", "exclude", "topics-to-move-json-file") && w.pick("Which topics?", choice{"all", "All"}, choice{"some", "Choose"}) == "some" {
		w.pickSome("topics", "Topics:", topicChoices(snapshot, func(*ops.Topic) bool { return true }))
	}
	if !w.has("leaders-only") {
		w.askThrottle()
	}
	if w.err != nil {
		return w.err
	}
	file := cmp.Or(w.text("plan"), "plan.json")
	planned := func(path string) string { return w.suggest(append(w.line(path, "plan"), "--plan", file)...) }
	lines := []string{planned("reassign execute"), planned("reassign verify")}
	if !w.has("plan") {
		lines = slices.Insert(lines, 0, w.suggest(append(w.line("reassign generate", "out", "throttle"), "--out", file)...))
	}
	w.words = slices.Concat(w.line("reassign generate"), w.targetWords())
	w.words = slices.Delete(w.words, 1, 2) // what was run is the walk-through, with these answers
	w.log.Blank()
	err := w.propose(&command{plan: generateAndVerify})
	w.showEquivalent(lines...)
	return err
}

func (w *walk) askGoal(snapshot *ops.Snapshot) {
	switch goal := w.pick("What for?",
		choice{"even", "Even out the brokers, such as after adding some"},
		choice{"drain", "Empty some brokers"},
		choice{"replication-factor", "Change the replication factor"},
		choice{"leaders-only", "Even out the leaders, which copies nothing"},
		choice{"plan", "Run a plan that is in a file"},
	); goal {
	case "drain":
		w.pickSome(goal, "Brokers to empty:", brokerChoices(snapshot))
	case "replication-factor":
		fill(w, goal, "New replication factor:", "3", parseCount)
	case "leaders-only":
		w.given[goal] = nil
	case "plan":
		fill(w, goal, "File:", "plan.json", plans.ReadReassignment)
	}
}

// generateAndVerify joins the three stages, with no file between them.
func generateAndVerify(s *session) (*proposal, error) {
	var plan plans.Reassignment
	var notes []string
	var err error
	if s.has("plan") {
		plan, err = s.readPlan()
	} else if snapshot, result, placeErr := s.place(); placeErr != nil {
		err = placeErr
	} else {
		plan, notes = plans.Reassignment{ClusterID: snapshot.ClusterID, Moves: result.Moves}, result.Notes
	}
	if err != nil {
		return nil, err
	}
	p, err := s.proposeReassignment(plan)
	if err != nil {
		return nil, err
	}
	p.notes = notes
	p.after = func(_ *engine.Run, ending engine.Ending) error {
		if ending.State != engine.Done {
			return nil
		}
		s.out.Blank()
		return s.verifyPlan(plan)
	}
	return p, nil
}

func walkDecommission(w *walk) error {
	w.pickSome("broker", "Brokers to take out:", brokerChoices(w.look(listScope)))
	if !w.has("drain-only") && w.text("stop-cmd") == "" {
		switch w.pick("Once they are empty?", choice{"hand", "I stop them when kops asks"}, choice{"hook", "Stop them with a command"}, choice{"leave", "Leave them running"}) {
		case "hook":
			fill(w, "stop-cmd", "Stop command (it gets $KOPS_NODE_HOST and $KOPS_NODE_ID):", "", something)
		case "leave":
			w.given["drain-only"] = nil
		}
	}
	w.askThrottle()
	return w.finish("decommission")
}
