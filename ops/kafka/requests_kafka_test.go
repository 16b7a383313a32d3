//go:build kafka

package kafka

import (
	"context"
	"encoding/binary"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"kops/ops"
	"kops/scripts/lab/kafkalab"
)

// countedConn counts the frames that are written to it.
type countedConn struct {
	net.Conn
	frames      *atomic.Int64
	leftOfFrame int
}

func (c *countedConn) Write(data []byte) (int, error) {
	if c.leftOfFrame <= 0 {
		c.frames.Add(1)
		c.leftOfFrame = 4 + int(binary.BigEndian.Uint32(data))
	}
	c.leftOfFrame -= len(data)
	return c.Conn.Write(data)
}

func TestRequestsDoNotGrowWithPartitionsOnKafka(t *testing.T) {
	lab := kafkalab.ForTest(t, kafkalab.Options{Brokers: 2})
	cluster, err := New(Config{Bootstrap: []string{lab.Address(1)}})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	var requests atomic.Int64
	for _, id := range []int{1, 2} {
		cluster.transport(lab.Address(id)).Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := cluster.dialer.dial(ctx, network, address)
			return &countedConn{Conn: conn, frames: &requests}, err
		}
	}
	// The fewest of several reads leaves out new connections, and retries while leaders are elected.
	requestsWith := func(topics ...string) (fewest int64) {
		for _, topic := range topics {
			create := ops.CreateTopic{Topic: topic, Partitions: 20, Factor: 1}
			if result := cluster.Apply(t.Context(), []ops.Action{create})[0]; result.Outcome != ops.Applied {
				t.Fatalf("%s: %+v", create, result)
			}
		}
		for whole, deadline := 0, time.Now().Add(time.Minute); whole < 10; time.Sleep(50 * time.Millisecond) {
			before := requests.Load()
			s, err := cluster.Observe(t.Context(), ops.Scope{Parts: ops.PartHealth | ops.PartOffsets | ops.PartGroups, AllSettings: true})
			if err == nil && s.Topic(topics[len(topics)-1]) != nil && len(ops.Health(s)) == 0 {
				if made := requests.Load() - before; whole == 0 || made < fewest {
					fewest = made
				}
				whole++
			} else if time.Now().After(deadline) {
				t.Fatalf("the cluster cannot be read whole: %v", err)
			}
		}
		return fewest
	}
	few, many := requestsWith("a"), requestsWith("b", "c", "d", "e", "f", "g", "h", "i", "j")
	if t.Logf("%d requests for 20 partitions, and %d for 200", few, many); few == 0 || many > few {
		t.Error("the requests grow with the partitions")
	}
}
