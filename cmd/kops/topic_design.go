package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/kballard/go-shellquote"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/plans/sizing"
)

var designTopicCommand = command{
	path: "topic design", summary: "Size a topic from its load, with the arithmetic shown",
	about:   "It needs no cluster, and writes Markdown. Whatever is not given is guessed, and marked so.",
	example: "topic design --topic orders --throughput 40MB/s --producer-rate 8MB/s --consumer-rate 4MB/s",
	flags: []flagSpec{
		{name: "topic", usage: "the topic's `NAME`", fallback: "my-topic"},
		{name: "throughput", aliases: []string{"peak"}, usage: "the peak `RATE` into the topic, such as 40MB/s"},
		{name: "producer-rate", usage: "the `RATE` that one partition can be written at"},
		{name: "consumer-rate", usage: "the `RATE` that one consumer gets through"},
		{name: "message-size", usage: "the mean `SIZE` of a message, such as 2KB"},
		{name: "time-per-record", usage: "the `TIME` that a consumer spends on a record"},
		{name: "replay-window", usage: "how far back in `TIME` consumers must be able to go"},
		{name: "recovery-buffer", usage: "the `TIME` to notice and repair an outage"},
		{name: "max-poll-interval", usage: "the consumers' max.poll.interval.ms, as a `TIME`"},
		{name: "keys", aliases: []string{"key-cardinality"}, usage: "how many distinct keys there are, `N`"},
	},
	formats: []string{"markdown"}, offline: true, run: designTopic,
}

type designDocument struct {
	Topic string `json:"topic"`
	sizing.Design
	Create string `json:"create_command"`
}

// aboveZero refuses a zero, which a design would take for "not given".
func aboveZero[T ~int64](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := parse(text)
		if err == nil && value <= 0 {
			err = plans.Invalid("%q is not above zero", text)
		}
		return value, err
	}
}

func designTopic(s *session) error {
	s.require("throughput")
	// Unlike a throttle, these have no meaning in Kafka's tools that would excuse a missing unit.
	rate := aboveZero(func(text string) (int64, error) {
		return plans.ParseSize(strings.TrimSuffix(strings.TrimSpace(text), "/s"))
	})
	length, o := aboveZero(plans.ParseDuration), &s.options
	name := parsed(o, "topic", parseTopicName)
	load := sizing.Load{
		Throughput: parsed(o, "throughput", rate), ProducerRate: parsed(o, "producer-rate", rate), ConsumerRate: parsed(o, "consumer-rate", rate),
		MessageBytes: parsed(o, "message-size", aboveZero(plans.ParseSize)), RecordTime: parsed(o, "time-per-record", length),
		ReplayWindow: parsed(o, "replay-window", length), RecoveryBuffer: parsed(o, "recovery-buffer", length),
		PollInterval: parsed(o, "max-poll-interval", length), Keys: parsed(o, "keys", aboveZero(parseWhole)),
	}
	design, err := sizing.Plan(load)
	if err = cmp.Or(s.mistake, err); err != nil {
		return err
	}
	shown := designDocument{name, design, shellquote.Join(s.program, "topic", "create", "--topic", name, "--partitions", fmt.Sprint(design.Partitions),
		"--replication-factor", fmt.Sprint(design.Factor), "--set", fmt.Sprint(ops.MinISRKey, "=", design.MinISR), "--set", fmt.Sprint("retention.ms=", design.RetentionMs))}
	return show(s, shown, func() {
		s.showDesignInputs(shown)
		s.showDesignArithmetic(design)
		s.showDesignClients(shown)
	})
}

// parseWhole reads a whole number of 0 or more.
func parseWhole(text string) (int64, error) {
	number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || number < 0 {
		return 0, plans.Invalid("%q is not a whole number; write it in digits alone", text)
	}
	return number, nil
}

func (s *session) showDesignInputs(d designDocument) {
	s.out.Linef("# Topic design: %s\n", screen.Markdown(d.Topic))
	s.out.Wrapf("**%s**, replication factor %d, min ISR %d, %s to start with.\n", ops.Count(d.Partitions, "partition"), d.Factor, d.MinISR, ops.Count(d.Consumers, "consumer"))
	for _, warning := range d.Warnings {
		s.out.Wrapf("> **Warning:** %s\n", warning)
	}
	s.out.Linef("| Input | Value | Source |\n|---|---|---|")
	for _, input := range d.Inputs {
		s.out.Linef("| `--%s` | %s | %s |", input.Flag, input.Value, map[bool]string{true: "**guess**", false: "given"}[input.Guessed])
	}
}

func (s *session) showDesignArithmetic(d sizing.Design) {
	load, bound, peak := d.Load, max(d.ProducerBound, d.ConsumerBound), ops.Rate(d.Load.Throughput)
	binds := "The " + d.Binding + " bound binds"
	if d.ProducerBound == d.ConsumerBound {
		binds = "Both bind"
	}
	s.out.Linef("\n## Partitions\n")
	s.out.Linef("- Producer bound: %s ÷ %s, rounded up = %d", peak, ops.Rate(load.ProducerRate), d.ProducerBound)
	s.out.Linef("- Consumer bound: %s ÷ %s, rounded up = %d", peak, ops.Rate(load.ConsumerRate), d.ConsumerBound)
	s.out.Linef("- %s: %d × %d for headroom = %d", binds, bound, sizing.Headroom, bound*sizing.Headroom)
	s.out.Linef("- Rounded up to a very divisible number: **%d**", d.Partitions)

	retention := ops.Span(load.ReplayWindow + load.RecoveryBuffer)
	s.out.Linef("\n## Retention and storage\n")
	s.out.Linef("- Retention: %s replay window + %s recovery buffer = **%s**", ops.Span(load.ReplayWindow), ops.Span(load.RecoveryBuffer), retention)
	s.out.Linef("- Storage: %s × %s × %d replicas = **%s**", peak, retention, d.Factor, ops.Bytes(d.StorageBytes))
	s.out.Linef("  (at the peak rate throughout, before compression)")

	s.out.Linef("\n## Consumers\n")
	s.out.Linef("- Start with %s ÷ %s × %.1f for headroom, at most %d: **%d**", peak, ops.Rate(load.ConsumerRate), sizing.ConsumerHeadroom, d.Partitions, d.Consumers)
	s.out.Linef("- `max.poll.records`: half of %s ÷ %s a record, at most %d: **%d**",
		sizing.ShowTime(time.Duration(d.PollIntervalMs)*time.Millisecond), sizing.ShowTime(load.RecordTime), sizing.MostPollRecords, d.MaxPollRecords)
}

func (s *session) showDesignClients(d designDocument) {
	block := func(title, language string, lines ...string) {
		s.out.Linef("\n## %s\n\n```%s", title, language)
		for _, line := range lines {
			s.out.Linef("%s", line)
		}
		s.out.Linef("```")
	}
	block("Producer config", "properties", d.Producer...)
	block("Consumer config", "properties", append([]string{"# Commit after processing, so that a crash repeats records and loses none."}, d.Consumer...)...)

	policy := d.DeadLetters
	s.out.Linef("\n## Dead letters\n")
	s.out.Wrapf("Retry a failed record %d times, waiting %s and doubling the wait. Never retry one that cannot be parsed. "+
		"Then write it to %s, with its error and source topic in headers, and commit. Keep that topic for %s, and alert when it grows.",
		policy.Retries, time.Duration(policy.BackoffMs)*time.Millisecond, screen.Markdown(d.Topic+"-dlt"), ops.Count(policy.RetentionMs/(24*time.Hour).Milliseconds(), "day"))

	s.out.Linef("\n## Lag alerts\n\n| Level | Behind by | Records at the peak rate |\n|---|---|---|")
	for _, alert := range d.Alerts {
		s.out.Linef("| %s | %s | %s |", alert.Level, ops.Span(time.Duration(alert.Seconds)*time.Second), humanize.Comma(alert.Records))
	}
	block("Create it", "sh", d.Create)
}
