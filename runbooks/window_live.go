package runbooks

import (
	"context"
	"maps"
	"slices"
	"time"

	"kops/ops"
)

// liveCopy is the copy on which a window is rehearsed, with the real cluster's records and validation.
type liveCopy struct {
	ops.Simulation
	live ops.Live
}

func (c liveCopy) Live() ops.Live { return c.live }

// borrowedLive asks the real cluster on behalf of a copy that earlier steps have changed.
type borrowedLive struct {
	ops.Live
	real      *ops.Snapshot
	rehearsed ops.Cluster
}

// isNew tells a partition that an earlier step would create, and that so has no records.
func (l borrowedLive) isNew(key ops.TopicPartition) bool {
	_, partition := l.real.Partition(key)
	return partition == nil
}

func (l borrowedLive) OffsetsAt(ctx context.Context, times map[ops.TopicPartition]time.Time) (map[ops.TopicPartition]ops.TimedOffset, error) {
	times = maps.Clone(times)
	maps.DeleteFunc(times, func(key ops.TopicPartition, _ time.Time) bool { return l.isNew(key) })
	return l.Live.OffsetsAt(ctx, times)
}

func (l borrowedLive) LatestTimes(ctx context.Context, keys []ops.TopicPartition) (map[ops.TopicPartition]ops.TimedOffset, error) {
	return l.Live.LatestTimes(ctx, slices.DeleteFunc(slices.Clone(keys), l.isNew))
}

func (l borrowedLive) ReadRecords(ctx context.Context, ranges []ops.OffsetRange, visit func(ops.Record) error) ([]ops.UnreadRange, error) {
	existing := slices.DeleteFunc(slices.Clone(ranges), func(r ops.OffsetRange) bool { return l.isNew(r.TopicPartition) })
	return l.Live.ReadRecords(ctx, existing, visit)
}

// ValidateTopic validates the growth of a topic that an earlier step creates as its creation at the new size.
func (l borrowedLive) ValidateTopic(ctx context.Context, action ops.Action) ops.Result {
	add, grows := action.(ops.AddPartitions)
	if !grows || l.real.Topic(add.Topic) != nil {
		return l.Live.ValidateTopic(ctx, action)
	}
	return l.Live.ValidateTopic(ctx, ops.CreateTopic{Topic: add.Topic, Partitions: add.To, Factor: 1})
}

// ValidateConfigs sends the earlier steps' changes along, since Kafka judges some settings against each other.
func (l borrowedLive) ValidateConfigs(ctx context.Context, changes []ops.SetConfig) []ops.Result {
	s, err := l.rehearsed.Observe(ctx, ops.Scope{Parts: ops.PartTopicConfigs | ops.PartBrokerConfigs, AllSettings: true})
	if err != nil {
		return slices.Repeat([]ops.Result{{Outcome: ops.Unknown, Reason: err.Error()}}, len(changes))
	}
	byResource := map[ops.Resource][]ops.SetConfig{}
	for _, change := range changes {
		byResource[change.Resource] = append(byResource[change.Resource], change)
	}
	verdicts := map[ops.Resource]ops.Result{}
	var request []ops.SetConfig
	for resource, own := range byResource {
		all := l.withEarlier(s, resource, own)
		if resource.Type == ops.TopicResource && l.real.Topic(resource.Name) == nil {
			verdicts[resource] = l.Live.ValidateTopic(ctx, creationWith(resource.Name, all))
		} else {
			request = append(request, all...)
		}
	}
	for i, result := range l.Live.ValidateConfigs(ctx, request) {
		verdicts[request[i].Resource] = result
	}
	results := make([]ops.Result, len(changes))
	for i, change := range changes {
		results[i] = verdicts[change.Resource]
	}
	return results
}

// withEarlier adds to a resource's changes those that take its real overrides to the rehearsed ones.
func (l borrowedLive) withEarlier(rehearsed *ops.Snapshot, resource ops.Resource, own []ops.SetConfig) []ops.SetConfig {
	from, _ := l.real.ConfigsOf(resource)
	to, _ := rehearsed.ConfigsOf(resource)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))
	slices.Sort(keys)
	all := slices.Clone(own)
	for _, key := range slices.Compact(keys) {
		isOwn := slices.ContainsFunc(own, func(change ops.SetConfig) bool { return change.Key == key })
		if !isOwn && !ops.SameValue(from.Value(key), to.Value(key)) {
			all = append(all, ops.SetConfig{Resource: resource, Key: key, From: from.Value(key), To: to.Value(key)})
		}
	}
	return all
}

// creationWith returns the smallest topic by which the controller can judge some settings.
func creationWith(name string, changes []ops.SetConfig) ops.CreateTopic {
	create := ops.CreateTopic{Topic: name, Partitions: 1, Factor: 1, Configs: ops.Configs{}}
	for _, change := range changes {
		if change.To != nil {
			create.Configs[change.Key] = *change.To
		}
	}
	return create
}

// ValidateFeatures does not ask while the answer depends on a roll, a decommission or a finalization that is still to come.
func (l borrowedLive) ValidateFeatures(ctx context.Context, finalizations []ops.Finalize) error {
	s, err := l.rehearsed.Observe(ctx, ops.ReleaseScope)
	if err != nil {
		return err
	}
	features := maps.Clone(s.Features)
	for _, finalize := range finalizations {
		features[finalize.Feature] = finalize.From
	}
	sameNode := func(before, after ops.Node) bool {
		return before.ID == after.ID && l.real.ReleaseOf(before) == s.ReleaseOf(after) && l.real.IsServing(before) == s.IsServing(after)
	}
	for feature, level := range features {
		if l.real.Features[feature] != level {
			return ops.ErrTooEarly
		}
	}
	if !slices.EqualFunc(l.real.Nodes(), s.Nodes(), sameNode) {
		return ops.ErrTooEarly
	}
	return l.Live.ValidateFeatures(ctx, finalizations)
}
