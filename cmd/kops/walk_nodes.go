package main

import (
	"slices"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/nodes"
)

func init() {
	guides["restart"] = &guide{
		missing: func(s *session) bool {
			return !slices.ContainsFunc(findCommand("restart").flags, func(flag flagSpec) bool { return s.has(flag.name) }) && !s.has("execute") && !s.has("dry-run")
		},
		walk: walkRestart,
	}
	guides["upgrade"] = &guide{like: []string{"upgrade roll", "upgrade finalize"}, walk: walkUpgrade}
}

func walkRestart(w *walk) error {
	snapshot := w.look(listScope)
	if w.pick("Which nodes?", choice{"all", "All, controllers included"}, choice{"some", "Choose"}) == "some" {
		w.pickSome("brokers", "Nodes:", nodeChoices(snapshot))
	}
	w.askHowToRoll(snapshot)
	return w.finish("restart")
}

func (w *walk) askHowToRoll(snapshot *ops.Snapshot) {
	if w.text("restart-cmd") == "" && (w.text("stop-cmd") == "" || w.text("start-cmd") == "") {
		switch w.pick("How is a node restarted?", choice{"hand", "I do it when kops asks"}, choice{"one", "With one command"}, choice{"two", "With a stop and a start command"}) {
		case "one":
			fill(w, "restart-cmd", "Restart command (it gets $KOPS_NODE_HOST and $KOPS_NODE_ID):", "", something)
		case "two":
			delete(w.inherited, "stop-cmd")
			fill(w, "stop-cmd", "Stop command (it gets $KOPS_NODE_HOST and $KOPS_NODE_ID):", "", something)
			fill(w, "start-cmd", "Start command:", "", something)
		}
	}
	var brokers []ops.BrokerID
	for _, broker := range snapshot.Brokers {
		brokers = append(brokers, broker.ID)
	}
	if racks := snapshot.RackCount(brokers); racks > 1 && racks < len(brokers) && !w.has("parallel") {
		if w.pick("How many at once?", choice{"one", "One node"}, choice{"rack", "A rack, where placement proves that safe"}) == "rack" {
			w.given["parallel"] = []string{"rack"}
		}
	}
}

func walkUpgrade(w *walk) error {
	snapshot := w.look(ops.ReleaseScope)
	if w.err != nil {
		return w.err
	}
	status := plans.StatusOf(snapshot)
	w.showNodeReleases(status.Nodes)
	w.out.Blank()
	w.out.Wrapf("%s", describePhase(status))
	if status.Phase == plans.Migrating {
		return refusedError{ops.Migrating(snapshot)}
	}
	choices := []choice{{"upgrade roll", "Phase 1: roll to another release, or back"}}
	// The guards of phase 2 judge whether a controller of unknown release matters.
	if status.Phase == plans.Rolled || (status.Unfinalized && lacksOnlyControllers(status)) {
		choices = append(choices, choice{"upgrade finalize", "Phase 2: finalize at " + status.Newest.String() + ", for good"})
	}
	path := choices[0].value
	if len(choices) > 1 {
		path = w.pick("Which phase?", choices...)
	}
	switch {
	case path == "upgrade roll":
		fill(w, "to", "Release to roll to:", "", nodes.ParseVersion)
		fill(w, "install-cmd", "Install command, if any (it gets $KOPS_TARGET_VERSION):", "", anything)
		w.askHowToRoll(snapshot)
		if !w.has("canary") && w.pick("Pause after the first broker?", choice{"yes", "Yes, as a canary"}, choice{"no", "No"}) == "yes" {
			w.given["canary"] = nil
		}
	case snapshot.IsZooKeeper():
		fill(w, "protocol-cmd", "Command that pins the protocol at $KOPS_TARGET_VERSION:", "", something)
		w.askHowToRoll(snapshot)
	}
	return w.finish(path)
}
