package main

import (
	"kops/cmd/kops/internal/cmdline"
	"kops/plans"
	"kops/runbooks"
)

func applyCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "apply", Summary: "Run a plan that was saved with --out", Argument: "PLAN",
		About:   "The plan is guarded again on the cluster as it is now.",
		Example: "apply reset.json --bootstrap-server kafka-1:9092",
	})
	return c.changing(planApply, executesAtOnce)
}

func planApply(s *session) (*proposal, error) {
	path := s.arguments[0]
	text, err := plans.ReadText(path, plans.MaxDataBytes)
	if err != nil {
		return nil, err
	}
	if !runbooks.IsSavedPlan(text) {
		plan, err := plans.ParseReassignment(path, text)
		if err != nil {
			return nil, err
		}
		// It is carried out as reassign execute would with no flags.
		return declareExecuteOptions(&cmdline.Set{}).propose(s, plan)
	}
	saved, procedure, err := runbooks.ParsePlan(path, text)
	if err != nil {
		return nil, err
	}
	p := proposalOf(procedure, nil)
	p.ClusterID, p.Waivers, p.confirms = saved.ClusterID, saved.Waivers, saved.Confirm
	return p, nil
}
