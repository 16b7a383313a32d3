package main

import (
	"kops/plans"
	"kops/runbooks"
)

func init() {
	register(command{
		path: "apply", summary: "Run a plan that was saved with --out", argument: "PLAN",
		about:   "The plan is guarded again on the cluster as it is now.",
		example: "apply reset.json --bootstrap-server kafka-1:9092",
		plan:    planApply, executes: true,
	})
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
		return s.proposeReassignment(plan)
	}
	saved, procedure, err := runbooks.ParsePlan(path, text)
	if err != nil {
		return nil, err
	}
	return &proposal{procedure: procedure, clusterID: saved.ClusterID, waivers: saved.Waivers, confirmed: saved.Confirm}, nil
}
