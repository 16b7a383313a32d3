package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// Write rates come from watching the logs grow: briefly, and for longer if any does.
const (
	firstGlance = 200 * time.Millisecond
	fullGlance  = 1500 * time.Millisecond
)

func (c *Cluster) describeLogDirs(ctx context.Context, address string) ([]kmsg.DescribeLogDirsResponseDir, error) {
	response, err := send[*kmsg.DescribeLogDirsResponse](ctx, c, address, kmsg.NewPtrDescribeLogDirsRequest(), versions{1, 5})
	if err != nil {
		return nil, err
	}
	if response.ErrorCode == 0 && len(response.Dirs) == 0 {
		// Every broker has a directory. Before version 3, this is how a refusal looks.
		return nil, kerr.ClusterAuthorizationFailed
	}
	slices.SortFunc(response.Dirs, func(a, b kmsg.DescribeLogDirsResponseDir) int { return cmp.Compare(a.Dir, b.Dir) })
	return response.Dirs, brokerError(response.ErrorCode, nil)
}

func (r *reading) readDisks(ctx context.Context) {
	unlisted := map[string][]ops.BrokerID{}
	var unsupported atomic.Bool
	r.eachBroker(ops.PartDisks, func(id ops.BrokerID, address string) error {
		dirs, err := r.describeLogDirs(ctx, address)
		if errors.Is(err, errUnsupported) {
			unsupported.Store(true)
		}
		if err != nil {
			return needing(onCluster(kmsg.ACLOperationDescribe), err)
		}
		readAt := r.Now()
		r.write(func(s *ops.Snapshot) { r.recordDirs(s.Broker(id), dirs, unlisted) })
		if r.scope.Parts&ops.PartWriteRates == 0 {
			return nil
		}
		return r.readWriteRates(ctx, id, readAt)
	})
	for _, partition := range r.snapshot.Partitions() {
		slices.SortFunc(partition.Logs, func(a, b ops.Log) int { return cmp.Compare(a.Broker, b.Broker) })
	}
	r.findHidden(ctx, unlisted)
	if unsupported.Load() && r.scope.Topics == nil {
		if err := r.checkDescribesAllTopics(ctx); err != nil {
			r.miss(ops.PartDisks, "", err)
		}
	}
}

func (r *reading) recordDirs(broker *ops.Broker, dirs []kmsg.DescribeLogDirsResponseDir, unlisted map[string][]ops.BrokerID) {
	broker.Cordoned = !slices.ContainsFunc(dirs, func(dir kmsg.DescribeLogDirsResponseDir) bool { return !dir.IsCordoned })
	for _, listed := range dirs {
		dir := ops.LogDir{Path: listed.Dir, Offline: listed.ErrorCode != 0}
		for _, logs := range listed.Topics {
			topic := r.visible[logs.Topic]
			if topic == nil && len(logs.Partitions) > 0 && !slices.Contains(unlisted[logs.Topic], broker.ID) {
				unlisted[logs.Topic] = append(unlisted[logs.Topic], broker.ID)
			}
			for _, log := range logs.Partitions {
				dir.Replicas++
				dir.ReplicaBytes += log.Size
				if topic != nil {
					recordLog(topic.Partition(log.Partition), ops.Log{Broker: broker.ID, Dir: listed.Dir, SizeBytes: log.Size, Future: log.IsFuture})
				}
			}
		}
		dir.UsedBytes = dir.ReplicaBytes
		if listed.TotalBytes > 0 && listed.UsableBytes >= 0 {
			dir.TotalBytes, dir.UsedBytes = listed.TotalBytes, listed.TotalBytes-listed.UsableBytes
		}
		broker.LogDirs = append(broker.LogDirs, dir)
	}
}

func recordLog(partition *ops.Partition, log ops.Log) {
	if partition == nil {
		return
	}
	if partition.Logs == nil {
		partition.Logs = make([]ops.Log, 0, len(partition.Replicas))
	}
	partition.Logs = append(partition.Logs, log)
	partition.SizeBytes = max(partition.SizeBytes, log.SizeBytes)
}

// readWriteRates measures the partitions that a broker leads.
func (r *reading) readWriteRates(ctx context.Context, id ops.BrokerID, since time.Time) error {
	for _, glance := range []time.Duration{firstGlance, fullGlance} {
		if err := sleep(ctx, time.Until(since.Add(glance))); err != nil {
			return err
		}
		dirs, err := r.describeLogDirs(ctx, r.live[id])
		if err != nil {
			return err
		}
		grew := false
		r.write(func(s *ops.Snapshot) { grew = recordGrowth(s, id, dirs, time.Since(since)) })
		if !grew {
			break
		}
	}
	return nil
}

func recordGrowth(s *ops.Snapshot, id ops.BrokerID, dirs []kmsg.DescribeLogDirsResponseDir, elapsed time.Duration) (grew bool) {
	for _, dir := range dirs {
		for _, logs := range dir.Topics {
			for _, log := range logs.Partitions {
				_, partition := s.Partition(ops.TopicPartition{Topic: logs.Topic, Partition: log.Partition})
				if partition != nil && partition.Leader == id && !log.IsFuture {
					partition.WriteRate = int64(float64(max(0, log.Size-partition.BytesOn(id))) / elapsed.Seconds())
					grew = grew || partition.WriteRate > 0
				}
			}
		}
	}
	return grew
}
