package ops

import (
	"fmt"
	"maps"
	"slices"
)

// ELRVersion is the feature that switches eligible leader replicas on.
const ELRVersion = "eligible.leader.replicas.version"

// ControllerRegistrationLevel is the metadata.version, 3.7-IV0, from which controllers register.
// Below it, the active controller cannot check what the others support.
const ControllerRegistrationLevel = 15

// kraftUpgradeRelease is the first that can raise kraft.version. Earlier ones accept the request, and leave the quorum static.
var kraftUpgradeRelease = Release{4, 1}

// FeatureLevel is one level of one feature.
type FeatureLevel struct {
	Feature string `json:"feature"`
	Level   int16  `json:"level"`
}

func (f FeatureLevel) String() string { return fmt.Sprintf("%s=%d", f.Feature, f.Level) }

// featureLevels holds the levels of every feature but metadata.version, each feature's in rising order.
var featureLevels = []struct {
	FeatureLevel
	// since is the first release that supports the level.
	since Release
	// defaultFrom is the metadata.version from which Kafka's --release-version includes the level.
	defaultFrom int16
}{
	{FeatureLevel{ELRVersion, 1}, Release{4, 0}, 26},
	{FeatureLevel{"group.version", 1}, Release{4, 0}, 22},
	{FeatureLevel{KRaftVersion, 1}, Release{3, 9}, 21},
	{FeatureLevel{"share.version", 1}, Release{4, 1}, 28},
	{FeatureLevel{"share.version", 2}, Release{4, 4}, 31},
	{FeatureLevel{"streams.version", 1}, Release{4, 2}, 29},
	{FeatureLevel{"transaction.version", 1}, Release{4, 0}, 24},
	{FeatureLevel{"transaction.version", 2}, Release{4, 0}, 24},
}

// FirstRelease returns the oldest release that supports the level, or Later if kops knows of none.
func (f FeatureLevel) FirstRelease() Release {
	if f.Feature == MetadataVersion {
		return ReleaseOfLevel(f.Level)
	}
	for _, known := range featureLevels {
		if known.FeatureLevel == f {
			return known.since
		}
	}
	return Later
}

// FeatureFloor is a finalized feature, with the oldest release that can join a cluster that has it.
type FeatureFloor struct {
	FeatureLevel
	Release Release `json:"release"`
}

// FeatureFloors returns the floor of each finalized feature but metadata.version, by name.
func (s *Snapshot) FeatureFloors() []FeatureFloor {
	var floors []FeatureFloor
	for _, name := range slices.Sorted(maps.Keys(s.Features)) {
		feature := FeatureLevel{name, s.Features[name]}
		if name == MetadataVersion || feature.Level == 0 {
			continue
		}
		floor := FeatureFloor{feature, feature.FirstRelease()}
		// A live broker proves that its release has the feature, even one that kops does not know.
		for _, broker := range s.Brokers {
			running := ReleaseOfLevel(broker.MaxMetadataVersion)
			if !broker.Down && running.IsKnown() && running.Compare(floor.Release) < 0 {
				floor.Release = running
			}
		}
		floors = append(floors, floor)
	}
	return floors
}

// UnraisedFeatures returns the levels that Kafka's --release-version sets together with a
// metadata.version, and that the cluster has not reached. The nodes are taken to run the given release.
func (s *Snapshot) UnraisedFeatures(metadataVersion int16, running Release) []FeatureLevel {
	defaults := map[string]int16{}
	for _, known := range featureLevels {
		if known.defaultFrom <= metadataVersion {
			defaults[known.Feature] = known.Level
		}
	}
	if !running.CanRaiseKRaftVersion() {
		delete(defaults, KRaftVersion)
	}
	var unraised []FeatureLevel
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		if s.Features[name] < defaults[name] {
			unraised = append(unraised, FeatureLevel{name, defaults[name]})
		}
	}
	return unraised
}

// CanRaiseKRaftVersion reports whether the release can make a static quorum dynamic.
func (r Release) CanRaiseKRaftVersion() bool { return r.Compare(kraftUpgradeRelease) >= 0 }
