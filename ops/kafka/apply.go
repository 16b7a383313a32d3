package kafka

import (
	"context"
	"errors"
	"fmt"

	"kops/ops"
)

// Apply implements ops.Cluster. Actions of one kind go together, and kinds in the order that they first appear.
func (c *Cluster) Apply(ctx context.Context, actions []ops.Action) []ops.Result {
	results := make([]ops.Result, len(actions))
	for first, action := range actions {
		if results[first].Outcome != "" {
			continue
		}
		var batch []ops.Action
		var places []int
		for i, other := range actions {
			if other.Kind() == action.Kind() {
				batch, places = append(batch, other), append(places, i)
			}
		}
		for i, err := range c.applyKind(ctx, batch) {
			results[places[i]] = resultOf(err)
		}
	}
	return results
}

func (c *Cluster) applyKind(ctx context.Context, batch []ops.Action) []error {
	performer, known := performers[batch[0].Kind()]
	if !known {
		return repeat(fmt.Errorf("%w to %s", errUnsupported, batch[0]), len(batch))
	}
	c.mutex.Lock()
	unmapped := c.brokers == nil
	c.mutex.Unlock()
	if unmapped {
		if _, err := c.fetchMetadata(ctx, []string{}); err != nil {
			return repeat(notSentError{err}, len(batch))
		}
	}
	return performer.send(c, ctx, batch)
}

func repeat(err error, count int) []error {
	errs := make([]error, count)
	for i := range errs {
		errs[i] = err
	}
	return errs
}

var errUnanswered = errors.New("the reply does not mention it")

// orUnanswered is the error that an item starts with, so that silence about it is never success.
func orUnanswered(err error) error {
	if err == nil {
		return errUnanswered
	}
	return err
}

// partitionErrors collects a reply's errors by partition.
type partitionErrors map[ops.TopicPartition]error

func (p partitionErrors) set(topic string, partition int32, err error) {
	p[ops.TopicPartition{Topic: topic, Partition: partition}] = err
}

// inOrder returns each partition's error, given the error of the request as a whole.
func (p partitionErrors) inOrder(keys []ops.TopicPartition, whole error) []error {
	errs := repeat(orUnanswered(whole), len(keys))
	for i, key := range keys {
		if err, answered := p[key]; answered && whole == nil {
			errs[i] = err
		}
	}
	return errs
}
