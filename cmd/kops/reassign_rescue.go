package main

import (
	"cmp"
	"slices"

	"kops/cmd/kops/internal/cmdline"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/replicas"
)

// declarePreserveThrottles accepts Kafka's name for what verify and cancel always do here.
func declarePreserveThrottles(flags *cmdline.Set) {
	flags.Switch("preserve-throttles", "", cmdline.Hidden())
}

type cancelOptions struct {
	file *cmdline.Value[string]
	topicOptions
}

func cancelCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "reassign cancel", Summary: "Stop moves in progress, and restore their replica order",
		About:   "It needs no lock. A run that is driving the moves notices, restores its throttles and stops.",
		Example: "reassign cancel --topics orders --execute",
	})
	o := cancelOptions{declarePlan(c.Flags), declareTopicOptions(c.Flags, onlyTheseTopics)}
	declarePreserveThrottles(c.Flags)
	return c.changing(o.plan, dryRunFirst)
}

func (o cancelOptions) plan(s *session) (*proposal, error) {
	var plan plans.Reassignment
	if o.file.IsSet() {
		var err error
		if plan, err = readPlan(o.file); err != nil {
			return nil, err
		}
	}
	scope := replicas.CancelScope
	if cmdline.AnySet(o.file, o.topics) {
		scope.Reach = ops.VisibleTopics
	}
	snapshot, err := s.observeMoves(scope)
	if err != nil {
		return nil, err
	}
	selected, err := o.selectIn(snapshot)
	if err != nil {
		return nil, err
	}
	planned := ops.NewJob(plan.Moves)
	moving := slices.DeleteFunc(ops.MovesInProgress(snapshot), func(move ops.Move) bool {
		_, isSelected := slices.BinarySearch(selected, move.Topic)
		return !isSelected || (o.file.IsSet() && !planned.Owns(move.TopicPartition, move.Lookup(snapshot)))
	})
	p := proposalOf(replicas.PlanCancel(snapshot, moving, append(plan.Moves, s.operator.UnfinishedMoves()...)), snapshot)
	p.ClusterID, p.Findings = plan.ClusterID, ops.UnseenCopies(snapshot, selected)
	return p, nil
}

type throttleOptions struct {
	rate    *cmdline.Value[ops.Rate]
	clear   *cmdline.Value[bool]
	brokers *cmdline.Value[[]ops.BrokerID]
	topics  *cmdline.Value[[]string]
}

func throttleCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "reassign throttle", Summary: "Change the rate of the moves in progress, or clear throttles",
		About:   "It needs no lock. A run that is driving the moves takes the new rate as its own.",
		Example: "reassign throttle --rate 200MB/s --execute",
	})
	o := throttleOptions{
		rate:    cmdline.Parsed(c.Flags, "rate", plans.ParseRate, "the new `RATE` for each broker, such as 200MB/s, or none", cmdline.Alias("throttle")),
		clear:   c.Flags.Switch("clear", "remove throttles that are left over"),
		brokers: c.Flags.Brokers("brokers", "with --clear, only those of these broker `IDS`", cmdline.Alias("broker")),
		topics:  declareTopics(c.Flags, "with --clear, only those of these `TOPICS`"),
	}
	return c.changing(o.plan, dryRunFirst)
}

func (o throttleOptions) plan(s *session) (*proposal, error) {
	if err := cmp.Or(
		cmdline.Require(o.rate, o.clear),
		cmdline.Exclusive(o.rate, o.clear), cmdline.Exclusive(o.rate, o.brokers), cmdline.Exclusive(o.rate, o.topics),
	); err != nil {
		return nil, err
	}
	reach := replicas.Throttle{Rate: o.rate.Get()}.Reach()
	if !cmdline.AnySet(o.rate, o.brokers, o.topics) {
		reach = ops.EveryTopic
	}
	snapshot, err := s.observeMoves(replicas.ThrottleScope.Reaching(reach))
	if err != nil {
		return nil, err
	}
	if o.rate.IsSet() {
		throttle, err := replicas.PlanRate(snapshot, o.rate.Get())
		return proposalOf(throttle, snapshot), err
	}
	var selected []string
	if o.topics.IsSet() {
		if selected, err = plans.SelectTopics(snapshot, o.topics.Get(), nil); err != nil {
			return nil, err
		}
	}
	return proposalOf(replicas.PlanClear(snapshot, o.brokers.Get(), selected), snapshot), plans.CheckBrokers(snapshot, o.brokers.Get())
}
