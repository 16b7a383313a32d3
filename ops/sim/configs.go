package sim

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"kops/ops"
)

// fillSettings works out the settings in force, where the snapshot gives only overrides.
func (c *Cluster) fillSettings() {
	if c.state.BrokerDefaults == nil {
		c.state.BrokerDefaults = ops.Configs{}
	}
	for i := range c.state.Brokers {
		broker := &c.state.Brokers[i]
		if broker.Configs == nil {
			broker.Configs = ops.Configs{}
		}
		broker.Settings = override(broker.Settings, ops.FromBrokerDefault, c.state.BrokerDefaults)
		broker.Settings = override(broker.Settings, ops.FromBroker, broker.Configs)
	}
	inherited := c.inheritedSettings()
	for _, topic := range c.state.Topics {
		if topic.Configs == nil {
			topic.Configs = ops.Configs{}
		}
		if topic.Settings == nil {
			topic.Settings = override(inherited, ops.FromTopic, topic.Configs)
		}
	}
}

func override(settings ops.Settings, source ops.Source, configs ops.Configs) ops.Settings {
	for key := range configs {
		settings = withSetting(settings, key, ops.Synonym{Key: key, Source: source}, configs.Value(key))
	}
	return settings
}

func withSetting(settings ops.Settings, key string, place ops.Synonym, value ops.ConfigValue) ops.Settings {
	changed := make(ops.Settings, len(settings)+1)
	maps.Copy(changed, settings)
	changed[key] = settings[key].With(key, place, value)
	return changed
}

// inheritedSettings returns the settings of a topic with no overrides. As in
// Kafka, they are one broker's view.
func (c *Cluster) inheritedSettings() ops.Settings {
	settings := ops.Settings{}
	broker := c.answeringBroker()
	for key := range ops.TopicKeys {
		settings[key] = broker.Settings.Inherited(key)
	}
	return settings
}

func (c *Cluster) answeringBroker() *ops.Broker {
	if i := slices.IndexFunc(c.state.Brokers, func(b ops.Broker) bool { return !b.Down }); i >= 0 {
		return &c.state.Brokers[i]
	}
	return &ops.Broker{ID: ops.NoLeader}
}

func (c *Cluster) setConfig(change ops.SetConfig) ops.Result {
	if result := c.checkValue(change); result != applied {
		return result
	}
	switch change.Resource.Type {
	case ops.TopicResource:
		topic := c.topics[change.Resource.Name]
		if topic == nil {
			return deferred("%s does not exist", change.Resource)
		}
		topic.Configs = withConfig(topic.Configs, change)
		// Throttle lists change with every move, and no guard reads them as settings.
		if !ops.IsThrottleKey(change.Key) {
			topic.Settings = withSetting(topic.Settings, change.Key, ops.Synonym{Key: change.Key, Source: ops.FromTopic}, change.To)
			// A chain that was read from Kafka may lack the broker's value.
			if inherited := c.answeringBroker().Settings.Inherited(change.Key); change.To == nil && inherited.Source != ops.FromBuiltIn {
				topic.Settings[change.Key] = inherited
			}
		}
	case ops.BrokerResource:
		if !c.state.IsUp(change.Resource.Broker()) {
			return deferred("%s is down", change.Resource)
		}
		broker := c.state.Broker(change.Resource.Broker())
		broker.Configs = withConfig(broker.Configs, change)
		broker.Cordoned = broker.Configs[ops.CordonKey] == "*" || (broker.Cordoned && change.Key != ops.CordonKey)
		c.inherit(broker, ops.FromBroker, change)
	case ops.DefaultsResource:
		c.state.BrokerDefaults = withConfig(c.state.BrokerDefaults, change)
		for i := range c.state.Brokers {
			c.inherit(&c.state.Brokers[i], ops.FromBrokerDefault, change)
		}
	}
	c.clearELR(change)
	return applied
}

// inherit passes a change of a broker key on to the broker, and to the topics that it answers for.
func (c *Cluster) inherit(broker *ops.Broker, source ops.Source, change ops.SetConfig) {
	place := ops.Synonym{Key: change.Key, Source: source}
	broker.Settings = withSetting(broker.Settings, change.Key, place, change.To)
	if broker != c.answeringBroker() {
		return
	}
	for key, inheritance := range ops.TopicKeys {
		if slices.Contains(inheritance.BrokerKeys, change.Key) {
			for _, topic := range c.state.Topics {
				topic.Settings = withSetting(topic.Settings, key, place, change.To)
			}
		}
	}
}

func withConfig(configs ops.Configs, change ops.SetConfig) ops.Configs {
	changed := maps.Clone(configs)
	delete(changed, change.Key)
	if change.To != nil {
		changed[change.Key] = *change.To
	}
	return changed
}

// checkValue makes the broker's checks of the keys that kops sets of its own accord.
func (c *Cluster) checkValue(change ops.SetConfig) ops.Result {
	const longestValue = 32767
	switch {
	case change.Key == ops.MinISRKey && c.tracksELR() && change.Resource.Type == ops.BrokerResource && change.To != nil:
		return rejected("a broker cannot have its own %s while ELR is enabled", change.Key)
	case change.Key == ops.MinISRKey && c.tracksELR() && change.Resource.Type == ops.DefaultsResource && change.To == nil:
		return rejected("the default %s cannot be removed while ELR is enabled", change.Key)
	case change.To == nil:
	case len(*change.To) > longestValue:
		return rejected("the value of %s is too long", change.Key)
	case change.Key == ops.CordonKey && !c.state.CanCordon():
		return rejected("this metadata version does not support %s", change.Key)
	case slices.Contains(ops.RateKeys, change.Key):
		if rate, err := strconv.ParseInt(strings.TrimSpace(*change.To), 10, 64); err != nil || rate < 0 {
			return rejected("%s must be a number of bytes a second", change.Key)
		}
	}
	return applied
}
