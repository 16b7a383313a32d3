package runbooks

import (
	"fmt"
	"maps"
	"slices"

	"kops/ops"
	"kops/plans"
)

// KindFinalize is the kind of Finalize.
var KindFinalize = defineProcedure[Finalize]("finalize")

// CodeFinalizeRejected is the controller's own refusal, asked for ahead of time.
var CodeFinalizeRejected = ops.Define("finalize-rejected", ops.Rule{
	Title: "The controller would reject the finalization", Level: ops.Refuse, Firm: true,
	Remedy: "If it names a node that is gone, remove its registration with kops decommission.",
})

// Finalize is phase 2 of an upgrade on KRaft.
type Finalize struct {
	Release  string         `json:"release"`
	Features []ops.Finalize `json:"features"`
}

// PlanFinalize plans to raise metadata.version to the newest release that a
// node runs, or to the named one, and other features only as they are named.
func PlanFinalize(s *ops.Snapshot, release ops.Release, features map[string]int16) (Finalize, error) {
	plan, level := Finalize{Release: release.String()}, release.Level()
	// The brokers know better than kops's table which of a release's levels are stable.
	for _, broker := range s.Brokers {
		if !broker.Down && ops.ReleaseOfLevel(broker.MaxMetadataVersion).Matches(release) {
			level = broker.MaxMetadataVersion
		}
	}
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
	return plan, nil
}

// Kind implements Procedure.
func (Finalize) Kind() Kind { return KindFinalize }

// Brief implements Procedure.
func (f Finalize) Brief() Brief {
	brief := Brief{Title: "Finalize the upgrade to Kafka " + f.Release, Scope: UpgradeScope, Exclusive: true}
	for _, feature := range f.Features {
		consequence := fmt.Sprintf("%s goes to level %d, and kops cannot lower it again", feature.Feature, feature.To)
		if feature.Feature == ops.MetadataVersion {
			consequence = fmt.Sprintf("%s goes from level %d to %d, after which no node can go back to a release before %s", feature.Feature, feature.From, feature.To, f.Release)
		}
		brief.Irreversible = append(brief.Irreversible, Irreversible{f.Release, consequence})
	}
	return brief
}

// Preflight implements Procedure.
func (f Finalize) Preflight(s *ops.Snapshot) []ops.Finding {
	return ops.Guard(s, ops.Batch(f.Features), ops.Job{})
}

// Steps implements Procedure. The features go in one request, since some need the new metadata.version.
func (f Finalize) Steps() []Step {
	return []Step{Ensure("finalize", "Raise the feature levels", ops.Batch(f.Features))}
}
