package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// A broker queues one task for each tiered partition that is searched by time, and for each that
// is fetched from remote storage. All its clients share that queue, which holds 100 tasks unless
// remote.log.reader.max.pending.tasks says otherwise.

const (
	// remoteReadsAtOnce leaves most of the default queue to the broker's consumers.
	remoteReadsAtOnce = 32
	// remoteTimeout is how long a broker may turn down every search.
	remoteTimeout = 20 * time.Second
)

// mayBeFullQueue recognizes the answer to a task that did not fit. Kafka has no error code for that.
func mayBeFullQueue(err error) bool { return errors.Is(err, kerr.UnknownServerError) }

// untieredTopics remembers which topics are known to need no remote reads.
type untieredTopics struct {
	mutex sync.Mutex
	// byName has an entry for each topic that was asked about. It is false if the answer is unknown.
	byName map[string]bool
}

func (u *untieredTopics) get(name string) (untiered, asked bool) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	untiered, asked = u.byName[name]
	return untiered, asked
}

func (u *untieredTopics) set(name string, untiered bool) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.byName == nil {
		u.byName = map[string]bool{}
	}
	u.byName[name] = untiered
}

// mayBeTiered is true of every topic whose settings have not shown otherwise.
func (c *Cluster) mayBeTiered(topic string) bool {
	untiered, _ := c.untiered.get(topic)
	return !untiered
}

// learnTiering asks once which of these partitions' topics are tiered. It asks
// nothing about so few partitions that they fit in the queue either way.
func (c *Cluster) learnTiering(ctx context.Context, keys []ops.TopicPartition) {
	if len(keys) <= remoteReadsAtOnce {
		return
	}
	var unasked []string
	for name := range byTopic(keys) {
		if _, asked := c.untiered.get(name); !asked {
			unasked = append(unasked, name)
		}
	}
	for names := range slices.Chunk(unasked, resourcesPerRequest) {
		for _, name := range names {
			c.untiered.set(name, false)
		}
		response, err := askAny[*kmsg.DescribeConfigsResponse](ctx, c, func() kmsg.Request { return describeTiering(names) }, configVersions)
		if err != nil {
			return // Reading the topics as if they were tiered only takes more requests.
		}
		for _, described := range response.Resources {
			_, settings := settingsOf(described, ops.FromTopic)
			tiered := strings.EqualFold(settings[ops.TieringKey].Value, "true")
			c.untiered.set(described.ResourceName, described.ErrorCode == 0 && !tiered)
		}
	}
}

func describeTiering(topics []string) kmsg.Request {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, name := range topics {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name, ConfigNames: []string{ops.TieringKey},
		})
	}
	return request
}

// searchLeader asks one leader for offsets. What needs no remote read goes in one request. The
// rest goes a few partitions at a time, and fewer still once the broker's queue has been full.
func (c *Cluster) searchLeader(
	ctx context.Context, id ops.BrokerID, keys []ops.TopicPartition, wanted map[ops.TopicPartition]int64, allowed versions,
) map[ops.TopicPartition]offsetAnswer {
	var local, remote []ops.TopicPartition
	for _, key := range keys {
		if isTime(wanted[key]) && c.mayBeTiered(key.Topic) {
			remote = append(remote, key)
		} else {
			local = append(local, key)
		}
	}
	answers := make(map[ops.TopicPartition]offsetAnswer, len(keys))
	atOnce, answeredAt := remoteReadsAtOnce, time.Now()
	for len(local)+len(remote) > 0 {
		count := min(atOnce, len(remote))
		batch := slices.Concat(local, remote[:count])
		local, remote = nil, remote[count:]
		maps.Copy(answers, c.askReplica(ctx, id, consumerReplica, batch, wanted, allowed))

		var turnedDown []ops.TopicPartition
		var failure error
		for _, key := range batch {
			switch err := answers[key].err; {
			case isTime(wanted[key]) && mayBeFullQueue(err):
				turnedDown = append(turnedDown, key)
				c.untiered.set(key.Topic, false) // It may have become tiered since it was asked about.
			case isUnanswered(err):
				failure = err
			default:
				answeredAt = time.Now()
			}
		}
		remote = append(remote, turnedDown...)
		switch {
		case failure != nil:
			// Each further request would wait for its own time-out.
		case len(turnedDown) == 0:
			atOnce = min(remoteReadsAtOnce, atOnce+1)
		case len(turnedDown) < len(batch):
			atOnce = max(1, atOnce/2)
		case time.Since(answeredAt) > remoteTimeout:
			failure = remoteReadError(id)
		default:
			atOnce = max(1, atOnce/2)
			failure = sleep(ctx, retryDelay)
		}
		if failure != nil {
			for _, key := range remote {
				answers[key] = offsetAnswer{err: failure}
			}
			break
		}
	}
	return answers
}

// isTime tells a search by time from the timestamps that have a meaning of their own, which never wait for remote storage.
func isTime(timestamp int64) bool { return timestamp >= 0 }

// isUnanswered tells a request that failed from an error in the broker's answer.
func isUnanswered(err error) bool {
	_, fromBroker := errors.AsType[*kerr.Error](err)
	return err != nil && !fromBroker
}

func remoteReadError(id ops.BrokerID) error {
	return &explainedError{kerr.UnknownServerError, "broker " + id.String() + " keeps turning the read down, as it does when its queue of " +
		"remote reads is full (remote.log.reader.max.pending.tasks) or its remote storage fails; its log says why"}
}

// withinRemoteQueue returns the ranges that one fetch may ask a leader for. The others wait for a later round.
func (c *Cluster) withinRemoteQueue(ranges []ops.OffsetRange, atOnce int) []ops.OffsetRange {
	var allowed []ops.OffsetRange
	for _, wanted := range ranges {
		switch {
		case !c.mayBeTiered(wanted.Topic):
			allowed = append(allowed, wanted)
		case atOnce > 0:
			allowed = append(allowed, wanted)
			atOnce--
		}
	}
	return allowed
}
