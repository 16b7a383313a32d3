package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"kops/ops"
)

// Kafka leaves a topic that the principal may not describe out of a listing,
// without a word. This file finds such topics, so that silence is not taken for absence.

// deniedTopics asks by name, which tells a topic that is denied from one being created or deleted.
func (c *Cluster) deniedTopics(ctx context.Context, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	response, err := c.fetchMetadata(ctx, names)
	if err != nil {
		return nil, err
	}
	var denied []string
	for _, topic := range response.Topics {
		if topic.ErrorCode == kerr.TopicAuthorizationFailed.Code {
			denied = append(denied, valueOf(topic.Topic))
		}
	}
	slices.Sort(denied)
	return denied, nil
}

func errHidden(names []string) error {
	return fmt.Errorf("this principal needs Describe on topic %s", ops.Some(names))
}

// findHidden records which of the topics that are on disk and not in the metadata are denied.
func (r *reading) findHidden(ctx context.Context, unlisted map[string][]ops.BrokerID) {
	denied, err := r.deniedTopics(ctx, slices.Collect(maps.Keys(unlisted)))
	if err != nil {
		r.miss(ops.PartDisks, "", errors.Join(errors.New("some logs belong to no visible topic"), err))
	}
	r.write(func(s *ops.Snapshot) {
		for _, name := range denied {
			s.Hidden = append(s.Hidden, ops.HiddenTopic{Name: name, Brokers: slices.Sorted(slices.Values(unlisted[name]))})
		}
	})
}

// checkNamedTopics fails if a topic in the scope is denied. It would otherwise look deleted.
func (r *reading) checkNamedTopics(ctx context.Context) error {
	absent := slices.DeleteFunc(slices.Clone(r.scope.Topics), func(name string) bool { return r.visible[name] != nil })
	denied, err := r.deniedTopics(ctx, absent)
	if len(denied) > 0 {
		return fmt.Errorf("%w; without it, Kafka does not even say whether a topic exists", errHidden(denied))
	}
	return err
}

// checkMovingTopics records a gap for moves that the controller lists and the snapshot cannot show.
func (r *reading) checkMovingTopics(ctx context.Context, listed map[ops.TopicPartition]listedMove) {
	absent := map[string]bool{}
	for key := range listed {
		if r.visible[key.Topic] == nil {
			absent[key.Topic] = true
		}
	}
	denied, err := r.deniedTopics(ctx, slices.Collect(maps.Keys(absent)))
	if len(denied) > 0 {
		err = fmt.Errorf("some are of topics that are hidden: %w", errHidden(denied))
	}
	if err != nil {
		r.miss(ops.PartMoves, "", err)
	}
}

// unusedTopic is a name that only an ACL on all topics covers.
const unusedTopic = "__kops-permission-check"

// checkSeesAllTopics stands in for the brokers' disks where those cannot be read. It cannot see a Deny on one topic.
func (r *reading) checkSeesAllTopics(ctx context.Context, part ops.Part) {
	denied, err := r.deniedTopics(ctx, []string{unusedTopic})
	if len(denied) > 0 {
		err = errors.New("this principal may not see every topic; it needs Describe on topic *")
	}
	if err != nil {
		r.miss(part, "", err)
	}
}
