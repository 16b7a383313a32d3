package main

import (
	"kops/cmd/kops/internal/view"
	"kops/ops"
	"kops/plans"
	"kops/runbooks"
)

const nodeVariables = " (it gets $KOPS_NODE_HOST and $KOPS_NODE_ID):"

func (o restartOptions) walk(w *walk) error {
	snapshot := w.look(listScope)
	if w.pick("Which nodes?", choice{"all", "All, controllers included"}, choice{"some", "Choose"}) == "some" {
		w.pickSome(o.nodes.Flag, "Nodes:", nodeChoices(snapshot))
	}
	o.ask(w, snapshot)
	return w.finish("restart")
}

// ask asks how nodes are restarted, and how many at once.
func (o rollingOptions) ask(w *walk, snapshot *ops.Snapshot) {
	hasHooks := w.commandOf(o.restart) != "" || (w.commandOf(o.stop) != "" && w.commandOf(o.start) != "")
	if !hasHooks {
		ways := []choice{{"hand", "I do it when kops asks"}, {"one", "With one command"}, {"two", "With a stop and a start command"}}
		switch w.pick("How is a node restarted?", ways...) {
		case "one":
			w.fillHook(o.restart, "Restart command"+nodeVariables, notEmpty)
		case "two":
			// A stop hook that is inherited alone was written for decommissions.
			fill(w, o.stop.Value, "Stop command"+nodeVariables, "", notEmpty)
			w.fillHook(o.start, "Start command:", notEmpty)
		}
	}
	var brokers []ops.BrokerID
	for _, broker := range snapshot.Brokers {
		brokers = append(brokers, broker.ID)
	}
	if racks := snapshot.RackCount(brokers); racks > 1 && racks < len(brokers) && !o.byRack.IsSet() {
		if w.pick("How many at once?", choice{"one", "One node"}, choice{"rack", "A rack, where placement proves that safe"}) == "rack" {
			w.set(o.byRack.Flag, "rack")
		}
	}
}

func upgradeGroup() *command {
	c := group("upgrade", "Upgrade Kafka in two phases")
	roll, finalize := declareRollOptions(c.Flags), declareFinalizeOptions(c.Flags)
	return c.walkingThrough(func(w *walk) error { return walkUpgrade(w, roll, finalize) })
}

func walkUpgrade(w *walk, roll rollOptions, finalize finalizeOptions) error {
	snapshot := w.look(ops.ReleaseScope)
	if w.err != nil {
		return w.err
	}
	status := plans.StatusOf(snapshot)
	w.page().ShowNodeReleases(status.Nodes)
	w.out.Blank()
	w.out.Wrapf("%s", view.DescribePhase(status))
	if status.Phase == plans.Migrating {
		return runbooks.Refusal(ops.Migrating(snapshot)...)
	}
	path := "upgrade roll"
	// The guards of phase 2 judge whether a controller of unknown release matters.
	if status.Phase == plans.Rolled || (status.Unfinalized && view.LacksOnlyControllers(status)) {
		path = w.pick("Which phase?",
			choice{"upgrade roll", "Phase 1: roll to another release, or back"},
			choice{"upgrade finalize", "Phase 2: finalize at " + status.Newest.String() + ", for good"},
		)
	}
	switch {
	case path == "upgrade roll":
		fill(w, roll.version, "Release to roll to:", "")
		w.fillHook(roll.install, "Install command, if any (it gets $KOPS_TARGET_VERSION):")
		roll.ask(w, snapshot)
		if !roll.canary.IsSet() && w.pick("Pause after the first broker?", choice{"yes", "Yes, as a canary"}, choice{"no", "No"}) == "yes" {
			w.set(roll.canary.Flag)
		}
	case snapshot.IsZooKeeper():
		w.fillHook(finalize.protocol, "Command that pins the protocol at $KOPS_TARGET_VERSION:", notEmpty)
		finalize.ask(w, snapshot)
	}
	return w.finish(path)
}

func (o decommissionOptions) walk(w *walk) error {
	w.pickSome(o.brokers.Flag, "Brokers to take out:", brokerChoices(w.look(listScope)))
	if !o.drainOnly.Get() && w.commandOf(o.stop) == "" {
		ways := []choice{{"hand", "I stop them when kops asks"}, {"hook", "Stop them with a command"}, {"leave", "Leave them running"}}
		switch w.pick("Once they are empty?", ways...) {
		case "hook":
			w.fillHook(o.stop, "Stop command"+nodeVariables, notEmpty)
		case "leave":
			w.set(o.drainOnly.Flag)
		}
	}
	o.pace.ask(w)
	return w.finish("decommission")
}
