package view

import (
	"time"

	"github.com/dustin/go-humanize"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/plans/sizing"
)

// Design is a proposed topic, with the figures behind it.
type Design struct {
	Topic string `json:"topic"`
	sizing.Design
	Create string `json:"create_command"`
}

func (p Page) showDesignInputs(d Design) {
	p.Linef("# Topic design: %s\n", screen.Markdown(d.Topic))
	p.Wrapf("**%s**, replication factor %d, min ISR %d, %s to start with.\n", ops.Count(d.Partitions, "partition"),
		d.Factor, d.MinISR, ops.Count(d.Consumers, "consumer"))
	for _, warning := range d.Warnings {
		p.Wrapf("> **Warning:** %s\n", warning)
	}
	p.Linef("| Input | Value | Source |\n|---|---|---|")
	for _, input := range d.Inputs {
		source := "given"
		if input.Guessed {
			source = "**guess**"
		}
		p.Linef("| `--%s` | %s | %s |", input.Flag, input.Value, source)
	}
}

func (p Page) showDesignArithmetic(d sizing.Design) {
	load, bound, peak := d.Load, max(d.ProducerBound, d.ConsumerBound), ops.Rate(d.Load.Throughput)
	binds := "The " + d.Binding + " bound binds"
	if d.ProducerBound == d.ConsumerBound {
		binds = "Both bind"
	}
	p.Linef("\n## Partitions\n")
	p.Linef("- Producer bound: %s ÷ %s, rounded up = %d", peak, ops.Rate(load.ProducerRate), d.ProducerBound)
	p.Linef("- Consumer bound: %s ÷ %s, rounded up = %d", peak, ops.Rate(load.ConsumerRate), d.ConsumerBound)
	p.Linef("- %s: %d × %d for headroom = %d", binds, bound, sizing.Headroom, bound*sizing.Headroom)
	p.Linef("- Rounded up to a very divisible number: **%d**", d.Partitions)

	retention := ops.Span(load.ReplayWindow + load.RecoveryBuffer)
	p.Linef("\n## Retention and storage\n")
	p.Linef("- Retention: %s replay window + %s recovery buffer = **%s**", ops.Span(load.ReplayWindow), ops.Span(load.RecoveryBuffer), retention)
	p.Linef("- Storage: %s × %s × %d replicas = **%s**", peak, retention, d.Factor, ops.Bytes(d.StorageBytes))
	p.Linef("  (at the peak rate throughout, before compression)")

	p.Linef("\n## Consumers\n")
	p.Linef("- Start with %s ÷ %s × %.1f for headroom, at most %d: **%d**", peak,
		ops.Rate(load.ConsumerRate), sizing.ConsumerHeadroom, d.Partitions, d.Consumers)
	p.Linef("- `max.poll.records`: half of %s ÷ %s a record, at most %d: **%d**",
		sizing.ShowTime(time.Duration(d.PollIntervalMs)*time.Millisecond), sizing.ShowTime(load.RecordTime), sizing.MostPollRecords, d.MaxPollRecords)
}

func (p Page) showDesignClients(d Design) {
	block := func(title, language string, lines ...string) {
		p.Linef("\n## %s\n\n```%s", title, language)
		for _, line := range lines {
			p.Linef("%s", line)
		}
		p.Linef("```")
	}
	block("Producer config", "properties", d.Producer...)
	block("Consumer config", "properties", append([]string{"# Commit after processing, so that a crash repeats records and loses none."}, d.Consumer...)...)

	policy := d.DeadLetters
	p.Linef("\n## Dead letters\n")
	p.Wrapf("Retry a failed record %d times, waiting %s and doubling the wait. Never retry one that cannot be parsed. "+
		"Then write it to %s, with its error and source topic in headers, and commit. Keep that topic for %s, and alert when it grows.",
		policy.Retries, time.Duration(policy.BackoffMs)*time.Millisecond, screen.Markdown(d.Topic+"-dlt"),
		ops.Count(policy.RetentionMs/(24*time.Hour).Milliseconds(), "day"))

	p.Linef("\n## Lag alerts\n\n| Level | Behind by | Records at the peak rate |\n|---|---|---|")
	for _, alert := range d.Alerts {
		p.Linef("| %s | %s | %s |", alert.Level, ops.Span(time.Duration(alert.Seconds)*time.Second), humanize.Comma(alert.Records))
	}
	block("Create it", "sh", d.Create)
}

// ShowDesign writes a design as Markdown.
func (p Page) ShowDesign(design Design) {
	p.showDesignInputs(design)
	p.showDesignArithmetic(design.Design)
	p.showDesignClients(design)
}
