package settings

import (
	"context"
	"maps"
	"slices"
	"time"

	"kops/ops"
	"kops/plans/configs"
)

// clockSlack is how far ahead of this machine's clock a timestamp may be, and not be called future.
const clockSlack = 5 * time.Minute

// surveyor searches partitions by time.
type surveyor struct {
	index      ops.Live
	survey     *configs.Survey
	partitions map[ops.TopicPartition]*ops.Partition
	// firsts holds each partition's first record, which also answers a search for any time up to its own.
	firsts map[ops.TopicPartition]ops.TimedOffset
}

// SurveyTopics reads the ages and write rates of topics. What it cannot read it leaves out.
func SurveyTopics(ctx context.Context, cluster ops.Cluster, s *ops.Snapshot, topics []*ops.Topic) *configs.Survey {
	survey := newSurvey(s, topics)
	searchByTime(ctx, cluster, s, topics, survey)
	return survey
}

// surveyEffects also reads where each new limit cuts a topic, and the samples that
// its guards need. What it cannot read it leaves out, and the guards then assume the worst.
func surveyEffects(ctx context.Context, cluster ops.Cluster, s *ops.Snapshot, effects []configs.Effect, cuts map[string]configs.Cut) *configs.Survey {
	topics := make([]*ops.Topic, len(effects))
	for i, effect := range effects {
		topics[i] = effect.Topic
	}
	survey := newSurvey(s, topics)
	for _, effect := range effects {
		var times []int64
		if cut, falls := cuts[effect.Topic.Name]; falls && cut.Time >= 0 {
			times = configs.CutOffs(s.Time, cut.Time)
		}
		if age := effect.CompactsAfter(); age > 0 {
			times = append(times, configs.CutOffs(s.Time, age)...)
		}
		slices.Sort(times)
		survey.Topics[effect.Topic.Name].Times = slices.Compact(times)
	}
	sampleKeys(ctx, cluster, s, effects, survey)
	measureTieredRecords(ctx, cluster, effects, survey)
	searchByTime(ctx, cluster, s, topics, survey)
	return survey
}

func newSurvey(s *ops.Snapshot, topics []*ops.Topic) *configs.Survey {
	survey := &configs.Survey{AsOf: s.Time.UTC(), Topics: map[string]*configs.TopicSurvey{}}
	for _, topic := range topics {
		survey.Topics[topic.Name] = &configs.TopicSurvey{Offsets: map[int32][]int64{}, Rates: map[int32]float64{}}
	}
	return survey
}

func searchByTime(ctx context.Context, cluster ops.Cluster, s *ops.Snapshot, topics []*ops.Topic, survey *configs.Survey) {
	index := cluster.Live()
	if index == nil {
		survey.Untimed = "a simulated cluster has no timestamps"
		readGivenRates(ctx, cluster, survey)
		return
	}
	v := &surveyor{index: index, survey: survey, partitions: configs.Searchable(s, topics)}
	for _, read := range []func(context.Context) error{v.readAges, v.readCutOffs, v.readRates} {
		if err := read(ctx); err != nil {
			survey.Untimed = err.Error()
		}
	}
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
	if at.After(configs.FarFuture) {
		return configs.FarFuture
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
			topic, rate := v.survey.Topics[key.Topic], 0.0
			if first, written := found[key]; written {
				whole := *partition
				whole.SizeBytes = topic.WholeSize(partition)
				rate = configs.WriteRate(&whole, first, window, v.survey.AsOf)
			}
			topic.Rates[key.Partition] = max(topic.Rates[key.Partition], rate)
		}
	}
	return nil
}

// readGivenRates takes the write rates that a snapshot file gives, in place of those that timestamps would show.
func readGivenRates(ctx context.Context, cluster ops.Cluster, survey *configs.Survey) {
	names := slices.AppendSeq([]string{}, maps.Keys(survey.Topics))
	s, err := cluster.Observe(ctx, ops.Scope{Parts: ops.PartDisks | ops.PartWriteRates, Topics: names})
	if err != nil {
		return // the guards then assume that each topic holds its present retention
	}
	for topic, partition := range s.Partitions() {
		if surveyed := survey.Topics[topic.Name]; surveyed != nil && partition.WriteRate > 0 {
			surveyed.Rates[partition.ID] = float64(partition.WriteRate)
		}
	}
}
