package configs

import (
	"maps"
	"slices"
	"strings"

	"kops/ops"
	"kops/plans"
)

// Value is a setting in force, with where it comes from.
type Value struct {
	Key    string     `json:"key"`
	Value  string     `json:"value"`
	Human  string     `json:"human,omitempty"`
	Source ops.Source `json:"source"`
	// Sensitive values are left empty.
	Sensitive bool `json:"sensitive,omitzero"`
	Static    bool `json:"static,omitzero"`
	// Varies means that some brokers have another value.
	Varies bool `json:"varies,omitzero"`
}

// Values looks settings up in a snapshot.
type Values struct {
	snapshot *ops.Snapshot
	brokers  []*ops.Broker
	// inherited holds what each broker hands down, by topic key.
	inherited map[string]map[ops.BrokerID]ops.Setting
}

// ValuesOf needs a snapshot with all settings, of topics and of brokers.
func ValuesOf(s *ops.Snapshot) Values {
	v := Values{snapshot: s, brokers: Described(s), inherited: map[string]map[ops.BrokerID]ops.Setting{}}
	for key := range ops.TopicKeys {
		v.inherited[key] = map[ops.BrokerID]ops.Setting{}
		for _, broker := range v.brokers {
			v.inherited[key][broker.ID] = broker.Settings.Inherited(key)
		}
	}
	return v
}

// Settings returns what is known of a resource's keys. For the defaults, those are a broker's.
func (v Values) Settings(resource ops.Resource) ops.Settings {
	if resource.Type == ops.TopicResource {
		if topic := v.snapshot.Topic(resource.Name); topic != nil {
			return topic.Settings
		}
		return nil
	}
	for _, broker := range v.brokers {
		if resource.Type == ops.DefaultsResource || broker.ID == resource.Broker() {
			return broker.Settings
		}
	}
	return nil
}

var ownSources = map[ops.ResourceType]ops.Source{
	ops.TopicResource: ops.FromTopic, ops.BrokerResource: ops.FromBroker, ops.DefaultsResource: ops.FromBrokerDefault,
}

// Now returns the value in force.
func (v Values) Now(resource ops.Resource, key string) Value {
	configs, _ := v.snapshot.ConfigsOf(resource)
	return v.With(resource, key, configs.Value(key))
}

// List returns the values of these keys, or with none named, of the resource's overrides or of all its keys.
func (v Values) List(resource ops.Resource, keys []string, all bool) ([]Value, error) {
	configs, _ := v.snapshot.ConfigsOf(resource)
	known := slices.AppendSeq(slices.Collect(maps.Keys(configs)), maps.Keys(v.Settings(resource)))
	slices.Sort(known)
	for _, key := range keys {
		if !slices.Contains(known, key) {
			return nil, plans.Invalid("%s shows no setting %q%s", resource, key, ops.DidYouMean(key, known))
		}
	}
	var values []Value
	for _, key := range slices.Compact(known) {
		value := v.Now(resource, key)
		if slices.Contains(keys, key) || (len(keys) == 0 && (all || value.Source == ownSources[resource.Type])) {
			values = append(values, value)
		}
	}
	return values, nil
}

// With returns the value that is in force with this override, or with none. Its Source is empty if that is unknown.
func (v Values) With(resource ops.Resource, key string, override ops.ConfigValue) Value {
	setting, own := v.Settings(resource)[key], ownSources[resource.Type]
	value := Value{Key: key, Sensitive: setting.Sensitive || ops.IsSensitiveKey(key)}
	// Kafka calls throttles and listeners' keys read-only, and lets them be changed.
	value.Static = setting.ReadOnly && !ops.IsThrottleKey(key) && !strings.HasPrefix(key, "listener.name.")
	topicKey := TopicKey(resource.Type, key)
	if resource.Type == ops.DefaultsResource && setting.Source == ops.FromBroker {
		setting = setting.With(key, ops.Synonym{Key: key, Source: ops.FromBroker}, nil) // one broker's own value is no default
	}
	switch {
	case override != nil:
		setting.Value, setting.Source = *override, own
	case value.Sensitive:
	case resource.Type == ops.TopicResource && topicKey != "" && len(v.brokers) > 0:
		setting, value.Varies = v.handedDown(v.snapshot.Topic(resource.Name), key)
	case resource.Type != ops.TopicResource && topicKey != "" && key == ops.TopicKeys[topicKey].BrokerKeys[0]:
		behind := changed(changed(v.Settings(resource), ops.FromBroker, []ops.SetConfig{{Key: key}}), own, []ops.SetConfig{{Key: key}})
		setting = behind.Inherited(topicKey)
	case setting.Source == own:
		setting = setting.With(key, ops.Synonym{Key: key, Source: own}, nil)
		if len(setting.Chain) == 0 {
			setting = ops.Setting{}
		}
	case len(setting.Chain) > 0 && setting.Chain[0].Key == key:
		setting.Value = setting.Chain[0].Value // a broker misreports a key that a dynamic synonym hides
	}
	value.Source = setting.Source
	if !value.Sensitive {
		value.Value, value.Human = setting.Value, Human(key, setting.Value)
	}
	return value
}

// handedDown returns what a topic inherits on the first of its brokers, and whether the others differ.
func (v Values) handedDown(topic *ops.Topic, key string) (first ops.Setting, varies bool) {
	if topic != nil {
		for i := range topic.Partitions {
			for _, id := range topic.Partitions[i].Replicas {
				if setting, known := v.inherited[key][id]; known && first.Source == "" {
					first = setting
				} else if known && setting.Value != first.Value {
					return first, true
				}
			}
		}
	}
	if first.Source == "" {
		first = v.inherited[key][v.brokers[0].ID]
	}
	return first, false
}
