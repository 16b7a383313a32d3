package configs

import (
	"maps"
	"slices"
	"strings"

	"kops/ops"
)

// Cut is the ways in which a change makes a topic keep less.
type Cut struct {
	// Time and Size are the limits that fall, and Unlimited where one does not.
	Time Limit `json:"retention_ms"`
	Size Limit `json:"retention_bytes"`
	// Remote means that tiering is turned off, which erases the remote data.
	Remote bool `json:"remote,omitzero"`
	// Compaction means that compaction begins, or removes records sooner.
	Compaction bool `json:"compaction,omitzero"`
	// Unclean means that an offline partition may elect a replica that lacks records.
	Unclean bool `json:"unclean,omitzero"`
}

// NoCut is the Cut of a change that loses nothing.
var NoCut = Cut{Time: Unlimited, Size: Unlimited}

func (c Cut) and(other Cut) Cut {
	return Cut{lower(c.Time, other.Time), lower(c.Size, other.Size), c.Remote || other.Remote, c.Compaction || other.Compaction, c.Unclean || other.Unclean}
}

// Covers reports whether consent to this cut is consent to the other.
func (c Cut) Covers(other Cut) bool { return c.and(other) == c }

// truncates reports whether the cut moves the start of the log.
func (c Cut) truncates() bool { return c.Time >= 0 || c.Size >= 0 || c.Remote }

func (c Cut) String() string {
	var parts []string
	add := func(applies bool, text string) {
		if applies {
			parts = append(parts, text)
		}
	}
	add(c.Time >= 0, "records older than "+c.Time.Time()+" are deleted")
	add(c.Size >= 0, "records beyond "+c.Size.Size()+" a partition are deleted")
	add(c.Remote, "the data in remote storage is erased")
	add(c.Compaction, "compaction removes replaced, deleted and keyless records that were kept")
	add(c.Unclean, "offline partitions elect replicas that may lack records")
	return strings.Join(parts, ", and ")
}

func cutBetween(before, after Rules) Cut {
	cut, was, now := NoCut, before.total(), after.total()
	if now.time.Below(was.time) {
		cut.Time = now.time
	}
	if now.size.Below(was.size) {
		cut.Size = now.size
	}
	cut.Remote = before.Tiered && !after.Tiered
	cut.Compaction = compactsAfter(before, after) != Unlimited
	return cut
}

// Effect is what a change does to one topic.
type Effect struct {
	Topic *ops.Topic
	// Before and After are as a broker sees them whose view changes, if any does.
	Before, After Rules
	// Cut joins what every broker with a replica would delete, since any of them may lead.
	Cut Cut
	// views holds each way in which the brokers with replicas see the change.
	views []view
	// named holds the topic's own keys that change.
	named []string
	// blind holds the keys whose override is dropped while the value behind it is not known.
	blind []string
}

// view is the rules before and after a change, on some brokers. Nil means on all.
type view struct {
	before, after Rules
	brokers       []ops.BrokerID
}

func (v view) rises() bool { return v.after.onDisk().exceeds(v.before.onDisk()) }

func (v view) includes(id ops.BrokerID) bool {
	return v.brokers == nil || slices.Contains(v.brokers, id)
}

// Rises reports whether the topic will keep more on some broker's disk.
func (e Effect) Rises() bool { return slices.ContainsFunc(e.views, view.rises) }

// Effects returns, in order, the topics that the changes name or reach through a broker's settings.
func Effects(s *ops.Snapshot, changes []ops.SetConfig) []Effect {
	byResource := groupByResource(changes)
	brokers := brokerViews(s, byResource)
	var effects []Effect
	for _, topic := range s.Topics {
		if topic.Configs == nil {
			continue // the gap refuses the change
		}
		effect := effectOn(topic, byResource[ops.OfTopic(topic.Name)], brokers)
		if len(effect.named) > 0 || effect.Before != effect.After {
			effects = append(effects, effect)
		}
	}
	return effects
}

func groupByResource(changes []ops.SetConfig) map[ops.Resource][]ops.SetConfig {
	byResource := map[ops.Resource][]ops.SetConfig{}
	for _, change := range changes {
		byResource[change.Resource] = append(byResource[change.Resource], change)
	}
	return byResource
}

// mayInheritWorse reports whether the value behind an override could lose records that the override keeps.
func mayInheritWorse(topic *ops.Topic, key string) bool {
	own := Rules{}.with(topic.Configs)
	switch key {
	case ops.TimeKey, ops.SizeKey:
		return true
	case ops.PolicyKey:
		return !own.Compacts // An unknown policy counts as delete, so only compaction could go unnoticed.
	case ops.UncleanElectionKey:
		return !own.unclean
	}
	return false
}

func effectOn(topic *ops.Topic, own []ops.SetConfig, brokers []view) Effect {
	effect, overrides := Effect{Topic: topic, Cut: NoCut}, topic.Configs
	if len(own) > 0 {
		overrides = maps.Clone(overrides)
	}
	for _, change := range own {
		effect.named = append(effect.named, change.Key)
		delete(overrides, change.Key)
		inheritsUnseen := len(brokers) == 0 && len(topic.Settings[change.Key].Chain) < 2
		if change.To != nil {
			overrides[change.Key] = *change.To
		} else if inheritsUnseen && mayInheritWorse(topic, change.Key) {
			effect.blind = append(effect.blind, change.Key)
		}
	}
	for i, inherited := range viewsOf(topic, brokers) {
		seen := view{inherited.before.with(topic.Configs), inherited.after.with(overrides), inherited.brokers}
		effect.views, effect.Cut = append(effect.views, seen), effect.Cut.and(cutBetween(seen.before, seen.after))
		if i == 0 || (effect.Before == effect.After && seen.before != seen.after) {
			effect.Before, effect.After = seen.before, seen.after
		}
	}
	effect.Cut.Unclean = effect.enablesUnclean() && slices.ContainsFunc(topic.Partitions, func(p ops.Partition) bool { return p.IsOffline() })
	return effect
}

func (e Effect) enablesUnclean() bool {
	return slices.ContainsFunc(e.views, view.enablesUnclean)
}

func (v view) enablesUnclean() bool { return v.after.unclean && !v.before.unclean }

// viewsOf returns what a topic inherits on the brokers that hold it.
func viewsOf(topic *ops.Topic, brokers []view) []view {
	if len(brokers) == 0 {
		// Hosted clusters often keep their brokers' settings to themselves.
		inherited := rulesOf(func(key string) ops.Setting {
			return topic.Settings[key].With(key, ops.Synonym{Key: key, Source: ops.FromTopic}, nil)
		})
		return []view{{before: inherited, after: inherited}}
	}
	return slices.DeleteFunc(slices.Clone(brokers), func(v view) bool {
		return v.brokers != nil && !slices.ContainsFunc(topic.Partitions, func(p ops.Partition) bool { return slices.ContainsFunc(p.Replicas, v.includes) })
	})
}

func rulesOf(setting func(key string) ops.Setting) Rules {
	var rules Rules
	for key := range ops.TopicKeys {
		rules.set(key, setting(key).Value)
	}
	return rules
}

// Described returns the brokers whose settings were read.
func Described(s *ops.Snapshot) []*ops.Broker {
	unread := gapsIn(s, ops.PartBrokerConfigs)
	var brokers []*ops.Broker
	for i := range s.Brokers {
		if broker := &s.Brokers[i]; !broker.Down && broker.Configs != nil && !unread[broker.ID.String()] {
			brokers = append(brokers, broker)
		}
	}
	return brokers
}

func gapsIn(s *ops.Snapshot, part ops.Part) map[string]bool {
	subjects := map[string]bool{}
	for _, gap := range s.Gaps {
		if gap.Part&part != 0 {
			subjects[gap.Subject] = true
		}
	}
	return subjects
}

// brokerViews groups the brokers by what they hand down to topics. One that
// cannot be read is taken to be like the first that can, less its own overrides.
func brokerViews(s *ops.Snapshot, changes map[ops.Resource][]ops.SetConfig) []view {
	described := Described(s)
	if len(described) == 0 {
		return nil
	}
	plain := described[0].Settings
	for key := range described[0].Configs {
		plain = changed(plain, ops.FromBroker, []ops.SetConfig{{Key: key}})
	}
	var views []view
	for i := range s.Brokers {
		broker, before := &s.Brokers[i], plain
		if slices.Contains(described, broker) {
			before = broker.Settings
		}
		after := changed(before, ops.FromBrokerDefault, changes[ops.Resource{Type: ops.DefaultsResource}])
		after = changed(after, ops.FromBroker, changes[ops.OfBroker(broker.ID)])
		seen := view{before: rulesOf(before.Inherited), after: rulesOf(after.Inherited)}
		at := slices.IndexFunc(views, func(v view) bool { return v.before == seen.before && v.after == seen.after })
		if at < 0 {
			at, views = len(views), append(views, seen)
		}
		views[at].brokers = append(views[at].brokers, broker.ID)
	}
	if len(views) == 1 {
		views[0].brokers = nil
	}
	return views
}

// changed returns a broker's settings after changes at one source.
func changed(settings ops.Settings, source ops.Source, changes []ops.SetConfig) ops.Settings {
	if len(changes) == 0 {
		return settings
	}
	after := ops.Settings{}
	maps.Copy(after, settings)
	for _, change := range changes {
		after[change.Key] = after[change.Key].With(change.Key, ops.Synonym{Key: change.Key, Source: source}, change.To)
	}
	return after
}
