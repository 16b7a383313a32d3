package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// ValidateTopic implements ops.Live.
func (c *Cluster) ValidateTopic(ctx context.Context, action ops.Action) ops.Result {
	switch action := action.(type) {
	case ops.CreateTopic:
		return resultOf(c.createTopic(ctx, action, true))
	case ops.AddPartitions:
		return resultOf(c.addPartitions(ctx, action, true))
	}
	return resultOf(fmt.Errorf("%w to validate: %s", errUnsupported, action))
}

func (c *Cluster) createTopic(ctx context.Context, create ops.CreateTopic, validateOnly bool) error {
	if create.Partitions > math.MaxInt32 || create.Factor > math.MaxInt16 {
		return kerr.InvalidRequest
	}
	topic := kmsg.NewCreateTopicsRequestTopic()
	topic.Topic, topic.NumPartitions, topic.ReplicationFactor = create.Topic, int32(create.Partitions), int16(create.Factor)
	for _, key := range slices.Sorted(maps.Keys(create.Configs)) {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: create.Configs.Value(key)})
	}
	return c.sendCreateTopic(ctx, topic, validateOnly)
}

func (c *Cluster) sendCreateTopic(ctx context.Context, topic kmsg.CreateTopicsRequestTopic, validateOnly bool) error {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics, request.TimeoutMillis, request.ValidateOnly = append(request.Topics, topic), brokerTimeoutMillis, validateOnly
	// Version 0 would drop ValidateOnly, and create the topic.
	return askAboutOne(ctx, c, request, versions{1, 7}, func(response *kmsg.CreateTopicsResponse) error {
		if len(response.Topics) != 1 {
			return errUnanswered
		}
		return brokerError(response.Topics[0].ErrorCode, response.Topics[0].ErrorMessage)
	})
}

func (c *Cluster) addPartitions(ctx context.Context, add ops.AddPartitions, validateOnly bool) error {
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: add.Topic, Count: int32(min(add.To, math.MaxInt32))}}
	request.TimeoutMillis, request.ValidateOnly = brokerTimeoutMillis, validateOnly
	return askAboutOne(ctx, c, request, versions{0, 3}, func(response *kmsg.CreatePartitionsResponse) error {
		if len(response.Topics) != 1 {
			return errUnanswered
		}
		return brokerError(response.Topics[0].ErrorCode, response.Topics[0].ErrorMessage)
	})
}

// askAboutOne sends the controller a request about one topic, whose error is the only one in the reply.
func askAboutOne[R kmsg.Response](ctx context.Context, c *Cluster, request kmsg.Request, allowed versions, errorOf func(R) error) error {
	response, err := sendToController(ctx, c, request, allowed, func(response R) int16 {
		if errors.Is(errorOf(response), kerr.NotController) {
			return kerr.NotController.Code
		}
		return 0
	})
	if err != nil {
		return err
	}
	return errorOf(response)
}
