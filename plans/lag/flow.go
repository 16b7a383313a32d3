package lag

import (
	"math"
	"slices"
	"time"

	"kops/ops"
)

// commitInterval is the default time between a consumer's commits, by which a commit trails what has been read.
const commitInterval = 5 * time.Second

// Trend says where a lag is going.
type Trend string

// The trends.
const (
	CaughtUp Trend = "caught up"
	// KeepingUp has read all that was there when the sample began, and trails by no more than a commit.
	KeepingUp Trend = "keeping up"
	Draining  Trend = "draining"
	Unknown   Trend = "unknown"
	// Steady consumes exactly as fast as is produced, and so never drains.
	Steady  Trend = "steady"
	Growing Trend = "growing"
	// Stalled is behind, and has committed nothing further.
	Stalled Trend = "stalled"
)

var bestFirst = []Trend{CaughtUp, KeepingUp, Draining, Unknown, Steady, Growing, Stalled}

// Flow is what a sample shows, in offsets a second.
type Flow struct {
	ProduceRate float64 `json:"produce_rate"`
	ConsumeRate float64 `json:"consume_rate"`
	Trend       Trend   `json:"trend"`
	// DrainSeconds is nil for a lag that is not draining.
	DrainSeconds *float64 `json:"drain_seconds"`
}

// Outlook gives the trend in words, with the time to drain.
func (f Flow) Outlook() string {
	const longest = 1000 * 24 * time.Hour
	switch {
	case f.Trend == Unknown:
		return "of unknown trend"
	case f.Trend != Draining:
		return string(f.Trend)
	case *f.DrainSeconds > longest.Seconds():
		return "draining in years"
	}
	return "draining in " + ops.Span(time.Duration(math.Ceil(*f.DrainSeconds))*time.Second)
}

// Compare adds flows, measured since an earlier report. Against the zero Report, any lag has an unknown trend.
func (r *Report) Compare(earlier Report) {
	if !earlier.Time.IsZero() {
		r.SampleSeconds = r.Time.Sub(earlier.Time).Seconds()
		if r.SampleSeconds < commitInterval.Seconds() {
			r.Findings = append(r.Findings, CodeShortSample.On(ops.WholeCluster,
				"it took %.1fs, and consumers commit every %s by default", r.SampleSeconds, commitInterval))
		}
	}
	before := map[string][]Partition{}
	for _, group := range earlier.Groups {
		before[group.Name] = group.Partitions
	}
	for i := range r.Groups {
		group := &r.Groups[i]
		group.Flow = &Flow{Trend: CaughtUp, DrainSeconds: new(0.0)}
		for j := range group.Partitions {
			row, was := &group.Partitions[j], Partition{}
			if at, found := slices.BinarySearchFunc(before[group.Name], row.TopicPartition, Partition.Compare); found {
				was = before[group.Name][at]
			}
			row.Flow = flowOf(was, *row, r.SampleSeconds, group.Members > 0)
			group.Flow.include(*row.Flow)
		}
	}
}

// include goes by the worst partition: however fast the others drain, they do not read its records.
func (f *Flow) include(part Flow) {
	f.ProduceRate, f.ConsumeRate = f.ProduceRate+part.ProduceRate, f.ConsumeRate+part.ConsumeRate
	if slices.Index(bestFirst, part.Trend) > slices.Index(bestFirst, f.Trend) {
		f.Trend = part.Trend
	}
	if f.DrainSeconds != nil && (part.DrainSeconds == nil || *part.DrainSeconds > *f.DrainSeconds) {
		f.DrainSeconds = part.DrainSeconds
	}
}

func flowOf(was, now Partition, seconds float64, hasMembers bool) *Flow {
	flow := &Flow{Trend: Unknown, ProduceRate: rate(was.End, now.End, seconds), ConsumeRate: rate(was.Committed, now.Committed, seconds)}
	switch isEmpty := now.End != nil && *now.End == *now.Start; {
	case isEmpty || (now.Lag != nil && *now.Lag == 0):
		flow.Trend, flow.DrainSeconds = CaughtUp, new(0.0)
	case was.Lag == nil || now.Lag == nil || seconds <= 0:
	case *now.Committed >= *was.End && (hasMembers || flow.ConsumeRate > 0) && float64(*now.Lag) <= math.Ceil(flow.ProduceRate*commitInterval.Seconds()):
		flow.Trend, flow.DrainSeconds = KeepingUp, new(0.0)
	case *now.Committed == *was.Committed:
		flow.Trend = Stalled
	case *now.Lag < *was.Lag:
		flow.Trend, flow.DrainSeconds = Draining, new(float64(*now.Lag)*seconds/float64(*was.Lag-*now.Lag))
	case *now.Lag == *was.Lag:
		flow.Trend = Steady
	default:
		flow.Trend = Growing
	}
	return flow
}

func rate(was, now *int64, seconds float64) float64 {
	if was == nil || now == nil || seconds <= 0 {
		return 0
	}
	return float64(max(0, *now-*was)) / seconds
}
