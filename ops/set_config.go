package ops

import (
	"fmt"
	"strconv"
)

// KindSetConfig is the kind of SetConfig.
var KindSetConfig = defineKind("set-config", guardConfigs)

// CodeConfigChanged refuses to overwrite a value that nobody previewed.
var CodeConfigChanged = Define("config-changed", Rule{
	Title: "A setting has changed since it was read", Level: Refuse,
	Remedy: "Look at the new value, then run the command again.",
})

// ResourceType says what a config belongs to.
type ResourceType string

// The types of resource.
const (
	TopicResource    ResourceType = "topic"
	BrokerResource   ResourceType = "broker"
	DefaultsResource ResourceType = "broker-defaults"
)

// Resource is a thing that has configs.
type Resource struct {
	Type ResourceType `json:"type"`
	// Name is a topic's name, a broker's id, or empty for the defaults.
	Name string `json:"name,omitempty"`
}

// OfTopic returns a topic as a resource.
func OfTopic(name string) Resource { return Resource{TopicResource, name} }

// OfBroker returns a broker as a resource.
func OfBroker(id BrokerID) Resource { return Resource{BrokerResource, id.String()} }

// Broker returns the id of a broker resource.
func (r Resource) Broker() BrokerID {
	id, err := strconv.ParseInt(r.Name, 10, 32)
	if err != nil {
		return NoLeader
	}
	return BrokerID(id)
}

func (r Resource) String() string {
	if r.Type == DefaultsResource {
		return "the broker defaults"
	}
	return string(r.Type) + " " + r.Name
}

// ConfigsOf returns a resource's overrides, and whether they could be read.
func (s *Snapshot) ConfigsOf(resource Resource) (Configs, bool) {
	switch resource.Type {
	case TopicResource:
		if topic := s.Topic(resource.Name); topic != nil {
			return topic.Configs, topic.Configs != nil
		}
	case BrokerResource:
		if broker := s.Broker(resource.Broker()); broker != nil && !broker.Down {
			return broker.Configs, broker.Configs != nil
		}
	case DefaultsResource:
		return s.BrokerDefaults, s.BrokerDefaults != nil
	}
	return nil, false
}

// SetConfig sets or deletes one override, and leaves the resource's others alone.
type SetConfig struct {
	Resource Resource    `json:"resource"`
	Key      string      `json:"key"`
	From     ConfigValue `json:"from"`
	To       ConfigValue `json:"to"`
}

// Kind implements Action.
func (SetConfig) Kind() Kind { return KindSetConfig }

// Subject implements Action.
func (c SetConfig) Subject() string { return c.Key + " of " + c.Resource.String() }

func (c SetConfig) String() string {
	return fmt.Sprintf("change %s from %s to %s", c.Subject(), ShowValue(c.From), ShowValue(c.To))
}

// Holds implements Action.
func (c SetConfig) Holds(s *Snapshot) bool {
	configs, readable := s.ConfigsOf(c.Resource)
	return readable && sameSetting(c.Key, configs.Value(c.Key), c.To) && (c.Resource.Type != DefaultsResource || c.reachedEveryBroker(s))
}

// reachedEveryBroker reads a default back on each live broker, since each learns of it in its own time.
func (c SetConfig) reachedEveryBroker(s *Snapshot) bool {
	for i := range s.Brokers {
		setting, described := s.Brokers[i].Settings[c.Key]
		hidden := len(setting.Chain) == 0 && setting.Source == FromBroker
		if described && !hidden && !s.Brokers[i].Down && !sameSetting(c.Key, setting.at(c.Key, FromBrokerDefault), c.To) {
			return false
		}
	}
	return true
}

// Inverse implements Action.
func (c SetConfig) Inverse() Action {
	c.From, c.To = c.To, c.From
	return c
}

func (c SetConfig) needs() need {
	need := need{parts: PartBrokerConfigs, allSettings: !IsGuardKey(c.Key)}
	if c.Resource.Type == TopicResource {
		need.parts, need.topic = PartTopicConfigs, c.Resource.Name
	}
	need.recovery = c.Key == MinISRKey
	return need
}

func guardConfigs(s *Snapshot, changes []SetConfig, _ Job) []Finding {
	var findings []Finding
	for _, change := range changes {
		resource := change.Resource
		configs, readable := s.ConfigsOf(resource)
		now := configs.Value(change.Key)
		switch {
		case resource.Type == TopicResource && s.Topic(resource.Name) == nil:
			findings = append(findings, unknownTopic(s, resource.Name, len(findings) < 10))
		case resource.Type == BrokerResource && !s.IsUp(resource.Broker()):
			findings = append(findings, CodeBrokerDown.OnBroker(resource.Broker(), "is down, so its settings cannot be changed"))
		case !readable:
			// Guard has reported the gap.
		case !sameSetting(change.Key, now, change.From) && !sameSetting(change.Key, now, change.To):
			findings = append(findings, CodeConfigChanged.On(resource.Name, "%s is %s, not %s", change.Subject(), ShowValue(now), ShowValue(change.From)))
		}
		exists := resource.Type != TopicResource || s.Topic(resource.Name) != nil
		if change.Key == MinISRKey && exists && !change.Holds(s) {
			findings = append(findings, guardELR(s, change)...)
		}
	}
	return findings
}
