package ops

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Config keys that several guards read.
const (
	MinISRKey          = "min.insync.replicas"
	UncleanElectionKey = "unclean.leader.election.enable"
	CordonKey          = "cordoned.log.dirs"
)

// The replication factors of topics yet to be made.
const (
	DefaultFactorKey      = "default.replication.factor"
	OffsetsFactorKey      = "offsets.topic.replication.factor"
	TransactionsFactorKey = "transaction.state.log.replication.factor"
	ShareStateFactorKey   = "share.coordinator.state.topic.replication.factor"
)

// GuardKeys are the keys that are read unless a Scope asks for all settings.
var GuardKeys = []string{
	MinISRKey, UncleanElectionKey, CordonKey, ControlledShutdownKey, QuorumVotersKey, AutoJoinKey, RolesKey,
	DefaultFactorKey, OffsetsFactorKey, TransactionsFactorKey, ShareStateFactorKey,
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

// sameSetting reports whether Kafka reads two overrides of a key alike. It
// reports a value as it parsed it, so 0.50 comes back as 0.5. Throttles are
// compared as text, since they are put back exactly.
func sameSetting(key string, a, b ConfigValue) bool {
	if same := SameValue(a, b); same || a == nil || b == nil || IsThrottleKey(key) {
		return same
	}
	return slices.EqualFunc(strings.Split(*a, ","), strings.Split(*b, ","), func(a, b string) bool { return parsedForm(a) == parsedForm(b) })
}

func parsedForm(text string) string {
	text = strings.TrimSpace(text)
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return strconv.FormatInt(whole, 10)
	}
	if fraction, err := strconv.ParseFloat(text, 64); err == nil {
		return strconv.FormatFloat(fraction, 'f', -1, 64)
	}
	if lower := strings.ToLower(text); lower == "true" || lower == "false" {
		return lower
	}
	return text
}

var sensitiveKey = regexp.MustCompile(`(?i)pas+w|passphrase|secret|credential|jaas|certificate|[._]key$`)

// IsSensitiveKey reports whether a key's name says that it holds a secret. A broker may mark others.
func IsSensitiveKey(key string) bool { return sensitiveKey.MatchString(key) }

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
