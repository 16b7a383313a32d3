// Package sizing works out a topic's design from its expected load.
package sizing

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"kops/ops"
	"kops/plans"
)

// The choices that every design makes.
const (
	Factor           = 3
	MinISR           = 2
	Headroom         = 2
	ConsumerHeadroom = 1.5
	KeysPerPartition = 10
	// MostPollRecords is Kafka's own default, which a design only ever lowers.
	MostPollRecords = 500
)

// Load is what a topic must carry. Rates are in bytes a second. A zero field is guessed, but for Throughput.
type Load struct {
	Throughput, ProducerRate, ConsumerRate, MessageBytes   int64
	RecordTime, ReplayWindow, RecoveryBuffer, PollInterval time.Duration
	// Keys is the number of distinct keys. Zero is unknown.
	Keys int64
}

// Input is one figure that a design rests on.
type Input struct {
	// Flag is the option that sets it.
	Flag    string `json:"flag"`
	Value   string `json:"value"`
	Guessed bool   `json:"guessed"`
}

// Design is a topic's shape and its clients' settings.
type Design struct {
	Load   Load    `json:"-"`
	Inputs []Input `json:"inputs"`

	ProducerBound int64 `json:"producer_bound"`
	ConsumerBound int64 `json:"consumer_bound"`
	// Binding is producer, consumer or both.
	Binding     string `json:"binding"`
	Partitions  int64  `json:"partitions"`
	Factor      int    `json:"replication_factor"`
	MinISR      int    `json:"min_isr"`
	RetentionMs int64  `json:"retention_ms"`
	// StorageBytes is for all replicas, at the peak rate throughout.
	StorageBytes   int64 `json:"storage_bytes"`
	Consumers      int64 `json:"consumers"`
	MaxPollRecords int64 `json:"max_poll_records"`
	PollIntervalMs int64 `json:"max_poll_interval_ms"`

	Producer    []string     `json:"producer_config"`
	Consumer    []string     `json:"consumer_config"`
	DeadLetters LetterPolicy `json:"dead_letters"`
	Alerts      []Alert      `json:"lag_alerts"`
	Warnings    []string     `json:"warnings"`
}

// LetterPolicy says what a consumer does with a record that fails.
type LetterPolicy struct {
	Retries int `json:"retries"`
	// BackoffMs is the first wait, which doubles at each retry.
	BackoffMs   int64 `json:"backoff_ms"`
	RetentionMs int64 `json:"retention_ms"`
}

// Alert is a threshold of lag, as time and as records at the peak rate.
type Alert struct {
	Level   string `json:"level"`
	Seconds int64  `json:"seconds"`
	Records int64  `json:"records"`
}

// Plan returns the design for a load.
func Plan(load Load) (Design, error) {
	if load.Throughput <= 0 {
		return Design{}, plans.Invalid("a design needs a peak throughput above zero")
	}
	d := Design{Load: load, Factor: Factor, MinISR: MinISR}
	d.fillGuesses()
	load = d.Load
	retention := load.ReplayWindow + load.RecoveryBuffer
	storage := float64(load.Throughput) * retention.Seconds() * Factor
	d.ProducerBound, d.ConsumerBound = (load.Throughput-1)/load.ProducerRate+1, (load.Throughput-1)/load.ConsumerRate+1
	if bound := max(d.ProducerBound, d.ConsumerBound); bound > plans.MaxPartitions/Headroom {
		return Design{}, plans.Invalid("these rates need %s before any headroom, and the limit is %d with it; check their units",
			ops.Count(bound, "partition"), plans.MaxPartitions)
	}
	if retention < time.Second || storage >= math.MaxInt64 {
		return Design{}, plans.Invalid("the replay window and the recovery buffer are out of range for this throughput; check their units")
	}
	d.Binding = map[int]string{1: "producer", 0: "both", -1: "consumer"}[cmp.Compare(d.ProducerBound, d.ConsumerBound)]
	d.Partitions = divisible(Headroom * max(d.ProducerBound, d.ConsumerBound))
	d.RetentionMs, d.StorageBytes = retention.Milliseconds(), int64(storage)
	d.Consumers = min(d.Partitions, int64(math.Ceil(ConsumerHeadroom*float64(load.Throughput)/float64(load.ConsumerRate))))
	if d.configureClients(); d.PollIntervalMs > math.MaxInt32 {
		return Design{}, plans.Invalid("max.poll.interval.ms would be %d, and Kafka takes at most %d; "+
			"check the units of the poll interval and the time per record", d.PollIntervalMs, math.MaxInt32)
	}
	recordsPerSecond := float64(load.Throughput) / float64(load.MessageBytes)
	alert := func(level string, lag time.Duration) Alert {
		return Alert{level, int64(math.Ceil(lag.Seconds())), int64(math.Ceil(recordsPerSecond * lag.Seconds()))}
	}
	d.Alerts = []Alert{alert("warn", min(time.Minute, retention/20)), alert("page", min(5*time.Minute, retention/4)), alert("loss is near", retention/2)}
	d.warn()
	return d, nil
}

func (d *Design) fillGuesses() {
	const day = 24 * time.Hour
	rate := func(bytes int64) string { return ops.Rate(bytes).String() }
	load := &d.Load
	d.Inputs = []Input{
		orGuess("throughput", &load.Throughput, 0, rate),
		orGuess("producer-rate", &load.ProducerRate, 10e6, rate),
		orGuess("consumer-rate", &load.ConsumerRate, 5e6, rate),
		orGuess("message-size", &load.MessageBytes, 1000, ops.Bytes),
		orGuess("time-per-record", &load.RecordTime, max(1, time.Duration(float64(load.MessageBytes)/float64(load.ConsumerRate)*1e9)), ShowTime),
		orGuess("replay-window", &load.ReplayWindow, 3*day, ShowTime),
		orGuess("recovery-buffer", &load.RecoveryBuffer, day, ShowTime),
		orGuess("max-poll-interval", &load.PollInterval, 5*time.Minute, ShowTime),
		{"keys", ops.Count(load.Keys, "key"), false},
	}
	if load.Keys == 0 {
		d.Inputs[len(d.Inputs)-1] = Input{"keys", "enough to spread the load", true}
	}
}

func orGuess[T ~int64](flag string, value *T, guess T, show func(T) string) Input {
	guessed := *value == 0
	if guessed {
		*value = guess
	}
	return Input{flag, show(*value), guessed}
}

// ShowTime writes a duration without rounding a short one away.
func ShowTime(d time.Duration) string {
	if d < time.Minute {
		return d.String()
	}
	return ops.Span(d)
}

// divisible rounds up to a count that many sizes of group share out evenly.
func divisible(count int64) int64 {
	for _, step := range []int64{12, 24, 30} {
		if count <= step {
			return step
		}
	}
	return (count + 59) / 60 * 60
}

func (d *Design) configureClients() {
	// Where even one record takes over half the interval, only a longer interval helps.
	d.PollIntervalMs = max(d.Load.PollInterval.Milliseconds(), int64(math.Ceil(2000*d.Load.RecordTime.Seconds())))
	d.MaxPollRecords = min(MostPollRecords, max(1, int64(d.Load.PollInterval/2/d.Load.RecordTime)))
	d.Producer = []string{"acks=all", "enable.idempotence=true", "max.in.flight.requests.per.connection=5",
		"delivery.timeout.ms=120000", "linger.ms=10", "compression.type=lz4"}
	d.Consumer = []string{
		"enable.auto.commit=false", "auto.offset.reset=earliest", "isolation.level=read_committed",
		fmt.Sprint("max.poll.records=", d.MaxPollRecords), fmt.Sprint("max.poll.interval.ms=", d.PollIntervalMs),
	}
	d.DeadLetters = LetterPolicy{Retries: 3, BackoffMs: 1000, RetentionMs: max(2*d.RetentionMs, (14 * 24 * time.Hour).Milliseconds())}
}

func (d *Design) warn() {
	const defaultMessageBytes = 1 << 20
	load := d.Load
	warn := func(applies bool, format string, args ...any) {
		if applies {
			d.Warnings = append(d.Warnings, fmt.Sprintf(format, args...))
		}
	}
	warn(load.Keys > 0 && load.Keys < KeysPerPartition*d.Partitions,
		"Hot partitions are likely: %s is fewer than %d × %d partitions. Choose a key with more values.",
		ops.Count(load.Keys, "distinct key"), KeysPerPartition, d.Partitions)
	atOnce := load.RecordTime.Seconds() * float64(load.ConsumerRate) / float64(load.MessageBytes)
	warn(atOnce > 1.01, "At %s a record, a consumer reaches %s only by working on %.0f records at once. If it works on one at a time, lower --consumer-rate.",
		ShowTime(load.RecordTime), ops.Rate(load.ConsumerRate), math.Ceil(atOnce))
	warn(d.PollIntervalMs > load.PollInterval.Milliseconds(),
		"One record takes over half of the poll interval, so max.poll.interval.ms is raised to %d.", d.PollIntervalMs)
	warn(load.MessageBytes > defaultMessageBytes,
		"Messages of %s need a higher max.message.bytes on the topic, and max.request.size on producers.", ops.Bytes(load.MessageBytes))
	warn(d.Partitions > ops.ReplicaCeiling,
		"%s need more than three brokers, at %d replicas a broker.", ops.Count(d.Partitions*Factor, "replica"), ops.ReplicaCeiling)
}
