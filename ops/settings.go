package ops

import (
	"cmp"
	"slices"
	"strconv"
)

// The topic keys that decide what a topic keeps.
const (
	PolicyKey        = "cleanup.policy"
	TimeKey          = "retention.ms"
	SizeKey          = "retention.bytes"
	LocalTimeKey     = "local.retention.ms"
	LocalSizeKey     = "local.retention.bytes"
	SegmentSizeKey   = "segment.bytes"
	TieringKey       = "remote.storage.enable"
	CopyDisabledKey  = "remote.log.copy.disable"
	TombstoneTimeKey = "delete.retention.ms"
	CompactionLagKey = "min.compaction.lag.ms"
)

// Inheritance says where a topic key gets its value when the topic does not set it.
type Inheritance struct {
	// BrokerKeys are the broker configs behind the key, strongest first.
	BrokerKeys []string
	BuiltIn    string
}

// TopicKeys holds the topic settings that kops reasons about.
var TopicKeys = map[string]Inheritance{
	MinISRKey:          {[]string{MinISRKey}, "1"},
	UncleanElectionKey: {[]string{UncleanElectionKey}, "false"},
	TieringKey:         {nil, "false"},
	CopyDisabledKey:    {nil, "false"},
	TombstoneTimeKey:   {[]string{"log.cleaner.delete.retention.ms"}, "86400000"},
	CompactionLagKey:   {[]string{"log.cleaner.min.compaction.lag.ms"}, "0"},
	PolicyKey:          {[]string{"log.cleanup.policy"}, "delete"},
	TimeKey:            {[]string{"log.retention.ms", "log.retention.minutes", "log.retention.hours"}, "604800000"},
	SizeKey:            {[]string{"log.retention.bytes"}, "-1"},
	LocalTimeKey:       {[]string{"log.local.retention.ms"}, "-2"},
	LocalSizeKey:       {[]string{"log.local.retention.bytes"}, "-2"},
	SegmentSizeKey:     {[]string{"log.segment.bytes"}, "1073741824"},
	"segment.ms":       {[]string{"log.roll.ms", "log.roll.hours"}, "604800000"},
}

// millisecondsPer holds the broker keys that count in a larger unit than their topic key.
var millisecondsPer = map[string]int64{
	"log.retention.minutes": 60_000,
	"log.retention.hours":   3_600_000,
	"log.roll.hours":        3_600_000,
}

var sourceOrder = []Source{FromTopic, FromBroker, FromBrokerDefault, FromStatic, FromBuiltIn}

// Inherited returns what a topic with no override of one of TopicKeys gets from
// a broker with these settings. A topic's own chain cannot tell: Kafka leaves
// log.retention.hours out of it, and calls the value built in.
func (broker Settings) Inherited(key string) Setting {
	inheritance := TopicKeys[key]
	setting := Setting{Value: inheritance.BuiltIn, Source: FromBuiltIn}
	for _, brokerKey := range inheritance.BrokerKeys {
		for _, link := range broker[brokerKey].links(brokerKey) {
			if link.Source != FromBuiltIn {
				setting = setting.With(key, link, &link.Value)
			}
		}
	}
	return setting
}

// links returns the chain, or where none was read, the one place that is known.
func (s Setting) links(key string) []Synonym {
	if len(s.Chain) == 0 && s.Source != "" {
		return []Synonym{{Key: key, Value: s.Value, Source: s.Source}}
	}
	return s.Chain
}

// at returns what one source sets the key to, whether or not a stronger one hides it.
func (s Setting) at(key string, source Source) ConfigValue {
	for _, link := range s.links(key) {
		if link.Key == key && link.Source == source {
			return &link.Value
		}
	}
	return nil
}

// With returns what the setting of a key would be once one place in its chain
// is set, or dropped by a nil value.
func (s Setting) With(key string, place Synonym, value ConfigValue) Setting {
	chain := slices.DeleteFunc(slices.Clone(s.links(key)), func(link Synonym) bool { return link.Key == place.Key && link.Source == place.Source })
	if value != nil {
		place.Value = *value
		chain = append(chain, place)
	}
	inheritance := TopicKeys[key]
	// Kafka takes the finest unit that is set anywhere, and only then the strongest source.
	rank := func(link Synonym) int {
		if link.Source == FromBuiltIn {
			return len(inheritance.BrokerKeys)
		}
		return slices.Index(inheritance.BrokerKeys, link.Key)
	}
	slices.SortStableFunc(chain, func(a, b Synonym) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(slices.Index(sourceOrder, a.Source), slices.Index(sourceOrder, b.Source)))
	})
	s.Chain, s.Value, s.Source = chain, inheritance.BuiltIn, FromBuiltIn
	if len(chain) > 0 {
		s.Value, s.Source = chain[0].inTopicUnits(key), chain[0].Source
	}
	return s
}

func (link Synonym) inTopicUnits(key string) string {
	count, err := strconv.ParseInt(link.Value, 10, 64)
	if factor, scaled := millisecondsPer[link.Key]; scaled && err == nil && link.Key != key {
		return strconv.FormatInt(max(-1, count*factor), 10)
	}
	return link.Value
}
