//go:build kafka

package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"kops/scripts/lab/kafkalab"
)

// BenchmarkOffsetsOnKafka times whole processes over 3,000 partitions, kops and Kafka's tool in turn:
//
//	go test -tags kafka -run '^$' -bench OffsetsOnKafka -benchtime 7x ./cmd/kops
func BenchmarkOffsetsOnKafka(b *testing.B) {
	const topics, partitions = 30, 100
	l := newOffsetsLab(b, kafkalab.Options{Brokers: 3})
	binary := l.path("kops")
	if output, err := exec.CommandContext(b.Context(), "go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	for i := range topics {
		l.stageTopic(fmt.Sprint("bench", i), partitions)
		l.stageCommits("bench", fmt.Sprint("bench", i), "", make([]int64, partitions)...)
		l.must(l.Fill(b.Context(), fmt.Sprint("bench", i), 1))
	}
	for _, c := range []struct{ name, ours, theirs string }{
		{"dry-run", "reset-offsets --group bench --all-topics --to-latest --verbose", "--reset-offsets --group bench --all-topics --to-latest --dry-run"},
		{"lag", "lag --group bench --verbose", "--describe --group bench"},
	} {
		b.Run(c.name, func(b *testing.B) {
			l := l.in(b)
			timed := func(command *exec.Cmd) time.Duration {
				command.Dir, command.Env = l.dir, append(command.Environ(), l.env...)
				began := time.Now()
				output, err := command.Output()
				took := time.Since(began)
				if rows := len(benchRow.FindAll(output, -1)); err != nil || rows != topics*partitions {
					b.Fatalf("%s printed %d rows, with error %v", command.Args[0], rows, err)
				}
				return took
			}
			var ours, theirs []time.Duration
			for b.Loop() {
				tool, err := l.StockToolCommand(b.Context(), "consumer-groups", strings.Fields(c.theirs)...)
				l.must(err)
				theirs = append(theirs, timed(tool))
				ours = append(ours, timed(exec.CommandContext(b.Context(), binary, strings.Fields(c.ours)...)))
			}
			medianMillis := func(times []time.Duration) float64 {
				return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianMillis(ours), "kops-ms")
			b.ReportMetric(medianMillis(theirs), "kafka-ms")
			b.ReportMetric(medianMillis(theirs)/medianMillis(ours), "times-faster")
		})
	}
}

var benchRow = regexp.MustCompile(`bench\d+[- ]+\d+ `)
