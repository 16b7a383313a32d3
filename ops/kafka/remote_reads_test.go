package kafka_test

import (
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

const queuedPartitions = 400

// queueingBroker leads every partition of the topics tiered, plain and secret. The last is tiered too, and does not show it.
type queueingBroker struct {
	mutex sync.Mutex
	// room is how many remote reads fit in the queue, once fullFor requests have found it full.
	room, fullFor int
	// reads counts the searches and fetches, and mostQueued is the most remote reads that one of them asked for.
	reads, mostQueued int
}

func (b *queueingBroker) handle(conn net.Conn) { answerRequests(conn, b.answer) }

func (b *queueingBroker) answer(request kmsg.Request, self *net.TCPAddr) kmsg.Response {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	response := standIn{}.answer(request, self)
	switch response := response.(type) {
	case *kmsg.ApiVersionsResponse:
		response.ApiKeys = append([]kmsg.ApiVersionsResponseApiKey{
			{ApiKey: int16(kmsg.ListOffsets), MaxVersion: 5}, {ApiKey: int16(kmsg.Fetch), MaxVersion: 11}, {ApiKey: int16(kmsg.DescribeConfigs), MaxVersion: 3},
		}, standInVersions...)
	case *kmsg.MetadataResponse:
		for i := range response.Topics {
			for id := range int32(queuedPartitions) {
				partition := kmsg.MetadataResponseTopicPartition{Partition: id, Leader: 1, Replicas: []int32{1}, ISR: []int32{1}}
				response.Topics[i].Partitions = append(response.Topics[i].Partitions, partition)
			}
		}
	case *kmsg.DescribeConfigsResponse:
		for _, asked := range request.(*kmsg.DescribeConfigsRequest).Resources {
			response.Resources = append(response.Resources, describedTiering(asked.ResourceName))
		}
	case *kmsg.ListOffsetsResponse:
		enqueue := b.beginRead()
		for _, asked := range request.(*kmsg.ListOffsetsRequest).Topics {
			topic := kmsg.ListOffsetsResponseTopic{Topic: asked.Topic}
			for _, partition := range asked.Partitions {
				answer := kmsg.ListOffsetsResponseTopicPartition{Partition: partition.Partition, ErrorCode: enqueue(asked.Topic)}
				topic.Partitions = append(topic.Partitions, answer)
			}
			response.Topics = append(response.Topics, topic)
		}
	case *kmsg.FetchResponse:
		enqueue := b.beginRead()
		for _, asked := range request.(*kmsg.FetchRequest).Topics {
			topic := kmsg.FetchResponseTopic{Topic: asked.Topic}
			for _, partition := range asked.Partitions {
				answer := kmsg.FetchResponseTopicPartition{Partition: partition.Partition, ErrorCode: enqueue(asked.Topic)}
				topic.Partitions = append(topic.Partitions, answer)
			}
			response.Topics = append(response.Topics, topic)
		}
	}
	return response
}

func describedTiering(topic string) kmsg.DescribeConfigsResponseResource {
	described := kmsg.DescribeConfigsResponseResource{ResourceName: topic}
	if topic == "secret" {
		described.ErrorCode = kerr.TopicAuthorizationFailed.Code
		return described
	}
	described.Configs = []kmsg.DescribeConfigsResponseResourceConfig{{Name: ops.TieringKey, Value: new(strconv.FormatBool(topic == "tiered"))}}
	return described
}

// beginRead returns what gives each partition of one request its error code.
func (b *queueingBroker) beginRead() func(topic string) int16 {
	b.reads++
	queued := 0
	return func(topic string) int16 {
		if topic == "plain" {
			return 0
		}
		queued++
		b.mostQueued = max(b.mostQueued, queued)
		if b.reads <= b.fullFor || queued > b.room {
			return kerr.UnknownServerError.Code
		}
		return 0
	}
}

func TestReadsOfTieredTopicsFitTheBrokersQueue(t *testing.T) {
	for name, c := range map[string]struct {
		topic                    string
		room, fullFor, mostReads int
	}{
		"untiered":         {topic: "plain", mostReads: 1},
		"tiered":           {topic: "tiered", room: 100, mostReads: 13},
		"settings denied":  {topic: "secret", room: 100, mostReads: 13},
		"a small queue":    {topic: "tiered", room: 5, mostReads: 150},
		"filled by others": {topic: "tiered", room: 100, fullFor: 2, mostReads: 30},
	} {
		times, ranges := map[ops.TopicPartition]time.Time{}, []ops.OffsetRange{}
		for id := range int32(queuedPartitions) {
			key := ops.TopicPartition{Topic: c.topic, Partition: id}
			times[key], ranges = time.Now(), append(ranges, ops.OffsetRange{TopicPartition: key, To: 1})
		}
		for _, kind := range []string{"search", "fetch"} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				broker := &queueingBroker{room: c.room, fullFor: c.fullFor}
				cluster := connect(t, "", serve(t, broker.handle))
				var answered int
				if kind == "search" {
					found, err := cluster.OffsetsAt(t.Context(), times)
					if err != nil {
						t.Fatal(err)
					}
					answered = len(found)
				} else {
					// The logs are empty, so each range comes back as beyond the end.
					unread, err := cluster.ReadRecords(t.Context(), ranges, nil)
					if err != nil {
						t.Fatal(err)
					}
					answered = len(unread)
				}
				broker.mutex.Lock()
				defer broker.mutex.Unlock()
				if answered != queuedPartitions || broker.reads > c.mostReads || broker.mostQueued > 50 {
					t.Errorf("%d partitions were answered in %d requests, with up to %d remote reads each", answered, broker.reads, broker.mostQueued)
				}
			})
		}
	}
}
