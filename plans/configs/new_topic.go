package configs

import (
	"maps"
	"slices"

	"kops/ops"
)

// GuardNewTopic judges a new topic's settings as a change from what it would
// inherit. The guards of records and readers are left out, as it has neither.
func GuardNewTopic(s *ops.Snapshot, create ops.CreateTopic) []ops.Finding {
	if s.Topic(create.Topic) != nil {
		return nil
	}
	var own []ops.SetConfig
	for _, key := range slices.Sorted(maps.Keys(create.Configs)) {
		own = append(own, ops.SetConfig{Resource: ops.OfTopic(create.Topic), Key: key, To: create.Configs.Value(key)})
	}
	effect := effectOn(&ops.Topic{Name: create.Topic, Configs: ops.Configs{}}, own, viewsOfNewTopic(s))
	findings := guardSettings(s, effect)
	// An internal topic that only compacts is as it should be.
	if IsInternal(effect.Topic) && effect.After.Deletes && effect.namesRetention() {
		findings = append(findings, CodeInternalTopic.On(create.Topic, "topic %s is internal, and would delete its records", create.Topic).
			WithRemedy("Such a topic holds state that cannot be rebuilt. Pass --set "+ops.PolicyKey+"=compact."))
	}
	return findings
}

// viewsOfNewTopic returns what every broker hands down, since the controller may choose any of them.
func viewsOfNewTopic(s *ops.Snapshot) []view {
	views := brokerViews(s, nil)
	for i := range views {
		views[i].brokers = nil
	}
	if len(views) > 0 {
		return views
	}
	// Creating a topic takes no right to read the brokers' settings. The controller checks local limits against the totals that kops cannot see.
	inherited := rulesOf(ops.Settings{}.Inherited)
	inherited.Time, inherited.Size = Unlimited, Unlimited
	return []view{{before: inherited, after: inherited}}
}
