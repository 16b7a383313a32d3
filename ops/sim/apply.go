package sim

import (
	"context"
	"fmt"

	"kops/ops"
)

// appliers holds what each kind of action does to the model.
var appliers = byKind(
	simulate((*Cluster).move),
	simulate((*Cluster).cancelMove),
	simulate((*Cluster).moveLog),
	simulate((*Cluster).cancelLogMove),
	simulate((*Cluster).elect),
	simulate((*Cluster).electUnclean),
	simulate((*Cluster).finalize),
	simulate((*Cluster).unregister),
	simulate((*Cluster).unregisterController),
	simulate((*Cluster).removeVoter),
	simulate((*Cluster).setConfig),
	simulate((*Cluster).commitOffset),
	simulate((*Cluster).copyRecords),
	simulate((*Cluster).createTopic),
	simulate((*Cluster).addPartitions),
	simulate(launchHook[ops.StopNode]),
	simulate(launchHook[ops.StartNode]),
	simulate(launchHook[ops.RetireNode]),
	simulate(launchHook[ops.RunHook]),
)

type applier struct {
	kind  ops.Kind
	apply func(*Cluster, ops.Action) ops.Result
}

func simulate[A ops.Action](apply func(*Cluster, A) ops.Result) applier {
	var zero A
	return applier{zero.Kind(), func(c *Cluster, action ops.Action) ops.Result { return apply(c, action.(A)) }}
}

func byKind(list ...applier) map[ops.Kind]applier {
	table := map[ops.Kind]applier{}
	for _, entry := range list {
		table[entry.kind] = entry
	}
	return table
}

func launchHook[A ops.HookAction](c *Cluster, action A) ops.Result { return c.launch(action) }

// Apply implements ops.Cluster.
func (c *Cluster) Apply(_ context.Context, actions []ops.Action) []ops.Result {
	results := make([]ops.Result, len(actions))
	for i, action := range actions {
		if applier, known := appliers[action.Kind()]; known {
			results[i] = applier.apply(c, action)
		} else {
			results[i] = rejected("the simulator cannot %s", action)
		}
	}
	return results
}

var applied = ops.Result{Outcome: ops.Applied}

func rejected(format string, args ...any) ops.Result {
	return ops.Result{Outcome: ops.Rejected, Reason: fmt.Sprintf(format, args...)}
}

func deferred(format string, args ...any) ops.Result {
	return ops.Result{Outcome: ops.Deferred, Reason: fmt.Sprintf(format, args...)}
}
