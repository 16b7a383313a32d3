//go:build kafka

package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/scripts/lab/kafkalab"
)

// offsetsLab is a lab with a client that stages topics, records and commits without starting a JVM.
type offsetsLab struct {
	*lab
	client *kgo.Client
	// epoch is the time of each staged partition's first record. The next follow a minute apart.
	epoch time.Time
}

func newOffsetsLab(tb testing.TB, options kafkalab.Options) offsetsLab {
	l := offsetsLab{lab: newLab(tb, options), epoch: time.Now().Add(-time.Hour).UTC().Truncate(time.Second)}
	l.client = l.newClient()
	return l
}

func (l offsetsLab) in(tb testing.TB) offsetsLab {
	l.lab = l.lab.in(tb)
	return l
}

func (l offsetsLab) newClient(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(l.Address(1)),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50*time.Millisecond))...)
	l.must(err)
	l.Cleanup(client.Close)
	return client
}

func (l offsetsLab) stageTopic(name string, partitions int32, configs ...string) {
	l.Helper()
	request, topic := kmsg.NewPtrCreateTopicsRequest(), kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}
	for _, config := range configs {
		key, value, _ := strings.Cut(config, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(l.Context(), l.client)
	l.must(err)
	l.must(kerr.ErrorForCode(response.Topics[0].ErrorCode))
}

// stageRecords writes a record for each letter of keys, the first of them this many minutes after the epoch.
func (l offsetsLab) stageRecords(client *kgo.Client, topic string, partition int32, minute int, keys string) {
	l.Helper()
	for i, key := range keys {
		record := &kgo.Record{Topic: topic, Partition: partition, Key: []byte{byte(key)},
			Value: []byte("x"), Timestamp: l.epoch.Add(time.Duration(minute+i) * time.Minute)}
		l.must(client.ProduceSync(l.Context(), record).FirstErr())
	}
}

// stageCommits gives a group these offsets in a topic's first partitions.
func (l offsetsLab) stageCommits(group, topic, metadata string, offsets ...int64) {
	l.Helper()
	l.eventually("the commits of "+group, func() bool {
		request := kmsg.NewPtrOffsetCommitRequest()
		request.Group, request.Topics = group, []kmsg.OffsetCommitRequestTopic{{Topic: topic, TopicID: l.topicID(topic)}}
		for id, offset := range offsets {
			request.Topics[0].Partitions = append(request.Topics[0].Partitions,
				kmsg.OffsetCommitRequestTopicPartition{Partition: int32(id), Offset: offset, LeaderEpoch: -1, Metadata: &metadata})
		}
		response, err := request.RequestWith(l.Context(), l.client)
		return err == nil && !slices.ContainsFunc(response.Topics[0].Partitions,
			func(p kmsg.OffsetCommitResponseTopicPartition) bool { return p.ErrorCode != 0 })
	})
}

func (l offsetsLab) topicID(name string) [16]byte {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	response, err := request.RequestWith(l.Context(), l.client)
	l.must(err)
	return response.Topics[0].TopicID
}

func (l offsetsLab) truncate(topic string, offset int64) {
	l.Helper()
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}}}
	response, err := request.RequestWith(l.Context(), l.client)
	l.must(err)
	l.must(kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}

// wantCommits checks a group against Kafka's tool. Each is written as TOPIC-PARTITION=OFFSET.
func (l offsetsLab) wantCommits(group string, want ...string) {
	l.Helper()
	var got []string
	for line := range strings.Lines(l.tool("consumer-groups", "--describe", "--group", group)) {
		if cells := strings.Fields(line); len(cells) > 3 && cells[0] == group {
			got = append(got, cells[1]+"-"+cells[2]+"="+cells[3])
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		l.Fatalf("Kafka's tool shows %s at %v, want %v", group, got, want)
	}
}

// background runs a program until the test ends, or until the returned function is called.
func (l offsetsLab) background(command *exec.Cmd) (stop func()) {
	l.must(command.Start())
	stop = func() {
		_ = command.Process.Kill() // it may have been stopped already
		_ = command.Wait()
	}
	l.Cleanup(stop)
	return stop
}

// compileClients builds testdata/OffsetClients.java against MirrorMaker's jar, which the lab does not have.
func (l offsetsLab) compileClients() func(ctx context.Context, mode string, args ...string) *exec.Cmd {
	l.Helper()
	classpath, err := kafkalab.Classpath(l.Context(), kafkalab.DefaultVersion)
	l.must(err)
	dir := l.TempDir()
	classpath = strings.Join([]string{dir, filepath.Join(dir, "*"), classpath}, string(filepath.ListSeparator))
	for _, words := range [][]string{
		{"mvn", "--batch-mode", "--quiet", "dependency:copy", "-Dartifact=org.apache.kafka:connect-mirror-client:" + kafkalab.DefaultVersion,
			"-DoutputDirectory=" + dir},
		{"javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classpath, "-d", dir, "testdata/OffsetClients.java"},
	} {
		command := exec.CommandContext(l.Context(), words[0], words[1:]...)
		command.Env = append(command.Environ(), "MAVEN_OPTS=-XX:TieredStopAtLevel=1 "+os.Getenv("MAVEN_OPTS"))
		if output, err := command.CombinedOutput(); err != nil {
			l.Fatalf("%s: %v\n%s", words[0], err, output)
		}
	}
	return func(ctx context.Context, mode string, args ...string) *exec.Cmd {
		return exec.CommandContext(ctx,
			"java", append([]string{"-XX:TieredStopAtLevel=1", "-Xmx128m", "-cp", classpath, "OffsetClients", mode, l.Bootstrap()}, args...)...)
	}
}
