package settings

import (
	"context"
	"slices"

	"kops/ops"
	"kops/runbooks/engine"
)

// ConfigResult is what became of the changes to one resource.
type ConfigResult struct {
	Resource ops.Resource `json:"resource"`
	// Holds means that the cluster shows all of them.
	Holds  bool   `json:"as_planned"`
	Detail string `json:"detail"`
}

// Results returns each resource's result, the unfinished ones first. It reads the cluster unless the run has read everything back.
func (c Configure) Results(ctx context.Context, cluster ops.Cluster, h *engine.History) ([]ConfigResult, error) {
	holds := func(ops.SetConfig) bool { return true }
	if !h.Finished(lastStage) {
		s, err := cluster.Observe(ctx, readBackScope(c.Changes))
		if err != nil {
			return nil, err
		}
		holds = func(change ops.SetConfig) bool { return change.Holds(s) }
	}
	var results []ConfigResult
	for _, change := range c.Changes {
		if len(results) == 0 || results[len(results)-1].Resource != change.Resource {
			results = append(results, ConfigResult{change.Resource, true, "already as planned"})
		}
		result, last := &results[len(results)-1], h.Last(change)
		switch shown := holds(change); {
		case !result.Holds || (shown && last == nil):
		case shown:
			result.Detail = "changed"
		case last == nil:
			result.Holds, result.Detail = false, "not changed"
		case last.Outcome == ops.Applied:
			result.Holds, result.Detail = false, "last set "+change.Key+" to "+ops.ShowValue(last.Action.(ops.SetConfig).To)
		default:
			result.Holds, result.Detail = false, string(last.Outcome)+": "+last.Reason
		}
	}
	failed := slices.DeleteFunc(slices.Clone(results), func(r ConfigResult) bool { return r.Holds })
	held := slices.DeleteFunc(results, func(r ConfigResult) bool { return !r.Holds })
	return append(failed, held...), nil
}
