package main

import (
	"cmp"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/view"
	"kops/ops"
	"kops/plans"
	"kops/plans/placement"
	"kops/runbooks"
	"kops/runbooks/replicas"
)

type generateOptions struct {
	topicOptions
	topicsFile, out              *cmdline.Value[string]
	brokers, drain               *cmdline.Value[[]ops.BrokerID]
	factor                       *cmdline.Value[int]
	maxBytes                     *cmdline.Value[int64]
	leadersOnly, allowFewerRacks *cmdline.Value[bool]
	throttle                     *cmdline.Value[ops.Rate]
}

func declareGenerateOptions(flags *cmdline.Set) generateOptions {
	return generateOptions{
		topicOptions:    declareTopicOptions(flags, onlyTheseTopics),
		topicsFile:      flags.Text("topics-to-move-json-file", "only the topics in Kafka's topics `FILE`"),
		brokers:         flags.Brokers("brokers", "place replicas only on these broker `IDS`", cmdline.Alias("broker-list")),
		drain:           flags.Brokers("drain", "empty these broker `IDS`, and copy nothing else"),
		factor:          flags.Count("replication-factor", "give each partition `N` replicas"),
		maxBytes:        cmdline.Parsed(flags, "max-bytes", plans.ParseSize, "copy at most `SIZE`, where it helps the most"),
		leadersOnly:     flags.Switch("leaders-only", "even out leaders, which copies nothing"),
		allowFewerRacks: flags.Switch("allow-fewer-racks", "plan a drain that weakens the rack spread; executing it needs a waiver"),
		throttle:        declareThrottle(flags, "estimate the time at `RATE` (default: 50MB/s)"),
		out:             flags.Text("out", "save the plan to `FILE`", cmdline.Is(cmdline.WritesFile)),
	}
}

func generateCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "reassign generate", Summary: "Plan an even placement, with the least copying",
		About:   "It starts from today's placement, and evens out racks, disks, replicas and leaders together. It changes nothing.",
		Example: "reassign generate --drain 4 --out plan.json",
	})
	return c.onCluster(declareGenerateOptions(c.Flags).run)
}

func (o generateOptions) run(s *session) error {
	throttle, err := o.throttle.GetOr(s.target.Throttle())
	if err != nil {
		return err
	}
	snapshot, result, err := o.place(s)
	if err != nil {
		return err
	}
	text, err := plans.Reassignment{ClusterID: snapshot.ClusterID, Moves: result.Moves}.Encode()
	if err != nil {
		return err
	}
	if o.out.IsSet() {
		if err := plans.WriteFile(o.out.Get(), text); err != nil {
			return err
		}
	}
	reassign := replicas.Reassign{Pace: replicas.Pace{Throttle: cmp.Or(throttle, replicas.DefaultThrottle)}, Moves: result.Moves}
	report := view.Generated{
		ClusterID: snapshot.ClusterID, Effect: plans.EffectOf(snapshot, result.Moves), FloorBytes: result.FloorBytes,
		Notes: result.Notes, Findings: reassign.Preflight(snapshot), File: o.out.Get(), Plan: text,
	}
	return show(s, report, func(p view.Page) { p.ShowGenerated(report, reassign, o.throttle.Text()) })
}

func (o generateOptions) place(s *session) (snapshot *ops.Snapshot, result placement.Result, err error) {
	if err := cmp.Or(
		cmdline.Rule(o.maxBytes.IsSet() && o.maxBytes.Get() == 0, "--max-bytes must be above 0; to copy nothing, use --leaders-only"),
		cmdline.Exclusive(o.topics, o.topicsFile),
	); err != nil {
		return nil, result, err
	}
	include := o.topics.Get()
	if o.topicsFile.IsSet() {
		if include, err = plans.ReadTopicsToMove(o.topicsFile.Get()); err != nil {
			return nil, result, plans.Invalid("--%s: %w", o.topicsFile.Name(), err)
		}
	}
	scope := ops.Scope{Parts: ops.PartHealth &^ ops.PartQuorum}
	if !cmdline.AnySet(o.topics, o.topicsFile) {
		scope.Reach = ops.EveryTopic
	}
	if snapshot, err = s.observeMoves(scope); err != nil {
		return nil, result, err
	}
	request := placement.Request{
		Brokers: o.brokers.Get(), Drain: o.drain.Get(), ReplicationFactor: o.factor.Get(),
		MaxBytes: o.maxBytes.Get(), LeadersOnly: o.leadersOnly.Get(), AllowFewerRacks: o.allowFewerRacks.Get(),
	}
	if request.Topics, err = plans.SelectTopics(snapshot, include, o.exclude.Get()); err != nil {
		return nil, result, err
	}
	result, refusals, err := replicas.Place(snapshot, request)
	return snapshot, result, cmp.Or(runbooks.Refusal(refusals...), err)
}

// observeMoves refuses to plan without the moves in progress, since a replica list may then be only temporary.
func (s *session) observeMoves(scope ops.Scope) (*ops.Snapshot, error) {
	snapshot, err := s.observe(scope)
	if err != nil {
		return nil, err
	}
	return snapshot, runbooks.Refusal(ops.Unchecked(snapshot, ops.PartMoves)...)
}
