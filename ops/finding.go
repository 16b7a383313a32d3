package ops

import (
	"fmt"
	"maps"
	"slices"
)

// Level says what a finding does to a run.
type Level string

// The levels of a finding.
const (
	// Warn is advice, and holds nothing back.
	Warn Level = "warn"
	// Wait can heal. It refuses a run that has not begun, and pauses one that has.
	Wait Level = "wait"
	// Refuse will not heal by itself.
	Refuse Level = "refuse"
)

// Finding is one thing that a guard saw.
type Finding struct {
	Code  Code  `json:"code"`
	Level Level `json:"level"`
	// Subject is the partition, topic, broker id or group, as a waiver names it.
	Subject string `json:"subject"`
	// Topic lets a waiver name all of a topic's partitions at once.
	Topic string `json:"topic,omitempty"`
	// Detail names the object, what was seen and what is required.
	Detail string `json:"detail"`
	Remedy string `json:"remedy"`
}

// WholeCluster is the subject of a finding that is about no one object.
const WholeCluster = "cluster"

// Blocks reports whether the finding holds actions back.
func (f Finding) Blocks() bool { return f.Level != Warn }

// At returns the finding at another level.
func (f Finding) At(level Level) Finding {
	f.Level = level
	return f
}

// WithRemedy returns the finding with a remedy that suits the case better than its code's.
func (f Finding) WithRemedy(remedy string) Finding {
	f.Remedy = remedy
	return f
}

// Code names a kind of finding.
type Code string

// Rule is what all findings with one code share.
type Rule struct {
	Title  string
	Level  Level
	Remedy string
	// Unwaivable rules can never be waived.
	Unwaivable bool
}

var rules = map[Code]Rule{}

// Define declares a finding code. It is meant for package-level variables.
func Define(code Code, rule Rule) Code {
	if _, taken := rules[code]; taken {
		panic("finding code defined twice: " + code)
	}
	rules[code] = rule
	return code
}

// Codes returns every finding code, sorted.
func Codes() []Code { return slices.Sorted(maps.Keys(rules)) }

// Rule returns the code's rule, and whether the code exists.
func (c Code) Rule() (Rule, bool) {
	rule, found := rules[c]
	return rule, found
}

// On makes a finding about a subject, with a detail formatted as by fmt.Sprintf.
func (c Code) On(subject, format string, args ...any) Finding {
	rule := rules[c]
	return Finding{Code: c, Level: rule.Level, Subject: subject, Detail: fmt.Sprintf(format, args...), Remedy: rule.Remedy}
}

// OnPartition makes a finding whose detail begins with the partition's name.
func (c Code) OnPartition(key TopicPartition, format string, args ...any) Finding {
	finding := c.On(key.String(), format, args...)
	finding.Topic = key.Topic
	finding.Detail = finding.Subject + " " + finding.Detail
	return finding
}

// OnBroker makes a finding whose detail begins with the broker's name.
func (c Code) OnBroker(id BrokerID, format string, args ...any) Finding {
	finding := c.On(id.String(), format, args...)
	finding.Detail = "broker " + finding.Subject + " " + finding.Detail
	return finding
}

// AnyBlocks reports whether any of the findings holds actions back.
func AnyBlocks(findings []Finding) bool { return slices.ContainsFunc(findings, Finding.Blocks) }

// AllAt returns the findings, changed in place to one level.
func AllAt(level Level, findings []Finding) []Finding {
	for i := range findings {
		findings[i].Level = level
	}
	return findings
}
