package replicas

import (
	"errors"
	"strings"

	"kops/ops"
	"kops/plans"
	"kops/plans/placement"
)

// CodeCannotPlace is the planner's refusal.
var CodeCannotPlace = ops.Define("cannot-place", ops.Rule{
	Title: "The replicas cannot be placed", Level: ops.Refuse, Unwaivable: true,
	Remedy: "Add brokers or space, or ask for less.",
})

// Place plans a placement. What the cluster cannot satisfy comes back as a finding, and a bad request as an error.
func Place(s *ops.Snapshot, request placement.Request) (placement.Result, []ops.Finding, error) {
	result, err := placement.Plan(s, request)
	if refusal, refused := errors.AsType[*placement.Refusal](err); refused {
		return result, []ops.Finding{CodeCannotPlace.On(ops.WholeCluster, "%s", refusal.Reason).WithRemedy(sentence(refusal.Remedy))}, nil
	}
	if err != nil {
		return result, nil, plans.Invalid("%w", err)
	}
	return result, nil, nil
}

func sentence(clause string) string {
	if clause == "" {
		return ""
	}
	return strings.ToUpper(clause[:1]) + clause[1:] + "."
}
