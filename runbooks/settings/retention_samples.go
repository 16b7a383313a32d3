package settings

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"kops/ops"
	"kops/plans/configs"
	"kops/plans/keys"
)

const (
	// samplesAtOnce keeps the samples of several tiered topics within a broker's queue of remote reads.
	samplesAtOnce = 4
	// measuringTime bounds the wait for remote storage. Its failure fills disks, and must not hold up the lower limit that frees them.
	measuringTime = 15 * time.Second
)

// sampleKeys reads whether the topics that will begin to be compacted have keys.
func sampleKeys(ctx context.Context, cluster ops.Cluster, s *ops.Snapshot, effects []configs.Effect, survey *configs.Survey) {
	var group errgroup.Group
	group.SetLimit(samplesAtOnce)
	for _, effect := range effects {
		if effect.StartsCompaction() {
			group.Go(func() error {
				survey.Topics[effect.Topic.Name].Keys = keys.CheckPresence(ctx, cluster, s, effect.Topic)
				return nil
			})
		}
	}
	_ = group.Wait() // Each sample holds its own failure.
}

// measureTieredRecords reads the size of the tiered topics' records.
func measureTieredRecords(ctx context.Context, cluster ops.Cluster, effects []configs.Effect, survey *configs.Survey) {
	reader := cluster.Live()
	if reader == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, measuringTime)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(samplesAtOnce)
	for _, effect := range effects {
		if !effect.Before.Tiered {
			continue
		}
		group.Go(func() error {
			topic := survey.Topics[effect.Topic.Name]
			recordBytes, err := configs.MeasureRecords(ctx, reader, effect.Topic)
			switch {
			case err == nil:
				topic.RecordBytes = recordBytes
			case ctx.Err() != nil:
				topic.Unmeasured = "its records could not be read within " + ops.Span(measuringTime)
			default:
				topic.Unmeasured = err.Error()
			}
			return nil
		})
	}
	_ = group.Wait() // Each sample holds its own failure.
}
