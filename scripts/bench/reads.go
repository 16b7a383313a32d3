package main

import (
	"fmt"
	"strings"

	"kops/scripts/lab/kafkalab"
)

// samplingSeconds is how long kops deliberately watches idle logs for their write rate.
const samplingSeconds = 0.2

const generateForThree = generateFor + "1,2,3"

// readPairs holds each read or dry run, with the nearest of Kafka's tools.
var readPairs = []struct {
	kops, kafka string
	samples     bool
}{
	{"check", "topics --describe --under-replicated-partitions", false},
	{"snapshot", "topics --describe", false},
	{"lag --group readers --verbose", "consumer-groups --describe --group readers", false},
	{"reassign generate --drain 4", generateForThree, false},
	{"reassign execute --plan drain.json --dry-run", generateForThree, true},
	{"reassign verify --plan today.json", "reassign-partitions --verify --preserve-throttles --reassignment-json-file today.json", false},
	{"reassign list", "reassign-partitions --list", false},
	{"decommission --broker 4", generateForThree, true},
	{"elect-leaders --away-from 4", "topics --describe", false},
	{"restart --brokers 1-4", "topics --describe --at-min-isr-partitions", false},
	{"upgrade status", "features describe", false},
	{"reset-offsets --group readers --all-topics --to-earliest --verbose",
		"consumer-groups --reset-offsets --group readers --all-topics --to-earliest --dry-run", false},
	{"retention show --verbose", "configs --describe --all --entity-type topics", false},
	{"retention set --topics t* --time 3d", "configs --describe --all --entity-type topics", false},
	{"config describe --topic t0 --all", "configs --describe --all --topic t0", false},
	{"config set --topic t0 max.message.bytes=2000000", "configs --describe --all --topic t0", false},
	{"topic create --topic new --partitions 12", "topics --list", false},
	{"topic add-partitions --topic t0 --to 120 --waive keys-move", "topics --describe --topic t0", false},
	{"dlq inspect --topic t0", "get-offsets --topic t0", false},
	{"topic describe --topic t0 --verbose", "topics --describe --topic t0", false},
}

func (b *bench) reads() {
	for _, size := range []struct{ topics, partitions int }{{3, 4}, {30, 100}} {
		b.withLab(kafkalab.Options{Brokers: 4}, func() {
			b.createTopics(size.topics, size.partitions, 1)
			b.commitOffsets()
			b.kops("reassign generate --drain 4 --out drain.json")
			b.generateWithKafka("1,2,3")
			heading(fmt.Sprintf("Reads and dry runs, %d partitions on 4 brokers", size.topics*size.partitions),
				"command", "text", "JSON", "Kafka's tool", "faster", "memory")
			for _, pair := range readPairs {
				b.compareRead(pair.kops, pair.kafka, pair.samples)
			}
		})
	}
}

func (b *bench) compareRead(ours, theirs string, samples bool) {
	medians := alternate(b.rounds,
		func() sample { return b.kops("%s", ours) },
		func() sample { return b.kops("%s --output json", ours) },
		func() sample { return b.kafka("%s", theirs) },
	)
	text, json, kafka, name := medians[0], medians[1], medians[2], nameOf(ours)
	if samples {
		text.seconds, json.seconds, name = text.seconds-samplingSeconds, json.seconds-samplingSeconds, name+" †"
	}
	row(name, duration(text.seconds), duration(json.seconds), duration(kafka.seconds),
		atLeast(kafka.seconds/max(text.seconds, json.seconds), 10), atMost(float64(max(text.memoryBytes, json.memoryBytes))/float64(kafka.memoryBytes), 0.25))
}

func nameOf(line string) string {
	name, _, _ := strings.Cut(line, " --")
	return "`" + name + "`"
}
