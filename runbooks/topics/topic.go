// Package topics holds the procedures that create topics, add partitions and replay dead letters.
package topics

import (
	"context"
	"fmt"
	"maps"

	"kops/ops"
	"kops/plans"
	"kops/plans/configs"
	"kops/runbooks/engine"
)

// KindNewTopic is the kind of NewTopic.
const KindNewTopic engine.Kind = "create-topic"

// CodeTopicRejected is the controller's own refusal, asked for ahead of time.
var CodeTopicRejected = ops.Define("topic-rejected", ops.Rule{
	Title: "The controller would turn this down", Level: ops.Refuse, Unwaivable: true,
	Remedy: "Correct what it names. Nothing was sent but a request to validate.",
})

// NewTopic creates a topic.
type NewTopic struct {
	Create ops.CreateTopic `json:"create"`
}

// NewTopicScope is what PlanTopic reads.
var NewTopicScope = ops.Scope{Parts: ops.PartBrokerConfigs, Topics: []string{}}

// PlanTopic fills in the replication factor and min ISR, where they are not given. A
// broker that is down still counts, so that an outage never weakens a topic for good.
func PlanTopic(s *ops.Snapshot, create ops.CreateTopic) NewTopic {
	const usualFactor, usualMinISR = 3, 2
	if create.Factor == 0 {
		create.Factor = max(1, min(usualFactor, len(s.Brokers)))
	}
	if create.Configs.Value(ops.MinISRKey) == nil && create.Factor >= usualFactor {
		values := ops.Configs{ops.MinISRKey: fmt.Sprint(max(usualMinISR, s.InheritedMinISR()))}
		maps.Copy(values, create.Configs)
		create.Configs = values
	}
	return NewTopic{create}
}

// Kind implements Procedure.
func (NewTopic) Kind() engine.Kind { return KindNewTopic }

// Brief implements Procedure.
func (n NewTopic) Brief() engine.Brief {
	scope := ops.ScopeOf([]ops.Action{n.Create})
	scope.Parts |= ops.PartTopicConfigs | ops.PartBrokerConfigs
	return engine.Brief{Title: "Create topic " + n.Create.Topic, Scope: scope, Final: true}
}

// Preflight implements Procedure.
func (n NewTopic) Preflight(s *ops.Snapshot) []ops.Finding {
	return append(ops.Guard(s, []ops.Action{n.Create}, ops.Job{}), configs.GuardNewTopic(s, n.Create)...)
}

// Steps implements Procedure.
func (n NewTopic) Steps() []engine.Step {
	next := func(s *ops.Snapshot, _ *engine.History) engine.Decision {
		if n.Create.Holds(s) {
			return engine.Decision{Done: true}
		}
		return engine.Decision{Start: []ops.Action{n.Create}, Findings: configs.GuardNewTopic(s, n.Create)}
	}
	return []engine.Step{{ID: "create", Title: "Create the topic", Scope: engine.FixedScope(n.Brief().Scope), Next: next}}
}

// Verify implements Procedure.
func (n NewTopic) Verify(s *ops.Snapshot, _ *engine.History) []ops.Finding {
	return engine.NotShownBy(s, n.Create)
}

// Reach implements Procedure.
func (NewTopic) Reach() ops.Reach { return ops.EveryMove }

// CheckPlan implements Procedure.
func (n NewTopic) CheckPlan() error { return checkPartitionCount(n.Create.Partitions) }

// Cleanup implements Procedure.
func (NewTopic) Cleanup() engine.Cleanup { return engine.Cleanup{} }

func checkPartitionCount(count int) error {
	return engine.Require(count <= plans.MaxPartitions, "it has more than the limit of %s", ops.Count(plans.MaxPartitions, "partition"))
}

// CheckLive implements Procedure.
func (NewTopic) CheckLive(ctx context.Context, cluster ops.Cluster, dryRun engine.Review) ([]ops.Finding, error) {
	return askController(ctx, cluster.Live(), dryRun.Taken), nil
}

// askController finds the actions on topics that the controller would reject.
func askController(ctx context.Context, live ops.Live, actions []ops.Action) []ops.Finding {
	var findings []ops.Finding
	for _, action := range actions {
		switch result := live.ValidateTopic(ctx, action); result.Outcome {
		case ops.Applied:
		case ops.Rejected:
			findings = append(findings, CodeTopicRejected.On(action.Subject(), "%s", result.Reason))
		default:
			findings = append(findings, ops.CodeUnchecked.On("validation", "could not ask whether the controller would %s: %s", action, result.Reason))
		}
	}
	return findings
}
