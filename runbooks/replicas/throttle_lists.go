package replicas

import (
	"maps"
	"slices"
	"strings"

	"kops/ops"
	"kops/runbooks/engine"
)

// listBudget keeps a list of throttled replicas under Kafka's 32,767 characters.
const listBudget = 32_000

// topicLists is what a throttler knows of a topic that may have its entries.
type topicLists struct {
	// shown and covering are the lists as last read back, and the transfers that they were right for.
	shown    [2]string
	covering []*transfer
}

// claim tells the throttler of moves whose entries it may add, and must remove.
func (t *Throttler) claim(h *engine.History, moves []ops.Move) {
	t.load(h)
	for _, move := range moves {
		t.unclaimed[move.Topic] = append(t.unclaimed[move.Topic], move)
	}
	// An earlier execution may have left entries on any of these.
	for _, name := range t.topicNames(h) {
		t.lists[name] = &topicLists{}
	}
}

// topicNames returns every topic that the run has a baseline for.
func (t *Throttler) topicNames(h *engine.History) []string {
	t.load(h)
	names := []string{}
	for resource := range t.before {
		if resource.Type == ops.TopicResource {
			names = append(names, resource.Name)
		}
	}
	slices.Sort(names)
	return names
}

// listedTopics returns the topics that may have the run's entries now.
func (t *Throttler) listedTopics() []string {
	return slices.AppendSeq(make([]string, 0, 2*len(t.lists)), maps.Keys(t.lists))
}

// holdLists makes each topic list exactly these transfers, beside whatever it listed before.
func (t *Throttler) holdLists(d *engine.Decision, s *ops.Snapshot, h *engine.History, byTopic map[string][]*transfer) {
	for name := range byTopic {
		if t.lists[name] == nil {
			t.lists[name] = &topicLists{}
		}
	}
	var stale []*ops.Topic
	for name, known := range t.lists {
		topic := s.Topic(name)
		switch {
		case topic == nil:
			delete(t.lists, name)
		case topic.Configs == nil:
			d.Findings = append(d.Findings, ops.Unchecked(s, ops.PartTopicConfigs)...)
		case len(known.covering) == 0 || listsOf(topic) != known.shown || !slices.Equal(known.covering, byTopic[name]):
			stale = append(stale, topic)
		}
	}
	slices.SortFunc(stale, func(a, b *ops.Topic) int { return strings.Compare(a.Name, b.Name) })
	for _, topic := range stale {
		transfers := byTopic[topic.Name]
		t.recordClaims(d, topic)
		*t.lists[topic.Name] = topicLists{}
		switch asWanted := t.writeLists(d, h, topic, transfers); {
		case asWanted && len(transfers) == 0:
			delete(t.lists, topic.Name)
		case asWanted && t.active:
			*t.lists[topic.Name] = topicLists{shown: listsOf(topic), covering: transfers}
		}
	}
}

func listsOf(topic *ops.Topic) [2]string {
	return [2]string{topic.Configs[ops.LeaderReplicasKey], topic.Configs[ops.FollowerReplicasKey]}
}

// recordClaims journals a topic's baseline, with the entries that the run may add to it.
func (t *Throttler) recordClaims(d *engine.Decision, topic *ops.Topic) {
	moves := t.unclaimed[topic.Name]
	if len(moves) == 0 {
		return
	}
	delete(t.unclaimed, topic.Name)
	resource := ops.OfTopic(topic.Name)
	if t.before[resource] == nil {
		t.before[resource] = &baseline{Resource: resource, Configs: onlyThrottles(topic.Configs)}
	}
	before := t.before[resource]
	if !ops.SameTopicID(before.TopicID, topic.ID) {
		before.Configs = onlyThrottles(topic.Configs)
	}
	before.TopicID = topic.ID
	ours := map[string]string{}
	for _, key := range ops.ReplicaKeys {
		entries, theirs := ops.ParseReplicaList(new(before.Ours[key])), ops.ParseReplicaList(before.Configs.Value(key))
		for _, move := range moves {
			for _, entry := range move.ThrottleEntries(key) {
				if !theirs.Covers(entry) {
					entries[entry] = true
				}
			}
		}
		if value := entries.Value(); value != nil {
			ours[key] = *value
		}
	}
	before.Ours, before.parsed = ours, nil
	d.Notes = append(d.Notes, before.note())
}

// owns reports whether an entry is one that the run may have added.
func (b *baseline) owns(key, entry string) bool {
	if b.parsed == nil {
		b.parsed = map[string]ops.ReplicaList{}
		for key, list := range b.Ours {
			b.parsed[key] = ops.ParseReplicaList(&list)
		}
	}
	return b.parsed[key][entry]
}

// writeLists asks for the lists that cover these transfers, marks those that
// are covered already, and reports whether the lists are as wanted.
func (t *Throttler) writeLists(d *engine.Decision, h *engine.History, topic *ops.Topic, transfers []*transfer) (asWanted bool) {
	before := t.before[ops.OfTopic(topic.Name)]
	for _, candidate := range transfers {
		candidate.listed = true
	}
	if !t.active && len(transfers) > 0 {
		return true
	}
	asWanted = true
	for _, key := range ops.ReplicaKeys {
		change := ops.SetConfig{Resource: before.Resource, Key: key, From: topic.Configs.Value(key)}
		shown := ops.ParseReplicaList(change.From)
		wanted := maps.Clone(shown)
		maps.DeleteFunc(wanted, func(entry string, _ bool) bool { return before.owns(key, entry) })
		addEntries(wanted, shown, key, transfers)
		switch original := before.Configs.Value(key); {
		case maps.Equal(wanted, shown):
			change.To = change.From
		case maps.Equal(wanted, ops.ParseReplicaList(original)):
			change.To = original
		default:
			change.To = wanted.Value()
		}
		switch {
		case isInForce(h, change):
			continue
		case h.HasActed():
			d.Finish = append(d.Finish, change)
		default:
			d.Start = append(d.Start, change)
		}
		asWanted = false
	}
	return asWanted
}

// addEntries lists as many transfers as fit, those under way first. The rest wait for room.
func addEntries(wanted, shown ops.ReplicaList, key string, transfers []*transfer) {
	length := 0
	for entry := range wanted {
		length += len(entry) + 1
	}
	for _, underWay := range []bool{true, false} {
		for _, candidate := range transfers {
			if candidate.underWay != underWay {
				continue
			}
			for _, entry := range candidate.move.ThrottleEntries(key) {
				if !wanted.Covers(entry) && length < listBudget {
					wanted[entry], length = true, length+len(entry)+1
				}
				candidate.listed = candidate.listed && wanted.Covers(entry) && shown.Covers(entry)
			}
		}
	}
}
