package ops

import (
	"context"
	"fmt"
)

// KindFinalize is the kind of Finalize.
var KindFinalize = defineKind("finalize", guardFinalizations)

// Findings about upgrades.
var (
	CodeNodeBehind = Define("node-behind", Rule{
		Title: "Not every node runs the new release", Level: Refuse, Firm: true,
		Remedy: "Finish phase 1 with kops upgrade roll.",
	})
	CodeStaleRegistration = Define("stale-registration", Rule{
		Title: "A broker that is gone is still registered", Level: Refuse,
		Remedy: "Its old release would block the finalization. Start it, or run kops decommission on it.",
	})
)

// Finalize raises a feature's level for the whole cluster, after which older releases cannot join it.
type Finalize struct {
	Feature string `json:"feature"`
	From    int16  `json:"from"`
	To      int16  `json:"to"`
}

// FeatureValidator asks the controller whether it would raise features, and raises nothing.
type FeatureValidator interface {
	ValidateFeatures(ctx context.Context, finalizations []Finalize) error
}

// Kind implements Action.
func (Finalize) Kind() Kind { return KindFinalize }

// Subject implements Action.
func (f Finalize) Subject() string { return "feature " + f.Feature }

func (f Finalize) String() string {
	return fmt.Sprintf("raise %s from %d to %d", f.Feature, f.From, f.To)
}

// Holds implements Action.
func (f Finalize) Holds(s *Snapshot) bool { return s.Features[f.Feature] >= f.To }

// Inverse implements Action.
func (Finalize) Inverse() Action { return nil }

func (Finalize) needs() need { return need{parts: PartHealth | PartControllers, everyTopic: true} }

func guardFinalizations(s *Snapshot, finalizations []Finalize, _ Job) []Finding {
	findings := append(Health(s), StaleRegistrations(s)...)
	for _, finalize := range finalizations {
		if finalize.Feature == MetadataVersion {
			findings = append(findings, NodesBehind(s, ReleaseOfLevel(finalize.To))...)
		}
	}
	return findings
}

// NodesBehind finds the nodes that are not on a release. A controller that
// kops cannot reach is left to the active one, which checks them all.
func NodesBehind(s *Snapshot, wanted Release) []Finding {
	var findings []Finding
	for _, node := range s.Nodes() {
		release := s.ReleaseOf(node)
		if unasked := release == (Release{}) && !node.Broker && s.IsServing(node); !unasked && release.Compare(wanted) < 0 {
			findings = append(findings, CodeNodeBehind.On(node.ID.String(), "%s runs release %s, not %s", node, release, wanted))
		}
	}
	return findings
}

// StaleRegistrations finds the brokers that are down, hold nothing, and are still registered.
func StaleRegistrations(s *Snapshot) []Finding {
	if !s.ListsDownBrokers && !s.IsZooKeeper() {
		return []Finding{CodeStaleRegistration.On(WholeCluster, "before Kafka 4.0, brokers that are down cannot be listed, so only the controller's own check will show one").At(Warn)}
	}
	var findings []Finding
	usage := Usage(s)
	for _, broker := range s.Brokers {
		if broker.Down && !broker.Unregistered && usage[broker.ID].Replicas == 0 && !s.IsZooKeeper() {
			findings = append(findings, CodeStaleRegistration.OnBroker(broker.ID, "is down, holds nothing, and is still registered"))
		}
	}
	return findings
}
