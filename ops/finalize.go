package ops

import (
	"fmt"
	"slices"
)

// KindFinalize is the kind of Finalize.
var KindFinalize = defineKind("finalize", guardFinalizations)

// Findings about upgrades.
var (
	CodeNodeBehind = Define("node-behind", Rule{
		Title: "Not every node runs the new release", Level: Refuse, Unwaivable: true,
		Remedy: "Finish phase 1 with kops upgrade roll.",
	})
	CodeReleaseUnknown = Define("release-unknown", Rule{
		Title: "A controller's release is unknown, and Kafka will not check it", Level: Refuse,
		Remedy: "Below metadata.version 3.7, Kafka finalizes without asking the standby controllers, and one that is too old dies. " +
			"Let kops ask them with --bootstrap-controller and --controller-config. Waive this only for a controller whose release you have seen on its host.",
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
	findings := slices.Concat(Health(s), StaleRegistrations(s), Migrating(s), ForeignController(s))
	s.Checked(checkPartitions)
	s.Checked(checkReleases)
	if s.Quorum != nil {
		s.Checked(checkMajority)
	}
	checksControllers := s.Features[MetadataVersion] >= ControllerRegistrationLevel
	var needed Release
	for _, finalize := range finalizations {
		if release := finalize.neededRelease(checksControllers); release.Compare(needed) > 0 {
			needed = release
		}
		if finalize.Feature == ELRVersion && s.Features[ELRVersion] == 0 {
			findings = append(findings, guardEnablingELR(s)...)
		}
	}
	if !checksControllers {
		findings = append(findings, uncheckedControllers(s)...)
	}
	return append(findings, NodesBehind(s, needed)...)
}

// neededRelease returns the release that kops must see on every node, or none where Kafka's own check is enough.
func (f Finalize) neededRelease(kafkaChecksControllers bool) Release {
	first := FeatureLevel{f.Feature, f.To}.FirstRelease()
	switch {
	case f.Feature == KRaftVersion:
		return kraftUpgradeRelease
	case f.Feature == MetadataVersion:
		return first
	case kafkaChecksControllers, first == Later:
		return Release{}
	}
	return first
}

// uncheckedControllers finds the dedicated controllers of unknown release. A sole controller is the active one, which checks itself.
func uncheckedControllers(s *Snapshot) []Finding {
	if s.Quorum == nil || len(s.Quorum.Voters) == 1 {
		return nil
	}
	var findings []Finding
	for _, node := range s.Nodes() {
		if !node.Broker && !s.ReleaseOf(node).IsKnown() {
			findings = append(findings, CodeReleaseUnknown.On(node.ID.String(), "%s", s.WhyUnread(node)))
		}
	}
	return findings
}

// WhyUnread says that a controller's release is unknown, with the reason if there is one.
func (s *Snapshot) WhyUnread(controller Node) string {
	text := controller.String() + " does not tell its release"
	if reason := s.UnreadControllers[controller.ID]; reason != "" {
		text += ": " + reason
	}
	return text
}

// ForeignController finds a controller that the operator named, and that belongs to another cluster.
func ForeignController(s *Snapshot) []Finding {
	if s.ForeignController == "" {
		return nil
	}
	finding := CodeWrongCluster.On(WholeCluster, "%s", s.ForeignController)
	return []Finding{finding.WithRemedy("Give --bootstrap-controller the address of one of this cluster's controllers.")}
}

// NodesBehind finds the nodes that are not on a release. A live controller that
// kops cannot ask is left to the active one, or else to uncheckedControllers.
func NodesBehind(s *Snapshot, wanted Release) []Finding {
	var findings []Finding
	for _, node := range s.Nodes() {
		release := s.ReleaseOf(node)
		unasked := !release.IsKnown() && !node.Broker && s.IsServing(node)
		if !unasked && release.Compare(wanted) < 0 {
			findings = append(findings, CodeNodeBehind.On(node.ID.String(), "%s runs release %s, not %s", node, release, wanted))
		}
	}
	return findings
}

// StaleRegistrations finds the brokers that are down, hold nothing, and are still registered.
func StaleRegistrations(s *Snapshot) []Finding {
	if !s.ListsDownBrokers && !s.IsZooKeeper() {
		return []Finding{CodeStaleRegistration.On(WholeCluster,
			"before Kafka 4.0, brokers that are down cannot be listed, so only the controller's own check will show one").At(Warn)}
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
