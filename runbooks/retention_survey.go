package runbooks

import (
	"context"
	"maps"
	"time"

	"kops/ops"
	"kops/plans/retention"
)

// clockSlack is how far ahead of this machine's clock a timestamp may be, and not be called future.
const clockSlack = 5 * time.Minute

// surveyor searches partitions by time. Each search is one request to each leader.
type surveyor struct {
	index      ops.TimeIndex
	survey     *retention.Survey
	partitions map[ops.TopicPartition]*ops.Partition
	// firsts holds each partition's first record, which also answers a search for any time up to its own.
	firsts map[ops.TopicPartition]ops.TimedOffset
}

// SurveyTopics reads the ages and write rates of topics, and where each falling time limit cuts them.
// What it cannot read it leaves out, and the guards then assume the worst.
func SurveyTopics(ctx context.Context, cluster ops.Cluster, s *ops.Snapshot, topics []*ops.Topic, cuts map[string]retention.Cut) *retention.Survey {
	survey := &retention.Survey{AsOf: s.Time.UTC(), Topics: map[string]*retention.TopicSurvey{}}
	index, timed := cluster.(ops.TimeIndex)
	if !timed {
		survey.Untimed = "a simulated cluster has no timestamps"
		return survey
	}
	for _, topic := range topics {
		survey.Topics[topic.Name] = &retention.TopicSurvey{Offsets: map[int32][]int64{}, Rates: map[int32]float64{}}
		if cut, falls := cuts[topic.Name]; falls && cut.Time >= 0 {
			survey.Topics[topic.Name].Times = retention.CutOffs(s.Time, cut.Time)
		}
	}
	v := &surveyor{index: index, survey: survey, partitions: retention.Searchable(s, topics)}
	for _, read := range []func(context.Context) error{v.readAges, v.readCutOffs, v.readRates} {
		if err := read(ctx); err != nil {
			survey.Untimed = err.Error()
		}
	}
	return survey
}

func (v *surveyor) searchAll(ctx context.Context, at time.Time) (map[ops.TopicPartition]ops.TimedOffset, error) {
	times := make(map[ops.TopicPartition]time.Time, len(v.partitions))
	for key := range v.partitions {
		times[key] = at
	}
	return v.search(ctx, times)
}

// search spares the brokers, who read a log for each, the searches whose answer is known.
func (v *surveyor) search(ctx context.Context, times map[ops.TopicPartition]time.Time) (map[ops.TopicPartition]ops.TimedOffset, error) {
	found, open := map[ops.TopicPartition]ops.TimedOffset{}, map[ops.TopicPartition]time.Time{}
	for key, at := range times {
		if first, known := v.firsts[key]; known && !first.Time.Before(at) {
			found[key] = first
		} else {
			open[key] = at
		}
	}
	if len(open) == 0 {
		return found, nil
	}
	searched, err := v.index.OffsetsAt(ctx, open)
	maps.Copy(found, searched)
	return found, err
}

func (v *surveyor) readCutOffs(ctx context.Context) error {
	for round := 0; ; round++ {
		times := map[ops.TopicPartition]time.Time{}
		for key := range v.partitions {
			if topic := v.survey.Topics[key.Topic]; round < len(topic.Times) && len(topic.Offsets[key.Partition]) == round {
				times[key] = time.UnixMilli(topic.Times[round])
			}
		}
		if len(times) == 0 {
			return nil
		}
		found, err := v.search(ctx, times)
		if err != nil {
			return err
		}
		for key := range times {
			offsets := v.survey.Topics[key.Topic].Offsets
			if record, exists := found[key]; exists {
				offsets[key.Partition] = append(offsets[key.Partition], record.Offset)
			} else if round == 0 {
				offsets[key.Partition] = []int64{}
			}
		}
	}
}

func (v *surveyor) readAges(ctx context.Context) error {
	first, err := v.searchAll(ctx, time.UnixMilli(0))
	if err != nil {
		return err
	}
	v.firsts = first
	for key, record := range first {
		if topic := v.survey.Topics[key.Topic]; topic.Oldest.IsZero() || record.Time.Before(topic.Oldest) {
			topic.Oldest = storable(record.Time)
		}
	}
	ahead, err := v.searchAll(ctx, time.Now().Add(clockSlack))
	for key, record := range ahead {
		if topic := v.survey.Topics[key.Topic]; record.Time.After(topic.Future) {
			topic.Future = storable(record.Time)
		}
	}
	return err
}

func storable(at time.Time) time.Time {
	if at.After(retention.FarFuture) {
		return retention.FarFuture
	}
	return at
}

// readRates takes the faster of the last hour and the last day, since a change is often made at a quiet time.
func (v *surveyor) readRates(ctx context.Context) error {
	for _, window := range []time.Duration{time.Hour, 24 * time.Hour} {
		found, err := v.searchAll(ctx, v.survey.AsOf.Add(-window))
		if err != nil {
			return err
		}
		for key, partition := range v.partitions {
			rates, rate := v.survey.Topics[key.Topic].Rates, 0.0
			if first, written := found[key]; written {
				rate = retention.WriteRate(partition, first, window, v.survey.AsOf)
			}
			rates[key.Partition] = max(rates[key.Partition], rate)
		}
	}
	return nil
}
