package kafka

import (
	"context"
	"slices"

	"kops/ops"
)

// addTopicsChangingDir adds the topics outside the scope that have a future replica. Every snapshot
// holds the topics that are in flight, and only the disks show these, after the scope has been applied.
func (r *reading) addTopicsChangingDir(ctx context.Context) {
	if r.scope.Topics == nil || r.scope.Parts&ops.PartDisks == 0 {
		return
	}
	extra := &reading{Cluster: r.Cluster, scope: r.scope, visible: r.visible, live: r.live, snapshot: &ops.Snapshot{}}
	for name, topic := range r.visible {
		if slices.ContainsFunc(topic.Partitions, func(p ops.Partition) bool { return p.HasFutureReplica() }) && r.snapshot.Topic(name) == nil {
			extra.snapshot.Topics = append(extra.snapshot.Topics, topic)
		}
	}
	if len(extra.snapshot.Topics) == 0 {
		return
	}
	if r.scope.Parts&ops.PartTopicConfigs != 0 {
		extra.readTopicConfigs(ctx)
	}
	if r.scope.Parts&ops.PartOffsets != 0 {
		extra.readOffsets(ctx)
	}
	r.snapshot.Topics = append(r.snapshot.Topics, extra.snapshot.Topics...)
	r.snapshot.Gaps = append(r.snapshot.Gaps, extra.snapshot.Gaps...)
	r.snapshot.Sort()
}
