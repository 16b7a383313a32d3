package ops

import (
	"cmp"
	"slices"
	"strconv"
)

// Inheritance says where a topic key gets its value when the topic does not set it.
type Inheritance struct {
	// BrokerKeys are the broker configs behind the key, strongest first.
	BrokerKeys []string
	BuiltIn    string
}

// TopicKeys holds the topic settings that kops reasons about.
var TopicKeys = map[string]Inheritance{
	MinISRKey:               {[]string{MinISRKey}, "1"},
	UncleanElectionKey:      {[]string{UncleanElectionKey}, "false"},
	"cleanup.policy":        {[]string{"log.cleanup.policy"}, "delete"},
	"retention.ms":          {[]string{"log.retention.ms", "log.retention.minutes", "log.retention.hours"}, "604800000"},
	"retention.bytes":       {[]string{"log.retention.bytes"}, "-1"},
	"local.retention.ms":    {[]string{"log.local.retention.ms"}, "-2"},
	"local.retention.bytes": {[]string{"log.local.retention.bytes"}, "-2"},
	"segment.bytes":         {[]string{"log.segment.bytes"}, "1073741824"},
	"segment.ms":            {[]string{"log.roll.ms", "log.roll.hours"}, "604800000"},
	"remote.storage.enable": {nil, "false"},
}

// millisecondsPer holds the broker keys that count in a larger unit than their topic key.
var millisecondsPer = map[string]int64{
	"log.retention.minutes": 60_000,
	"log.retention.hours":   3_600_000,
	"log.roll.hours":        3_600_000,
}

var sourceOrder = []Source{FromTopic, FromBroker, FromBrokerDefault, FromStatic, FromBuiltIn}

// With returns what the setting of a key would be once one place in its chain
// is set, or dropped by a nil value.
func (s Setting) With(key string, place Synonym, value ConfigValue) Setting {
	chain := slices.Clone(s.Chain)
	if len(chain) == 0 && s.Source != "" {
		chain = []Synonym{{Key: key, Value: s.Value, Source: s.Source}}
	}
	chain = slices.DeleteFunc(chain, func(link Synonym) bool { return link.Key == place.Key && link.Source == place.Source })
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
