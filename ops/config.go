package ops

import (
	"slices"
	"strconv"
)

// Config keys that several guards read.
const (
	MinISRKey          = "min.insync.replicas"
	UncleanElectionKey = "unclean.leader.election.enable"
	CordonKey          = "cordoned.log.dirs"
)

// GuardKeys are the keys that are read unless a Scope asks for all settings.
var GuardKeys = []string{
	MinISRKey, UncleanElectionKey, CordonKey,
	LeaderRateKey, FollowerRateKey, LogDirRateKey, LeaderReplicasKey, FollowerReplicasKey,
}

// IsGuardKey reports whether a key is one of GuardKeys.
func IsGuardKey(key string) bool { return slices.Contains(GuardKeys, key) }

// Configs holds dynamic overrides by key. A key that is absent is not set. In
// what Observe returns, nil means that the overrides were not read.
type Configs map[string]string

// Value returns an override in the form that actions carry.
func (c Configs) Value(key string) ConfigValue {
	if value, set := c[key]; set {
		return &value
	}
	return nil
}

// ConfigValue is an override's value, or nil when there is no override.
type ConfigValue = *string

// SameValue reports whether two overrides are equal. Unset differs from empty.
func SameValue(a, b ConfigValue) bool { return a == b || (a != nil && b != nil && *a == *b) }

// ShowValue writes an override for people.
func ShowValue(value ConfigValue) string {
	if value == nil {
		return "unset"
	}
	return strconv.Quote(*value)
}

// Source says where a setting's value comes from.
type Source string

// The sources, from the strongest to the weakest.
const (
	FromTopic         Source = "topic"
	FromBroker        Source = "broker"
	FromBrokerDefault Source = "broker-default"
	FromStatic        Source = "static"
	FromBuiltIn       Source = "built-in"
)

// Setting is the value in force for a key.
type Setting struct {
	Value  string `json:"value"`
	Source Source `json:"source"`
	// Sensitive settings have no Value: Kafka never gives it.
	Sensitive bool `json:"sensitive,omitzero"`
	ReadOnly  bool `json:"read_only,omitzero"`
	// Chain lists every place that sets the key, strongest first, each under its own name and unit.
	Chain []Synonym `json:"chain,omitempty"`
}

// Synonym is one place that sets a key.
type Synonym struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Source Source `json:"source"`
}

// Settings holds the values in force by key.
type Settings map[string]Setting
