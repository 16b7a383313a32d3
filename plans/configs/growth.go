package configs

import (
	"fmt"
	"math"

	"kops/ops"
)

// horizon is how far ahead a topic with no limit at all is projected.
const horizon Limit = 365 * 86_400_000

// mostBytes keeps the sums of absurd projections from overflowing.
const mostBytes = 1e18

// Growth is what one topic will hold on the brokers' disks, in all replicas.
type Growth struct {
	Topic string `json:"topic"`
	// Rate is the writes to the topic, in bytes a second, before replication.
	Rate float64 `json:"bytes_per_second"`
	// RateAssumed means that with no timestamps, the topic was taken to hold just its present retention.
	RateAssumed    bool  `json:"rate_assumed"`
	Bytes          int64 `json:"bytes"`
	ProjectedBytes int64 `json:"projected_bytes"`
}

// Disk is one broker's disks, now and once the topics have filled their new limits.
type Disk struct {
	Broker         ops.BrokerID `json:"broker"`
	UsedBytes      int64        `json:"used_bytes"`
	ProjectedBytes int64        `json:"projected_bytes"`
	// TotalBytes is 0 when it is unknown.
	TotalBytes int64 `json:"total_bytes"`
}

// rate returns a partition's writes in bytes a second. It is NaN when nothing tells.
func (t TopicSurvey) rate(partition *ops.Partition, now Rules) (rate float64, assumed bool) {
	steady := math.NaN()
	if kept := now.onDisk().time; kept > 0 {
		steady = float64(partition.SizeBytes) / (float64(kept) / 1000)
	}
	rate, measured := t.Rates[partition.ID]
	remoteSizeUnknown := now.Tiered && t.RecordBytes == 0 && partition.EndOffset > partition.StartOffset
	switch {
	case remoteSizeUnknown && partition.SizeBytes == 0 && partition.WriteRate == 0:
		return math.NaN(), false // All its records are remote, so the local size says nothing of them.
	case measured && remoteSizeUnknown && steady > rate:
		return steady, true // the local size, spread over remote offsets too, makes records look small
	case measured:
		return rate, false
	case partition.WriteRate > 0 || partition.SizeBytes == 0:
		return float64(partition.WriteRate), false
	}
	return steady, true
}

// holds returns the size that one replica levels off at. A size limit is overshot by up to a segment.
func (r Rules) holds(rate float64) float64 {
	limits := r.onDisk()
	if limits.time < 0 && limits.size < 0 {
		limits.time = horizon
	}
	bytes := mostBytes
	if limits.time >= 0 || rate == 0 {
		bytes = min(bytes, rate*float64(max(0, limits.time))/1000)
	}
	if limits.size >= 0 {
		bytes = min(bytes, float64(limits.size)+float64(r.segmentSize))
	}
	return bytes
}

// projection adds up growth by broker and directory.
type projection map[ops.BrokerID]map[string]float64

func (p projection) add(effect Effect, survey TopicSurvey) (Growth, []ops.Finding) {
	growth, projected, unknown := Growth{Topic: effect.Topic.Name}, 0.0, 0
	for i := range effect.Topic.Partitions {
		partition := &effect.Topic.Partitions[i]
		rate, assumed := survey.rate(partition, effect.Before)
		if math.IsNaN(rate) {
			rate, assumed, unknown = 0, false, unknown+1
		}
		growth.Rate, growth.RateAssumed = growth.Rate+rate, growth.RateAssumed || assumed
		for _, id := range partition.Target() {
			held, more := partition.BytesOn(id), 0.0
			for _, v := range effect.views {
				if v.includes(id) && v.rises() {
					more = max(0, v.after.holds(rate)-float64(held))
				}
			}
			growth.Bytes, projected = growth.Bytes+held, projected+float64(held)+more
			if more >= 1 {
				if p[id] == nil {
					p[id] = map[string]float64{}
				}
				p[id][partition.DirOn(id)] += more
			}
		}
	}
	growth.ProjectedBytes = int64(min(mostBytes, projected))
	if unknown > 0 {
		return growth,
			[]ops.Finding{CodeGrowthUnknown.On(growth.Topic, "the write rate of %s of topic %s is unknown", ops.Count(unknown, "partition"), growth.Topic)}
	}
	return growth, nil
}

func (p projection) disks(s *ops.Snapshot) (disks []Disk, findings []ops.Finding) {
	for i := range s.Brokers {
		broker := &s.Brokers[i]
		if p[broker.ID] == nil {
			continue
		}
		if broker.Down {
			findings = append(findings,
				ops.CodeDiskUnknown.OnBroker(broker.ID, "is down, so its disk cannot be projected").WithRemedy("Check its free space yourself."))
			continue
		}
		disk, byDir := Disk{Broker: broker.ID}, map[string]int64{}
		disk.UsedBytes, disk.TotalBytes = broker.Disk()
		disk.ProjectedBytes = disk.UsedBytes
		for dir, bytes := range p[broker.ID] {
			byDir[dir] = int64(min(mostBytes, bytes))
			disk.ProjectedBytes = min(mostBytes, disk.ProjectedBytes+byDir[dir])
		}
		disks = append(disks, disk)
		for _, finding := range broker.JudgeGrowth(byDir) {
			if finding.Blocks() {
				finding = finding.At(ops.Refuse).WithRemedy("Choose a shorter time, cap each partition with a size limit, or add disks first.")
			}
			findings = append(findings, finding)
		}
	}
	return disks, findings
}

// evictsEarly warns of a size limit that deletes records before a raised time limit does.
func evictsEarly(effect Effect, survey TopicSurvey) []ops.Finding {
	limits, fastest := effect.After.total(), 0.0
	if limits.size < 0 || !effect.Before.total().time.Below(limits.time) {
		return nil
	}
	for i := range effect.Topic.Partitions {
		if rate, _ := survey.rate(&effect.Topic.Partitions[i], effect.Before); rate > fastest {
			fastest = rate
		}
	}
	if fastest == 0 {
		return nil
	}
	lasts := Limit(min(mostBytes/1000, float64(limits.size)/fastest)) * 1000
	if !lasts.Below(limits.time) {
		return nil
	}
	busiest := fmt.Sprintf("%s/s in its busiest partition", ops.PreciseBytes(int64(fastest)))
	return []ops.Finding{CodeSizeBinds.On(effect.Topic.Name, "topic %s takes %s, so its %s limit holds about %s, not %s",
		effect.Topic.Name, busiest, limits.size.Size(), lasts.Roughly(), limits.time.Time())}
}
