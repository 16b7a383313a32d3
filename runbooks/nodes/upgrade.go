package nodes

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
)

// Findings about rolling to another release.
var (
	CodeUnsupportedJump = ops.Define("unsupported-jump", ops.Rule{
		Title: "Kafka does not support this change of release", Level: ops.Refuse,
		Remedy: "Go by way of a release in between.",
	})
	CodeProtocolUnpinned = ops.Define("protocol-unpinned", ops.Rule{
		Title: "The inter-broker protocol is not pinned", Level: ops.Refuse,
		Remedy: "New binaries would raise it at once, with no way back. " +
			"Set " + ops.ProtocolKey + " to today's release in each broker's file, and run kops restart.",
	})
	CodeReleaseUnverified = ops.Define("release-unverified", ops.Rule{
		Title: "A controller's release cannot be read from here", Level: ops.Warn,
		Remedy: "Let kops ask it with --bootstrap-controller and --controller-config. " +
			"From metadata.version 3.7, the active controller also checks it when you finalize.",
	})
)

// UpgradeScope is what planning and reviewing an upgrade read.
var UpgradeScope = ops.Scope{Parts: RestartScope.Parts, AllSettings: true}

// Upgrade makes a Restart a roll to another release, or on ZooKeeper the second roll, which raises the protocol.
type Upgrade struct {
	// Version is as the operator wrote it, such as "4.3" or "4.3.1".
	Version        string `json:"version"`
	RaisesProtocol bool   `json:"raises_protocol,omitzero"`
	Canary         bool   `json:"canary,omitzero"`
	// TakesOver is the id of a halted roll that this one closes.
	TakesOver string `json:"takes_over,omitempty"`
}

var versionPattern = regexp.MustCompile(`^\d{1,3}\.\d{1,3}(\.\d{1,3})?$`)

// ParseVersion checks a version such as 4.3 or 4.3.1.
func ParseVersion(text string) (string, error) {
	version := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "v")
	if !versionPattern.MatchString(version) {
		return "", plans.Invalid("%q is not a Kafka release; write it like 4.3 or 4.3.1", text)
	}
	return version, nil
}

func (u Upgrade) release() ops.Release {
	release, _ := ops.ParseRelease(u.Version) // check refuses the zero release
	return release
}

// NodesToRoll leaves out the nodes that are proven to be on the release. In a
// patch upgrade none is: every node shows the same release before and after.
// halted is the roll that is taken over, if any; it knows the hosts of nodes that are down.
func (u Upgrade) NodesToRoll(s *ops.Snapshot, halted *Restart) []ops.Node {
	nodes := s.Nodes()
	changesRelease := halted != nil && halted.Upgrade.release() != u.release()
	for i, node := range nodes {
		release := s.ReleaseOf(node)
		changesRelease = changesRelease || (release != (ops.Release{}) && !release.Matches(u.release()))
		if halted != nil && node.Address == "" {
			if at := slices.IndexFunc(halted.Nodes(), func(known ops.Node) bool { return known.ID == node.ID }); at >= 0 {
				nodes[i] = halted.Nodes()[at]
			}
		}
	}
	if isPatch := strings.Count(u.Version, ".") == 2; isPatch && !changesRelease && !u.RaisesProtocol {
		return nodes
	}
	return slices.DeleteFunc(nodes, func(node ops.Node) bool { return u.isReached(s, node) })
}

func (u Upgrade) isReached(s *ops.Snapshot, node ops.Node) bool {
	if !s.ReleaseOf(node).Matches(u.release()) {
		return false
	}
	if !u.RaisesProtocol {
		return true
	}
	protocol, _ := s.Broker(node.ID).Protocol()
	return protocol == u.release()
}

func (u Upgrade) amend(brief *engine.Brief, nodes int) {
	brief.Title, brief.Scope = fmt.Sprintf("Roll %s to Kafka %s", ops.Count(nodes, "node"), u.Version), UpgradeScope
	if u.RaisesProtocol {
		brief.Title = "Finalize the upgrade to Kafka " + u.release().String()
		brief.Irreversible = []engine.Irreversible{{
			Name: u.release().String(), Consequence: "once a broker speaks this protocol, no broker can go back to an older release",
		}}
	}
}

func (u Upgrade) check(s *ops.Snapshot) []ops.Finding {
	findings := slices.Concat(ops.Unchecked(s, ops.PartQuorum), ops.Migrating(s), ops.ForeignController(s))
	if u.RaisesProtocol {
		return append(findings, ops.NodesBehind(s, u.release())...)
	}
	findings = append(findings, u.cannotJoin(s)...)
	for _, node := range s.Nodes() {
		// A controller that is down cannot answer yet, and the roll may be what repairs it.
		if s.UnreadControllers[node.ID] != "" && s.IsServing(node) {
			findings = append(findings, u.unverified(s, node))
		}
	}
	for i := 0; s.IsZooKeeper() && i < len(s.Brokers); i++ {
		if broker := &s.Brokers[i]; broker.Settings != nil && !broker.Down {
			if _, pinned := broker.Protocol(); !pinned {
				findings = append(findings, CodeProtocolUnpinned.OnBroker(broker.ID, "takes its protocol from its binaries"))
			}
		}
	}
	return append(findings, ops.StaleRegistrations(s)...)
}

// beforeStop repeats the checks whose answer another operator can change in the middle of a roll.
func (u Upgrade) beforeStop(s *ops.Snapshot) []ops.Finding {
	var findings []ops.Finding
	if s.Migration.IsUnderWay() {
		findings = ops.Migrating(s)
	}
	if s.Features[ops.MetadataVersion] == 0 {
		// ZooKeeper has no features, and the guard of the stop reports features that cannot be read.
		return findings
	}
	return append(findings, u.cannotJoin(s)...)
}

// cannotJoin finds why a node on the release could not join the cluster.
func (u Upgrade) cannotJoin(s *ops.Snapshot) []ops.Finding {
	if reason, remedy := u.unsupported(s); reason != "" {
		return []ops.Finding{CodeUnsupportedJump.On(ops.WholeCluster, "%s", reason).WithRemedy(remedy)}
	}
	return u.missingFeatures(s)
}

func (u Upgrade) unsupported(s *ops.Snapshot) (reason, remedy string) {
	const lowestLevelOfKafka4 = 7
	target, level := u.release(), s.Features[ops.MetadataVersion]
	finalized := plans.Finalized(s)
	switch {
	case s.IsZooKeeper() && target.Major >= 4:
		return "Kafka 4 has no ZooKeeper mode", "Roll to 3.9, and migrate to KRaft first."
	case !s.IsZooKeeper() && target.Level() == 0:
		return fmt.Sprintf("Kafka %s is not a release that runs KRaft", target), "Check the release that you named."
	case target.Compare(finalized) < 0 && !finalized.Matches(target):
		return fmt.Sprintf("the cluster is finalized at %s, which Kafka %s cannot read", finalized, target), "There is no way back from a finalized upgrade."
	case !s.IsZooKeeper() && target.Major >= 4 && level < lowestLevelOfKafka4:
		return fmt.Sprintf("Kafka 4 needs metadata.version 3.3-IV3 (level 7), and the cluster is at level %d", level), "Roll to 3.9 and finalize that first."
	}
	return "", ""
}

// missingFeatures finds the finalized features that the release lacks. A node without one of them can never register.
func (u Upgrade) missingFeatures(s *ops.Snapshot) []ops.Finding {
	var findings []ops.Finding
	for _, floor := range s.FeatureFloors() {
		if u.release().Compare(floor.Release) >= 0 || floor.Release.Matches(u.release()) {
			continue
		}
		remedy := fmt.Sprintf("Once no client uses the feature, lower it with kafka-features.sh downgrade --feature %s. Or go back no further than %s.",
			u.highestSupported(floor.FeatureLevel), floor.Release)
		if floor.Feature == ops.KRaftVersion {
			remedy = fmt.Sprintf("Kafka can never lower %s. Go back no further than %s.", floor.Feature, floor.Release)
		}
		finding := CodeUnsupportedJump.On(floor.Feature, "the cluster has %s, which needs Kafka %s, so a node on %s could not join it",
			floor.FeatureLevel, floor.Release, u.release())
		findings = append(findings, finding.WithRemedy(remedy))
	}
	return findings
}

// highestSupported lowers a feature no further than the release needs, since level 0 switches it off.
func (u Upgrade) highestSupported(feature ops.FeatureLevel) ops.FeatureLevel {
	for feature.Level > 0 && feature.FirstRelease().Compare(u.release()) > 0 {
		feature.Level--
	}
	return feature
}

// UnverifiedControllers finds the dedicated controllers whose release is unknown. It reads ops.ReleaseScope.
func UnverifiedControllers(s *ops.Snapshot) []ops.Finding {
	var findings []ops.Finding
	for _, node := range s.Nodes() {
		if !node.Broker && !s.ReleaseOf(node).IsKnown() {
			findings = append(findings, CodeReleaseUnverified.On(node.ID.String(), "%s", s.WhyUnread(node)))
		}
	}
	return findings
}

// unverified keeps a roll from being called done while a controller's release is unknown.
func (u Upgrade) unverified(s *ops.Snapshot, controller ops.Node) ops.Finding {
	finding := CodeReleaseUnverified.On(controller.ID.String(), "the roll is done only once every node is seen to run %s, and %s",
		u.release(), s.WhyUnread(controller))
	return finding.At(ops.Wait).WithRemedy("Let kops ask the controllers with --bootstrap-controller and --controller-config. " +
		"Or check their release yourself, and pass --waive release-unverified.")
}

// verify reports whether the nodes have come back on what was wanted.
func (u Upgrade) verify(d *engine.Decision, s *ops.Snapshot, nodes []ops.Node) bool {
	for _, node := range nodes {
		switch release := s.ReleaseOf(node); {
		case release == (ops.Release{}) && !node.Broker:
			d.Findings = append(d.Findings, CodeReleaseUnverified.On(node.ID.String(), "%s", s.WhyUnread(node)))
		case release == (ops.Release{}):
			d.Progress.Doing = fmt.Sprintf("waiting for %s to tell its release", node)
			return false
		case !release.Matches(u.release()):
			d.Failure = fmt.Sprintf("%s came back on release %s, not %s", node, release, u.release())
			return false
		case !u.isReached(s, node):
			protocol, _ := s.Broker(node.ID).Protocol()
			d.Failure = fmt.Sprintf("%s came back with %s at %s, not %s", node, ops.ProtocolKey, protocol, u.release())
			return false
		}
	}
	return true
}
