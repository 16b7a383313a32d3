package main

import (
	"fmt"
	"strings"
	"time"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/view"
	"kops/ops"
	"kops/plans"
	"kops/plans/sizing"
)

type designOptions struct {
	name                                   *cmdline.Value[string]
	throughput, producerRate, consumerRate *cmdline.Value[int64]
	messageBytes, keys                     *cmdline.Value[int64]
	recordTime, pollInterval               *cmdline.Value[time.Duration]
	replayWindow, recoveryBuffer           *cmdline.Value[time.Duration]
}

func designTopicCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "topic design", Summary: "Size a topic from its load, with the arithmetic shown",
		About:   "It needs no cluster, and writes Markdown. Whatever is not given is guessed, and marked so.",
		Example: "topic design --topic orders --throughput 40MB/s --producer-rate 8MB/s --consumer-rate 4MB/s",
	})
	flags, rate, length := c.Flags, aboveZero(parseRateWithUnit), aboveZero(plans.ParseDuration)
	o := designOptions{
		name:           cmdline.Parsed(flags, "topic", parseTopicName, "the topic's `NAME`", cmdline.Default("my-topic")),
		throughput:     cmdline.Parsed(flags, "throughput", rate, "the peak `RATE` into the topic, such as 40MB/s", cmdline.Alias("peak")),
		producerRate:   cmdline.Parsed(flags, "producer-rate", rate, "the `RATE` that one partition can be written at"),
		consumerRate:   cmdline.Parsed(flags, "consumer-rate", rate, "the `RATE` that one consumer gets through"),
		messageBytes:   cmdline.Parsed(flags, "message-size", aboveZero(plans.ParseSize), "the mean `SIZE` of a message, such as 2KB"),
		recordTime:     cmdline.Parsed(flags, "time-per-record", length, "the `TIME` that a consumer spends on a record"),
		replayWindow:   cmdline.Parsed(flags, "replay-window", length, "how far back in `TIME` consumers must be able to go"),
		recoveryBuffer: cmdline.Parsed(flags, "recovery-buffer", length, "the `TIME` to notice and repair an outage"),
		pollInterval:   cmdline.Parsed(flags, "max-poll-interval", length, "the consumers' max.poll.interval.ms, as a `TIME`"),
		keys:           cmdline.Parsed(flags, "keys", aboveZero(plans.ParseWhole), "how many distinct keys there are, `N`", cmdline.Alias("key-cardinality")),
	}
	c.formats = []outputFormat{markdownFormat}
	return c.offline(o.run)
}

// parseRateWithUnit differs from a throttle's parser, since no tool of Kafka's excuses a missing unit here.
func parseRateWithUnit(text string) (int64, error) {
	return plans.ParseSize(strings.TrimSuffix(strings.TrimSpace(text), "/s"))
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

func (o designOptions) run(s *session) error {
	if err := cmdline.Require(o.throughput); err != nil {
		return err
	}
	design, err := sizing.Plan(sizing.Load{
		Throughput: o.throughput.Get(), ProducerRate: o.producerRate.Get(), ConsumerRate: o.consumerRate.Get(),
		MessageBytes: o.messageBytes.Get(), RecordTime: o.recordTime.Get(), PollInterval: o.pollInterval.Get(),
		ReplayWindow: o.replayWindow.Get(), RecoveryBuffer: o.recoveryBuffer.Get(), Keys: o.keys.Get(),
	})
	if err != nil {
		return err
	}
	create := s.suggest("topic", "create", "--topic", o.name.Get(),
		"--partitions", fmt.Sprint(design.Partitions), "--replication-factor", fmt.Sprint(design.Factor),
		"--set", fmt.Sprint(ops.MinISRKey, "=", design.MinISR), "--set", fmt.Sprint(ops.TimeKey, "=", design.RetentionMs))
	shown := view.Design{Topic: o.name.Get(), Design: design, Create: create}
	return show(s, shown, func(p view.Page) { p.ShowDesign(shown) })
}
