//go:build kafka

package main

import (
	"context"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"kops/scripts/lab/kafkalab"
)

func TestOffsetsOnKafka(t *testing.T) {
	l := newOffsetsLab(t, kafkalab.Options{Brokers: 2, Properties: map[string]string{
		"log.cleaner.backoff.ms": "100", "offsets.topic.replication.factor": "2", "offsets.topic.num.partitions": "7",
	}})
	l.stageTopic("plain", 2)
	l.stageRecords(l.client, "plain", 0, 0, "abcdefghij")
	l.stageRecords(l.client, "plain", 1, 0, "abcd")
	run := func(name string, test func(offsetsLab)) { t.Run(name, func(t *testing.T) { test(l.in(t)) }) }

	run("reads create nothing", readsCreateNothing)
	run("modes", modesMatchKafka)
	run("csv", csvPassesBothWays)
	run("saved plan and undo", savedPlanAndUndo)
	run("members", membersAreRefused)
	run("pending commit", pendingCommitIsRefused)
	run("lag", lagMatchesKafka)
	run("java clients", func(l offsetsLab) {
		java := l.compileClients()
		assignedConsumerIsRefused(l, java)
		checkpointsAreRead(l, java)
	})
	run("leaders", onlySelectedLeadersMatter)
}

func (l offsetsLab) reset(want int, line string) string {
	l.Helper()
	return l.kops(want, strings.Fields("reset-offsets "+line)...)
}

const atOnce = " --execute --yes --quiet-period 0"

func readsCreateNothing(l offsetsLab) {
	l.kops(0, "lag")
	l.kops(2, "lag", "--group", "seed")
	l.wantText(l.reset(3, "--group seed --topic plain --to-earliest"), "unknown-group")
	l.wantText(l.reset(0, "--group seed --topic plain --to-earliest --create-group"), `seed \(new\)`)
	if topics := l.tool("topics", "--list"); strings.Contains(topics, "__consumer_offsets") {
		l.Fatalf("a read made Kafka create its offsets topic: %s", topics)
	}
	l.reset(0, "--group seed --topic plain --to-latest --create-group --execute --yes --quiet-period 100ms")
	l.wantCommits("seed", "plain-0=10", "plain-1=4")
	l.wantText(l.reset(3, "--group sead --all-topics --to-earliest"), `did you mean "seed"`)
}

var csvRow = regexp.MustCompile(`(?m)^\S+,\d+,\d+$`)

func csvRows(text string) []string {
	return slices.Sorted(slices.Values(csvRow.FindAllString(strings.ReplaceAll(text, `"`, ""), -1)))
}

func (l offsetsLab) stageOddPartitions() {
	l.stageTopic("compacted", 1, "cleanup.policy=compact", "segment.ms=600000", "min.cleanable.dirty.ratio=0")
	l.stageTopic("transactional", 1)
	l.stageTopic("empty", 1)
	l.stageTopic("truncated", 1)
	l.stageRecords(l.client, "compacted", 0, 0, "abbbbbbc")
	l.stageRecords(l.client, "compacted", 0, 20, "d") // begins a new segment, so that the first is cleaned
	l.stageRecords(l.client, "truncated", 0, 0, "abcdefghij")
	l.truncate("truncated", 6)
	producer := l.newClient(kgo.TransactionalID("writer"))
	for i, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		l.must(producer.BeginTransaction())
		l.stageRecords(producer, "transactional", 0, 3*i, "abc")
		l.must(producer.EndTransaction(l.Context(), outcome))
	}
	l.must(producer.BeginTransaction()) // left open, so that the end and the last stable offset differ
	l.stageRecords(producer, "transactional", 0, 6, "ab")
	l.eventually("compaction", func() bool {
		return strings.Contains(l.reset(0, "--group seed --topic compacted --export --to-datetime "+l.epoch.Add(time.Minute).Format(time.RFC3339)),
			"compacted,0,6")
	})
}

func modesMatchKafka(l offsetsLab) {
	l.stageOddPartitions()
	for topic, offsets := range map[string][]int64{"plain": {5, 1}, "compacted": {3}, "transactional": {4}, "empty": {0}, "truncated": {2}} {
		l.stageCommits("modes", topic, "", offsets...)
	}
	l.write("wild.csv", "plain,0,7\nplain,1,99\ncompacted,0,2\ntransactional,0,3\nempty,0,5\ntruncated,0,1\n")
	at := func(offset time.Duration, zone *time.Location) string {
		return "--group modes --all-topics --to-datetime " + l.epoch.Add(offset).In(zone).Format("2006-01-02T15:04:05.000Z07:00")
	}
	for _, line := range []string{
		"--group modes --all-topics --to-earliest", "--group modes --all-topics --to-latest", "--group modes --all-topics --to-current",
		"--group modes --all-topics --to-offset 5", "--group modes --all-topics --to-offset -5",
		"--group modes --all-topics --shift-by -2", "--group modes --all-topics --shift-by 5",
		strings.TrimSuffix(at(2*time.Minute, time.UTC), "Z"), at(390*time.Second, time.FixedZone("", 19800)),
		at(time.Hour, time.UTC), at(2*time.Hour, time.UTC),
		"--group modes --all-topics --by-duration PT50M", "--group modes --all-topics --by-duration P1D", "--group modes --from-file " + l.path("wild.csv"),
		"--group seed --topic plain:1 --topic truncated --topic empty --topic compacted --topic transactional --to-current",
		"--all-groups --all-topics --to-earliest",
	} {
		want := csvRows(l.tool("consumer-groups", strings.Fields("--reset-offsets --dry-run --export "+line)...))
		if got := csvRows(l.reset(0, "--reset-offsets --dry-run --export "+line)); len(want) < 5 || !slices.Equal(got, want) {
			l.Errorf("%s gave %v, and Kafka's tool %v", line, got, want)
		}
	}
	narrowed := "--reset-offsets --dry-run --export --group modes --topic plain --from-file " + l.path("wild.csv")
	if theirs, ours := csvRows(l.tool("consumer-groups", strings.Fields(narrowed)...)), csvRows(l.reset(0, narrowed)); len(theirs) != 6 || len(ours) != 2 {
		l.Errorf("--topic narrows a file in kops alone, but kops gave %v and Kafka's tool %v", ours, theirs)
	}
	late := l.reset(0, at(2*time.Hour, time.UTC)+atOnce)
	l.wantText(late, `plain-0 +5 +10 +skip 5 +0 +no later record`, `6 of 6 partitions read back`)
	l.wantCommits("modes", "compacted-0=9", "empty-0=0", "plain-0=10", "plain-1=4", "transactional-0=10", "truncated-0=10")
}

func csvPassesBothWays(l offsetsLab) {
	const odd = `a,"b"; c`
	l.stageCommits(odd, "plain", "", 1, 1)
	l.stageCommits("even", "plain", "", 2, 2)
	groups := []string{"--reset-offsets", "--group", odd, "--group", "even"}
	export := exec.CommandContext(l.Context(), "kops", slices.Concat([]string{"reset-offsets", "--all-topics", "--shift-by", "1", "--export"}, groups)...)
	export.Env, export.Dir = append(export.Environ(), l.env...), l.dir
	ours, err := export.Output()
	l.must(err)
	l.write("ours.csv", string(ours))
	l.tool("consumer-groups", append(groups, "--from-file", l.path("ours.csv"), "--execute")...)
	l.write("theirs.csv", l.tool("consumer-groups", append(groups, "--all-topics", "--shift-by", "1", "--export", "--dry-run")...))
	l.wantText(l.reset(0, "--from-file theirs.csv"+atOnce), `a,"b"; c +plain-1 +2 +3 +committed`)
	l.wantCommits("even", "plain-0=4", "plain-1=4")
}

func savedPlanAndUndo(l offsetsLab) {
	l.stageTopic("aging", 1)
	l.stageRecords(l.client, "aging", 0, 0, "abcdefghij")
	l.stageCommits("saved", "aging", "stream time", 8)
	l.reset(0, "--group saved --topic aging --to-offset 1 --quiet-period 0 --out fixed.json")
	l.reset(0, "--group saved --topic aging --to-offset 9 --quiet-period 0 --out stale.json")
	l.reset(0, "--group saved --topic aging --topic plain:1 --to-earliest --quiet-period 0 --out earliest.json")
	l.truncate("aging", 3)
	l.wantText(l.kops(3, "apply", "fixed.json", "--yes"), "outside-log")
	l.wantText(l.kops(0, "apply", "earliest.json", "--yes"), "followed-start")
	l.wantCommits("saved", "aging-0=3", "plain-1=0")
	l.wantText(l.kops(3, "apply", "stale.json", "--yes"), "position-moved")
	l.wantText(l.kops(0, "runs", "undo", "--execute", "--yes"), "Watch for other commits")
	l.wantCommits("saved", "aging-0=8")
	l.wantText(l.reset(0, "--group saved --all-topics --to-current --output json"), `"metadata":"stream time"`)
	l.reset(0, "--group copy --create-group --to-group saved"+atOnce)
	l.wantCommits("copy", "aging-0=8")
}

func (l offsetsLab) awaitRefusal(group, pattern string) {
	l.Helper()
	l.eventually(group+" to be refused with "+pattern, func() bool {
		p := l.begin("reset-offsets", "--group", group, "--topic", "plain", "--to-earliest")
		<-p.ended
		return regexp.MustCompile(pattern).MatchString(p.text())
	})
	l.wantText(l.reset(3, "--group "+group+" --topic plain --to-earliest"+atOnce), pattern)
}

func membersAreRefused(l offsetsLab) {
	protocols := []string{"classic"}
	if testsAtLeast("4.0") {
		protocols = append(protocols, "consumer")
	}
	for _, protocol := range protocols {
		l.stageCommits(protocol, "plain", "", 10, 4)
		l.reset(0, "--group "+protocol+" --topic plain --to-earliest --quiet-period 0 --out "+protocol+".json")
		consumer, err := l.ToolCommand(l.Context(), "console-consumer", "--topic", "plain", "--group", protocol,
			"--consumer-property", "group.protocol="+protocol, "--consumer-property", "client.id=reader")
		l.must(err)
		l.background(consumer)
		l.awaitRefusal(protocol, `group \w+ \(`+protocol+`\) is Stable with 1 member, and must have none: reader at 127.0.0.1`)
		l.wantText(l.kops(3, "apply", protocol+".json", "--yes"), "active-group")
		l.eventually("lag to show the owner", func() bool {
			return regexp.MustCompile(`plain-1 +4 +4 +0 +reader at 127.0.0.1`).MatchString(l.kops(0, "lag", "--group", protocol))
		})
		waiting := l.begin(strings.Fields("reset-offsets --group " + protocol + " --topic plain --shift-by -1 --wait-inactive 2m" + atOnce)...)
		waiting.prints("Waiting up to 2m")
		l.must(consumer.Process.Signal(syscall.SIGTERM))
		waiting.exits(0)
		l.wantCommits(protocol, "plain-0=9", "plain-1=3")
	}
	if testsAtLeast("4.2") {
		l.newClient(kgo.ShareGroup("sharing"), kgo.ConsumeTopics("plain"), kgo.ClientID("sharer"))
		l.awaitRefusal("sharing", `\(share\) is \w+ with 1 member, and must have none: sharer at`)
		l.joinStreamsGroup("streaming", "streamer")
		l.awaitRefusal("streaming", `\(streams\) is \w+ with 1 member, and must have none: streamer at`)
	}
}

// joinStreamsGroup makes a member that lasts for one session.
func (l offsetsLab) joinStreamsGroup(group, clientID string) {
	join, none := kmsg.NewPtrStreamsGroupHeartbeatRequest(), []kmsg.TaskIDs{}
	join.Group, join.MemberID, join.ProcessID, join.RebalanceTimeoutMillis = group, "member", new("process"), 60_000
	join.ActiveTasks, join.StandbyTasks, join.WarmupTasks = none, none, none
	join.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{
		Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{"plain"}}},
	}
	client := l.newClient(kgo.ClientID(clientID))
	l.eventually("a coordinator to admit the member", func() bool {
		return slices.ContainsFunc([]int{1, 2}, func(id int) bool {
			response, err := join.RequestWith(l.Context(), client.Broker(id))
			return err == nil && response.ErrorCode == 0
		})
	})
}

func pendingCommitIsRefused(l offsetsLab) {
	l.stageCommits("pending", "plain", "", 5)
	id := "committer"
	client := l.newClient(kgo.TransactionalID(id), kgo.MaxVersions(kversion.V3_8_0()))
	producer, epoch, err := client.ProducerID(l.Context())
	l.must(err)
	added, err := (&kmsg.AddOffsetsToTxnRequest{TransactionalID: id, ProducerID: producer,
		ProducerEpoch: epoch, Group: "pending"}).RequestWith(l.Context(), client)
	l.must(err)
	l.must(kerr.ErrorForCode(added.ErrorCode))
	// Partition 1 has had no commit, so Kafka does not list it.
	commit := &kmsg.TxnOffsetCommitRequest{TransactionalID: id, ProducerID: producer, ProducerEpoch: epoch, Group: "pending", Generation: -1}
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: "plain", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: 1, Offset: 3}}}}
	_, err = commit.RequestWith(l.Context(), client)
	l.must(err)
	l.awaitRefusal("pending", "commit pending in plain-1")
	commit.Topics[0].Partitions[0].Partition = 0
	_, err = commit.RequestWith(l.Context(), client)
	l.must(err)
	l.awaitRefusal("pending", "commit pending in plain-0, plain-1")
	l.wantText(l.kops(0, "lag", "--group", "pending"), `plain-0 +5 +10 +5`)
	_, err = (&kmsg.EndTxnRequest{TransactionalID: id, ProducerID: producer, ProducerEpoch: epoch, Commit: true}).RequestWith(l.Context(), client)
	l.must(err)
	l.wantText(l.reset(0, "--group pending --topic plain --to-earliest --wait-inactive 1m"), `plain-0 +3 +0`)
}

type javaClients = func(ctx context.Context, mode string, args ...string) *exec.Cmd

func assignedConsumerIsRefused(l offsetsLab, java javaClients) {
	const group = "assigned-é😀" // its place in the offsets topic depends on Java's hash
	l.stageCommits(group, "plain", "", 9)
	defer l.background(java(l.Context(), "assign", group, "plain"))()
	l.eventually("the consumer's first commit", func() bool { return strings.Contains(l.kops(0, "lag", "--group", group), "0 members, lag 0") })
	l.wantText(l.reset(3, "--group "+group+" --all-topics --to-earliest --execute --yes"), "outside-commits", "committed again, unchanged")
	busy := l.begin("reset-offsets", "--group", group, "--all-topics", "--to-earliest", "--execute", "--yes", "--quiet-period", "1m")
	l.stageRecords(l.client, "plain", 0, 10, "k")
	l.wantText(busy.exits(3), "outside-commits|position-moved")
	l.wantText(l.kops(0, "lag", "--group", group), `plain-0 +1[01] `)
}

func checkpointsAreRead(l offsetsLab, java javaClients) {
	l.stageTopic("east.checkpoints.internal", 1, "cleanup.policy=compact", "min.compaction.lag.ms=86400000")
	l.stageTopic("east.orders", 2)
	l.stageRecords(l.client, "east.orders", 0, 0, "abcdefgh")
	l.stageRecords(l.client, "east.orders", 1, 0, "ab")
	output, err := java(l.Context(), "checkpoint", "east.checkpoints.internal",
		"failover,east.orders,0,1002,2,old,9000", "failover,east.orders,1,500,7,,7200", "failover,east.orders,0,1006,6,new,3600",
		"other,east.orders,0,1001,1,,0", "failover,east.unmirrored,0,5,5,,0").CombinedOutput()
	if err != nil {
		l.Fatalf("%v\n%s", err, output)
	}
	l.wantText(l.reset(2, "--group failover --from-checkpoints west --create-group"), "has checkpoints from east")
	l.wantText(l.reset(3, "--group failover --from-checkpoints east"), "--create-group")
	l.wantText(l.reset(0, "--group failover --from-checkpoints east --create-group"+atOnce),
		`east.orders-0 +- +6 .* 1h.* old`, `newest checkpoint is 1h.* the oldest 2h`, `asked for 7`, `Left out: east.unmirrored-0`)
	l.wantCommits("failover", "east.orders-0=6", "east.orders-1=2")
	l.wantText(l.reset(0, "--all-groups --from-checkpoints east --create-group --output json"), `"metadata":"new"`, `"group":"other"`)
}

func lagMatchesKafka(l offsetsLab) {
	l.stageTopic("backlog", 2)
	l.stageRecords(l.client, "backlog", 0, 0, strings.Repeat("a", 50))
	l.stageCommits("behind", "backlog", "", 1, 0)
	l.truncate("backlog", 4)
	l.wantText(l.tool("consumer-groups", "--describe", "--group", "behind"), `backlog +0 +1 +50 +49 `)
	l.wantText(l.kops(0, "lag", "--group", "behind"), `backlog-0 +1 +50 +49 `, "retention-passed")
	l.wantText(l.kops(3, "lag", "--group", "behind", "--sample", "100ms", "--max-drain", "1h"), "49 offsets behind and stalled")

	watch := l.begin("lag", "--group", "behind", "--watch", "--sample", "200ms")
	watch.prints("stalled")
	l.stageCommits("behind", "backlog", "", 20)
	watch.prints("draining in")
	l.must(watch.Process.Signal(syscall.SIGINT))
	watch.exits(0)

	for range 3 {
		l.newClient(kgo.ConsumerGroup("crowd"), kgo.ConsumeTopics("backlog"), kgo.HeartbeatInterval(200*time.Millisecond))
	}
	l.eventually("an idle member", func() bool {
		return strings.Contains(l.kops(0, "lag", "--verbose"), "crowd has 3 members for 2 partitions, which leaves 1 idle")
	})
}

func onlySelectedLeadersMatter(l offsetsLab) {
	l.tool("topics", "--create", "--topic", "split", "--replica-assignment", "1,2")
	l.stageCommits("halved", "split", "", 3, 3)
	l.must(l.Stop(l.Context(), 2))
	l.eventually("the group's coordinator", func() bool {
		p := l.begin("lag", "--group", "halved")
		<-p.ended
		return p.ProcessState.ExitCode() == 1 && strings.Contains(p.text(), "split-1 has no leader") && !strings.Contains(p.text(), "unchecked")
	})
	l.wantText(l.reset(3, "--group halved --topic split --to-latest"), "split-1 has no leader")
	l.wantText(l.reset(0, "--group halved --topic split:0 --to-latest"+atOnce), "split-0 +3 +0 +committed")
}
