package plans

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"kops/ops"
)

func TestSnapshotsRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		want := &ops.Snapshot{ClusterID: "prod"}
		for id := range ops.BrokerID(1 + random.IntN(6)) {
			want.Brokers = append(want.Brokers, ops.Broker{ID: id, Rack: fmt.Sprint("rack ", random.IntN(3))})
		}
		group := ops.Group{Name: `a "group"`, Offsets: map[ops.TopicPartition]ops.Commit{}}
		for _, name := range []string{"configs", "null", "partitions"}[random.IntN(3):] {
			topic := &ops.Topic{Name: name, ID: fmt.Sprint(random.Int()), Configs: ops.Configs{"retention.ms": fmt.Sprint(random.Int())}}
			for id := range 1 + random.Int32N(4) {
				p := ops.Partition{ID: id, Replicas: someBrokers(random, len(want.Brokers)),
					SizeBytes: random.Int64N(1e12), EndOffset: 1 + random.Int64N(1<<62)}
				p.ISR, p.StartOffset = p.Replicas[random.IntN(len(p.Replicas)):], random.Int64N(p.EndOffset)
				p.Leader = append([]ops.BrokerID{ops.NoLeader}, p.ISR...)[random.IntN(1+len(p.ISR))]
				topic.Partitions = append(topic.Partitions, p)
				group.Offsets[topic.Key(&p)] = ops.Commit{Offset: random.Int64(), Metadata: strings.Repeat("é\n", random.IntN(2))}
			}
			want.Topics = append(want.Topics, topic)
		}
		want.Groups = []ops.Group{group}
		want.Sort()

		got := valueOf(ParseSnapshot("f", valueOf(EncodeSnapshot(want))(t)))(t)
		wantEqual(t, got.Topics, want.Topics)
		wantEqual(t, got.Group(group.Name).Offsets, group.Offsets)
		for _, broker := range want.Brokers {
			wantEqual(t, got.Broker(broker.ID).Rack, broker.Rack)
		}
	}
}

func TestMistakesInSnapshotsAreNamed(t *testing.T) {
	with := func(keys string) string { return `{"version":1,"brokers":[{"id":0},{"id":1}],` + keys + `}` }
	partition := func(keys string) string { return with(`"topics":[{"name":"t","partitions":[{"id":0,` + keys + `}]}]`) }
	for text, want := range map[string]string{
		`{"brokers":[{"id":1}]}`: "has no version",
		`{"version":1,"brokers":[{"id":1}` + strings.Repeat(`,{}`, MaxBrokers) + `]}`: "more than the limit of 5,000 brokers",
		`{"version":1,"brokers":[{"id":1,"zone":"a"}]}`:                               `f:1:33: unknown key "zone"`,
		`{"version":1,"brokers":[{"id":"1"}]}`:                                        "f:1:31: brokers/0/id must be a whole number",
		`{"version":1,"brokers":[{"id":1} {"id":2}]}`:                                 "f:1:34: not valid JSON",
		`{"version":1,"brokers":3}`:                                                   "brokers must be a list",
		`{"version":1}`:                                                               "it has no brokers",
		partition(`"replicas":[1,null]`):                                              "replicas/1 is null",
		partition(`"replicas":[1,2]`):                                                 "t-0 names broker 2",
		partition(`"replicas":[1],"size_bytes":9000000000000000000`):                  "above the limit of",
		with(`"groups":[{"name":"g","offsets":{"t":{"0":null}}}]`):                    "offsets/t/0 is null",
		with(`"groups":[{"name":"g","offsets":{"t":{"first":1}}}]`):                   "offsets/t/first",
		with(`"broker_defaults":{"min.insync.replicas":2}`):                           "min.insync.replicas must be a string in quotes",
		with(`"quorum":{"leader":1,"voters":[{"id":1},{"id":1}]}`):                    "voter 1 is negative, or listed twice",
		with(`"taken_at":"yesterday"`):                                                "taken_at must be a time",
	} {
		_, err := ParseSnapshot("f", []byte(text))
		wantRefusal(t, err, want)
	}
}

func TestDefaultControllersAreNoBrokers(t *testing.T) {
	s := valueOf(ParseSnapshot("f", []byte(`{"version":1,"brokers":[{"id":9002},{"id":2147483647}]}`)))(t)
	for _, voter := range s.Quorum.Voters {
		if voter.ID < 0 || s.Broker(voter.ID) != nil {
			t.Errorf("there is a voter %d", voter.ID)
		}
	}
}

// FuzzSnapshot matters beyond reading: --sim writes its file back, and must be able to open it again.
func FuzzSnapshot(f *testing.F) {
	f.Add(version1(f, "snapshot.json"))
	f.Add(version1(f, "snapshot-zookeeper.json"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if s, err := ParseSnapshot("f", text); !isRefused(t, err) {
			once := valueOf(EncodeSnapshot(s))(t)
			wantEqual(t, string(valueOf(EncodeSnapshot(valueOf(ParseSnapshot("f", once))(t)))(t)), string(once))
		}
	})
}
