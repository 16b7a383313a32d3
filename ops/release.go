package ops

import (
	"cmp"
	"fmt"
	"maps"
)

// Release is a minor release of Kafka. Patch releases look alike on the wire. The zero Release is unknown.
type Release struct{ Major, Minor int }

// releaseLevels holds each release's lowest and highest metadata.version.
var releaseLevels = []struct {
	Release
	lowest, highest int16
}{
	{Release{3, 3}, 4, 7}, {Release{3, 4}, 8, 8}, {Release{3, 5}, 9, 11}, {Release{3, 6}, 12, 14}, {Release{3, 7}, 15, 19},
	{Release{3, 8}, 20, 20}, {Release{3, 9}, 21, 21}, {Release{4, 0}, 22, 25}, {Release{4, 1}, 26, 27}, {Release{4, 2}, 28, 29},
	{Release{4, 3}, 30, 30}, {Release{4, 4}, 31, 33},
}

// NewestRelease is the last that kops can tell by name.
var NewestRelease = releaseLevels[len(releaseLevels)-1].Release

// Later stands for any release after NewestRelease.
var Later = Release{Major: 1 << 16}

// ParseRelease reads the start of a version such as "4.3.1" or "3.9-IV0".
func ParseRelease(version string) (release Release, ok bool) {
	if _, err := fmt.Sscanf(version, "%d.%d", &release.Major, &release.Minor); err != nil {
		return Release{}, false
	}
	return release, true
}

// ReleaseOfLevel returns the release that brought in a metadata.version.
func ReleaseOfLevel(level int16) Release {
	for _, known := range releaseLevels {
		if level <= known.highest {
			if level < known.lowest {
				return Release{}
			}
			return known.Release
		}
	}
	return Later
}

// Level returns the highest metadata.version that a release supports, or 0 if it has none that kops knows.
func (r Release) Level() int16 {
	for _, known := range releaseLevels {
		if known.Release == r {
			return known.highest
		}
	}
	if r.Compare(NewestRelease) > 0 {
		return NewestRelease.Level() + 1
	}
	return 0
}

// IsKnown reports whether the release could be read.
func (r Release) IsKnown() bool { return r != Release{} }

// Compare orders releases by age.
func (r Release) Compare(other Release) int {
	return cmp.Or(cmp.Compare(r.Major, other.Major), cmp.Compare(r.Minor, other.Minor))
}

// Matches reports whether a node that shows this release may be running the wanted one.
func (r Release) Matches(wanted Release) bool {
	return r == wanted || (r == Later && wanted.Compare(NewestRelease) > 0)
}

func (r Release) String() string {
	switch r {
	case Release{}:
		return "unknown"
	case Later:
		return "after-" + NewestRelease.String()
	}
	return fmt.Sprintf("%d.%d", r.Major, r.Minor)
}

// MarshalText implements encoding.TextMarshaler.
func (r Release) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// ReleaseScope is what it takes to tell each node's release.
var ReleaseScope = Scope{Parts: PartQuorum | PartControllers | PartBrokerConfigs, Topics: []string{}, AllSettings: true}

// ReleaseOf returns the release that a node runs. No request gives it. A KRaft
// node shows it by the highest metadata.version that it supports, and a
// ZooKeeper broker by the built-in default of its protocol version.
func (s *Snapshot) ReleaseOf(node Node) Release {
	if !node.Broker {
		if voter := s.Quorum.Voter(node.ID); voter != nil && s.UnreadControllers[node.ID] == "" {
			return ReleaseOfLevel(voter.MaxMetadataVersion)
		}
		return Release{}
	}
	broker := s.Broker(node.ID)
	if broker == nil || broker.Down {
		return Release{}
	}
	leftOnZooKeeper := s.Migration == MigrationHybrid && broker.MaxMetadataVersion == 0
	if s.IsZooKeeper() || leftOnZooKeeper {
		return broker.ZooKeeperRelease()
	}
	return ReleaseOfLevel(broker.MaxMetadataVersion)
}

// ZooKeeperRelease returns the release of a broker in ZooKeeper mode.
func (b *Broker) ZooKeeperRelease() Release {
	for _, link := range b.Settings[ProtocolKey].Chain {
		if link.Source == FromBuiltIn {
			release, _ := ParseRelease(link.Value)
			return release
		}
	}
	return Release{}
}

// Protocol returns the protocol that a ZooKeeper broker speaks, and whether its own file pins it.
func (b *Broker) Protocol() (protocol Release, pinned bool) {
	setting := b.Settings[ProtocolKey]
	protocol, _ = ParseRelease(setting.Value)
	return protocol, setting.Source == FromStatic
}

// SetRelease makes a simulated ZooKeeper broker show a release. Unless pinned, its protocol follows.
func (b *Broker) SetRelease(version string) { b.setProtocol(FromBuiltIn, version) }

// PinProtocol makes a simulated ZooKeeper broker show a pinned protocol.
func (b *Broker) PinProtocol(version string) { b.setProtocol(FromStatic, version) }

func (b *Broker) setProtocol(source Source, version string) {
	settings := Settings{}
	maps.Copy(settings, b.Settings)
	settings[ProtocolKey] = settings[ProtocolKey].With(ProtocolKey, Synonym{Key: ProtocolKey, Source: source}, &version)
	b.Settings = settings
}
