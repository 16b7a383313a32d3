package nodes

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
)

// KindFinalize is the kind of Finalize.
const KindFinalize engine.Kind = "finalize"

// Finalize is phase 2 of an upgrade on KRaft.
type Finalize struct {
	Release  string         `json:"release"`
	Features []ops.Finalize `json:"features"`
	// KeepMinISR is set when ELR is to be enabled, and the broker defaults lack the min ISR in force.
	KeepMinISR *MinISRDefault `json:"keep_min_isr,omitzero"`
}

// MinISRDefault is a change of the brokers' default min.insync.replicas. It names no key, so that an edited plan can set no other.
type MinISRDefault struct {
	From ops.ConfigValue `json:"from,omitzero"`
	To   string          `json:"to"`
}

// Action returns the change as an action.
func (m MinISRDefault) Action() ops.SetConfig {
	return ops.SetConfig{Resource: ops.Resource{Type: ops.DefaultsResource}, Key: ops.MinISRKey, From: m.From, To: &m.To}
}

// PlanFinalize plans to raise metadata.version to that of a release, and other features only as they are named.
func PlanFinalize(s *ops.Snapshot, release ops.Release, features map[string]int16) (Finalize, error) {
	plan, level := Finalize{Release: release.String()}, plans.LevelOf(s, release)
	if level == 0 {
		return plan, plans.Invalid("Kafka %s has no metadata.version", release)
	}
	if _, named := features[ops.MetadataVersion]; named {
		return plan, plans.Invalid("%s follows from the release; name that with --to", ops.MetadataVersion)
	}
	if now := s.Features[ops.MetadataVersion]; now < level {
		plan.Features = append(plan.Features, ops.Finalize{Feature: ops.MetadataVersion, From: now, To: level})
	}
	for _, name := range slices.Sorted(maps.Keys(features)) {
		switch now := s.Features[name]; {
		case now > features[name]:
			return plan, plans.Invalid("%s is at level %d, and kops only raises features", name, now)
		case now < features[name]:
			plan.Features = append(plan.Features, ops.Finalize{Feature: name, From: now, To: features[name]})
		}
	}
	if change := ops.KeepMinISR(s); change != nil && plan.EnablesELR() {
		plan.KeepMinISR = &MinISRDefault{From: change.From, To: *change.To}
	}
	return plan, nil
}

// EnablesELR reports whether the plan switches eligible leader replicas on.
func (f Finalize) EnablesELR() bool { return slices.ContainsFunc(f.Features, ops.Finalize.EnablesELR) }

// Kind implements Procedure.
func (Finalize) Kind() engine.Kind { return KindFinalize }

// Brief implements Procedure.
func (f Finalize) Brief() engine.Brief {
	brief := engine.Brief{Title: "Finalize the upgrade to Kafka " + f.Release, Scope: UpgradeScope, Exclusive: true, Final: f.KeepMinISR != nil}
	for _, feature := range f.Features {
		brief.Irreversible = append(brief.Irreversible, engine.Irreversible{Name: f.Release, Consequence: f.consequenceOf(feature)})
	}
	return brief
}

func (f Finalize) consequenceOf(feature ops.Finalize) string {
	switch feature.Feature {
	case ops.MetadataVersion:
		return fmt.Sprintf("%s goes from level %d to %d, after which no node can go back to a release before %s",
			feature.Feature, feature.From, feature.To, f.Release)
	case ops.KRaftVersion:
		return fmt.Sprintf("%s goes to level %d, which makes the quorum dynamic, and Kafka can never lower it", feature.Feature, feature.To)
	}
	consequence := fmt.Sprintf("%s goes to level %d, and kops cannot lower it again", feature.Feature, feature.To)
	if first := (ops.FeatureLevel{Feature: feature.Feature, Level: feature.To}).FirstRelease(); first != ops.Later {
		consequence += fmt.Sprintf("; while it stands, no node can run a release before %s", first)
	}
	return consequence
}

// Preflight implements Procedure. It judges the features on the cluster as they will find it.
func (f Finalize) Preflight(s *ops.Snapshot) []ops.Finding {
	if len(f.Features) == 0 {
		// A migration may be why there seems to be nothing to raise.
		return slices.Concat(ops.Migrating(s), ops.ForeignController(s))
	}
	actions, after := ops.Batch(f.Features), *s
	var findings []ops.Finding
	if f.KeepMinISR != nil && s.BrokerDefaults != nil {
		findings = ops.Guard(s, []ops.Action{f.KeepMinISR.Action()}, ops.Job{})
		after.BrokerDefaults = maps.Clone(s.BrokerDefaults)
		after.BrokerDefaults[ops.MinISRKey] = f.KeepMinISR.To
	}
	return append(findings, ops.Guard(&after, actions, ops.Job{})...)
}

// Steps implements Procedure. The default is on every broker before ELR is enabled, so min ISR is never
// lower, even for a moment. The features go in one request, since some need the new metadata.version.
func (f Finalize) Steps() []engine.Step {
	var steps []engine.Step
	if f.KeepMinISR != nil {
		steps = append(steps, engine.Ensure("keep-min-isr", "Make today's min ISR the default of all brokers", []ops.Action{f.KeepMinISR.Action()}))
	}
	return append(steps, engine.Ensure("finalize", "Raise the feature levels", ops.Batch(f.Features)))
}

// planUndo refuses to take the default back. Once ELR is on, the default is all that is left of the brokers' own values.
func (f Finalize) planUndo(ctx context.Context, live ops.Cluster, _ *engine.History, _ *engine.Inverses) (engine.Procedure, error) {
	s, err := live.Observe(ctx, ops.Scope{Parts: ops.PartQuorum, Topics: []string{}})
	if err != nil {
		return nil, err
	}
	if s.Missed(ops.PartQuorum) {
		return nil, plans.Invalid("the feature levels cannot be read, so kops cannot tell whether ELR depends on the default %s", ops.MinISRKey)
	}
	if f.KeepMinISR != nil && s.Features[ops.ELRVersion] > 0 {
		return nil, plans.Invalid("a finalization cannot be undone, and ELR needs the default %s that it set; kops config set changes that value",
			ops.MinISRKey)
	}
	return nil, nil
}

// Verify implements Procedure.
func (f Finalize) Verify(s *ops.Snapshot, _ *engine.History) []ops.Finding {
	return engine.NotShownBy(s, f.Features...)
}

// Reach implements Procedure.
func (Finalize) Reach() ops.Reach { return ops.EveryMove }

// CheckPlan implements Procedure.
func (f Finalize) CheckPlan() error { return checkRelease(f.Release) }

// Cleanup implements Procedure.
func (f Finalize) Cleanup() engine.Cleanup { return engine.Cleanup{Undo: f.planUndo} }
