package main

import (
	"cmp"

	"kops/cmd/kops/internal/cmdline"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
)

func declarePlan(flags *cmdline.Set) *cmdline.Value[string] {
	return flags.Text("plan", "the reassignment plan in `FILE`, kops's or Kafka's", cmdline.Alias("reassignment-json-file"), cmdline.Is(cmdline.ReadsFile))
}

func readPlan(file *cmdline.Value[string]) (plans.Reassignment, error) {
	if err := cmdline.Require(file); err != nil {
		return plans.Reassignment{}, err
	}
	return plans.ReadReassignment(file.Get())
}

type executeOptions struct {
	file                                      *cmdline.Value[string]
	pace                                      paceOptions
	logDirThrottle                            *cmdline.Value[ops.Rate]
	allowFactorChange, keepFactor, additional *cmdline.Value[bool]
}

func declareExecuteOptions(flags *cmdline.Set) executeOptions {
	return executeOptions{
		file: declarePlan(flags),
		pace: declarePaceOptions(flags),
		logDirThrottle: cmdline.Parsed(flags, "replica-alter-log-dirs-throttle", plans.ParseRate,
			"limit copies between a broker's own directories to `RATE` (default: the throttle)"),
		allowFactorChange: flags.Switch("allow-replication-factor-change", "let a plan that kops did not write add or drop replicas"),
		keepFactor:        flags.Switch("disallow-replication-factor-change", "", cmdline.Hidden()),
		additional:        flags.Switch("additional", "go ahead beside other moves, as --waive foreign-moves does"),
	}
}

func executeCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "reassign execute", Summary: "Carry out a plan to its end, under a throttle",
		About:   "It restores the throttles that were there before, and elects the preferred leaders.",
		Example: "reassign execute --plan plan.json --throttle 100MB/s",
	})
	o := declareExecuteOptions(c.Flags)
	return c.changing(func(s *session) (*proposal, error) {
		plan, err := readPlan(o.file)
		if err != nil {
			return nil, err
		}
		return o.propose(s, plan)
	}, executesAtOnce)
}

func (o executeOptions) propose(s *session, plan plans.Reassignment) (*proposal, error) {
	pace, err := o.pace.forNewRun(s)
	if err := cmp.Or(err, cmdline.Exclusive(o.allowFactorChange, o.keepFactor)); err != nil {
		return nil, err
	}
	pace.LogDirThrottle = o.logDirThrottle.Get()
	snapshot, err := s.observe(replicas.ReassignScope)
	if err != nil {
		return nil, err
	}
	moves := plan.Remaining(snapshot)
	for i := range moves {
		moves[i].ChangesFactor = (moves[i].ChangesFactor || o.allowFactorChange.Get()) && !o.keepFactor.Get()
	}
	p := proposalOf(replicas.Reassign{Pace: pace, Moves: moves}, snapshot)
	p.ClusterID = plan.ClusterID
	if o.additional.Get() {
		p.Waivers = []engine.Waiver{{Code: ops.CodeForeignMoves}}
	}
	return p, nil
}
