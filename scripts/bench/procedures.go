package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"kops/ops"
	"kops/ops/kafka"
	"kops/plans"
	"kops/scripts/lab/kafkalab"
)

// effectOf returns what a dry run says that it would copy.
func (b *bench) effectOf(format string, args ...any) plans.Effect {
	var review struct {
		Details plans.Effect `json:"details"`
	}
	must(json.Unmarshal([]byte(b.kops(format+" --output json", args...).output), &review))
	return review.Details
}

// generateFor is Kafka's first stage, less its list of brokers.
const generateFor = "reassign-partitions --generate --topics-to-move-json-file topics.json --broker-list "

// generateWithKafka writes Kafka's proposal to theirs.json, and today's placement to today.json.
func (b *bench) generateWithKafka(brokers string) sample {
	generated := b.kafka("%s", generateFor+brokers)
	var documents []string
	for line := range strings.Lines(generated.output) {
		if strings.HasPrefix(line, "{") {
			documents = append(documents, line)
		}
	}
	b.write("today.json", documents[0])
	b.write("theirs.json", documents[1])
	return generated
}

// executeWithKafka polls with kops, which costs less than Kafka's --verify and so favours Kafka. That runs once, to clear the throttle.
func (b *bench) executeWithKafka(plan, options string) float64 {
	began := time.Now()
	b.kafka("reassign-partitions --execute --reassignment-json-file %s %s", plan, options)
	for !strings.Contains(b.kops("reassign list").output, "No partition is moving") {
		time.Sleep(250 * time.Millisecond)
	}
	b.kafka("reassign-partitions --verify --reassignment-json-file %s", plan)
	return time.Since(began).Seconds()
}

// restore puts the placement of today.json back, and lets the brokers forget their quota windows.
func (b *bench) restore() {
	b.kops("reassign execute --plan today.json --throttle 100MB/s --yes")
	time.Sleep(12 * time.Second)
}

// reassignWithKafka is Kafka's three stages.
func (b *bench) reassignWithKafka(brokers string, throttle int) (taken sample, copiedBytes int64) {
	taken = b.generateWithKafka(brokers)
	copiedBytes = b.effectOf("reassign execute --plan theirs.json --dry-run").CopiedBytes
	taken.seconds += b.executeWithKafka("theirs.json", fmt.Sprint("--throttle ", throttle))
	b.restore()
	return taken, copiedBytes
}

func (b *bench) moves() {
	const drainThrottle, growThrottle = 3_000_000, 15_000_000
	b.withLab(kafkalab.Options{Brokers: 7}, func() {
		b.createTopics(6, 21, 220)
		heading("Procedures on 7 brokers, with 4 GB of replicas", "work", "kops", "against", "ratio")
		const drain = "decommission --broker 7 --drain-only --throttle %d"
		limit := float64(b.effectOf(drain, drainThrottle).CopiedBytes) / 6 / drainThrottle
		medians := alternate(b.longRounds, func() sample {
			taken := b.kops(drain+" --execute --yes", drainThrottle)
			b.kops("runs undo --throttle 100MB/s --execute --yes")
			time.Sleep(12 * time.Second)
			return taken
		}, func() sample {
			taken, _ := b.reassignWithKafka("1,2,3,4,5,6", drainThrottle)
			return taken
		})
		ours, theirs := medians[0].seconds, medians[1].seconds
		row("Drain 1 of 7 at 3 MB/s", duration(ours), "Kafka's three stages, "+duration(theirs), atLeast(theirs/ours, 2)+" faster")
		row("", "", "bytes ÷ receivers ÷ throttle, "+duration(limit), atMost(ours/limit, 1.25))

		b.kops("reassign generate --drain 7 --out six.json")
		b.kops("reassign execute --plan six.json --throttle 100MB/s --yes")
		time.Sleep(12 * time.Second)
		b.grow(growThrottle)
	})
}

func (b *bench) grow(throttle int) {
	var ourEffect plans.Effect
	var theirBytes int64
	medians := alternate(b.longRounds, func() (taken sample) {
		taken, theirBytes = b.reassignWithKafka("1,2,3,4,5,6,7", throttle)
		return taken
	}, func() sample {
		taken := b.kops("reassign generate --topics t* --out ours.json")
		ourEffect = b.effectOf("reassign execute --plan ours.json --dry-run")
		taken.seconds += b.kops("reassign execute --plan ours.json --throttle %d --yes", throttle).seconds + b.kops("reassign verify --plan ours.json").seconds
		b.restore()
		return taken
	})
	_, busiestBytes, _ := ourEffect.Busiest()
	theirs, ours, limit := medians[0].seconds, medians[1].seconds, float64(busiestBytes)/float64(throttle)
	row("Grow 6 to 7 at 15 MB/s", ops.Bytes(ourEffect.CopiedBytes), "Kafka's `--generate`, "+ops.Bytes(theirBytes),
		atMost(float64(ourEffect.CopiedBytes)/float64(theirBytes), 1.0/3))
	row("", duration(ours), "Kafka's three stages, "+duration(theirs), atMost(ours/theirs, 1))
	row("", "", "busiest broker's bytes ÷ throttle, "+duration(limit), atMost(ours/limit, 1.15))
}

func (b *bench) tinyMoves() {
	b.withLab(kafkalab.Options{Brokers: 4}, func() {
		b.createTopics(27, 99, 0)
		b.generateWithKafka("1,2,3")
		b.kops("reassign generate --topics t* --drain 4 --out ours.json")
		copies := b.effectOf("reassign execute --plan ours.json --dry-run").Copies
		then := func(taken sample) sample {
			b.restore()
			return taken
		}
		medians := alternate(b.longRounds,
			func() sample { return then(sample{seconds: b.executeWithKafka("ours.json", "--throttle 50000000")}) },
			func() sample { return then(b.kops("reassign execute --plan ours.json --yes")) },
		)
		heading("Empty partitions, on 4 brokers", "work", "kops", "against", "ratio")
		row("Move "+ops.Count(copies, "partition"), duration(medians[1].seconds),
			"Kafka, all at once, "+duration(medians[0].seconds), atMost(medians[1].seconds/medians[0].seconds, 1.5))
	})
}

func (b *bench) roll() {
	const settle = 5 * time.Second
	b.withLab(kafkalab.Options{Brokers: 6, Racks: 3}, func() {
		b.createTopics(4, 12, 10)
		b.commitOffsets() // the lock would otherwise make the offsets topic for one side only
		// A broker stops and registers on the beat of its heartbeat, so single runs differ by a second or more.
		medians := alternate(max(3, b.longRounds), func() sample { return b.rollByHand(settle) }, func() sample {
			b.kops("elect-leaders --execute --yes")
			return b.kops(`restart --brokers 1-6 --parallel rack --settle %s --execute --yes --output json `+
				`--stop-cmd './lab stop $KOPS_NODE_ID' --start-cmd './lab start --no-wait $KOPS_NODE_ID'`, settle)
		})
		rounds := strings.Count(medians[1].output, `"actions":[{"stop-node"`)
		heading("A rolling restart of 6 brokers in 3 racks", "work", "kops", "against", "ratio")
		row("`--parallel rack`, in "+ops.Count(rounds, "round"), duration(medians[1].seconds),
			"the brokers and `--settle 5s` alone, "+duration(medians[0].seconds), atMost(medians[1].seconds/medians[0].seconds, 1.1))
	})
}

// rollByHand restarts each rack with no guard, lock, journal or election, and polls for full ISRs.
func (b *bench) rollByHand(settle time.Duration) sample {
	cluster := get(kafka.New(kafka.Config{Bootstrap: strings.Split(b.lab.Bootstrap(), ",")}))
	defer cluster.Close()
	began := time.Now()
	for _, rack := range [][]int{{1, 4}, {2, 5}, {3, 6}} {
		must(b.lab.Stop(b.ctx, rack...))
		must(b.lab.Launch(b.ctx, rack...))
		for ops.AnyBlocks(ops.Health(get(cluster.Observe(b.ctx, ops.Scope{})))) {
			time.Sleep(50 * time.Millisecond)
		}
		time.Sleep(settle)
	}
	return sample{seconds: time.Since(began).Seconds()}
}
