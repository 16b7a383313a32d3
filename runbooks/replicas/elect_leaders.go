package replicas

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"kops/ops"
	"kops/plans"
	"kops/plans/placement"
	"kops/runbooks/engine"
)

// KindElectLeaders is the kind of ElectLeaders.
const KindElectLeaders engine.Kind = "elect-leaders"

// CodeCannotDemote names a partition whose leader must stay.
var CodeCannotDemote = ops.Define("cannot-demote", ops.Rule{
	Title: "Some partitions keep their leader", Level: ops.Warn,
	Remedy: "They are moving, are on a cordoned broker, or have no other replica in sync.",
})

// ElectScope is what planning and reviewing elections read.
var ElectScope = ops.Scope{Parts: ops.PartMoves | ops.PartDisks | ops.PartTopicConfigs}

// UncleanElectScope is what planning and reviewing unclean elections read.
var UncleanElectScope = ops.Scope{Parts: ElectScope.Parts | ops.PartRecovery | ops.PartQuorum}

// ElectLeaders holds preferred elections, after any reorders that demote brokers; or else unclean ones.
type ElectLeaders struct {
	AwayFrom  []ops.BrokerID `json:"away_from,omitempty"`
	Reorders  []ops.Move     `json:"reorders,omitempty"`
	Elections []ops.Elect    `json:"elections,omitempty"`
	// Kept lists the partitions that a demoted broker goes on leading.
	Kept      []ops.TopicPartition `json:"kept,omitempty"`
	Unclean   []ops.ElectUnclean   `json:"unclean,omitempty"`
	BatchSize int                  `json:"batch_size,omitzero"`
}

// PlanElections plans the preferred elections of the chosen partitions. With
// awayFrom, it demotes those brokers and leaves the leaders of other partitions alone.
func PlanElections(s *ops.Snapshot, chosen func(ops.TopicPartition) bool, awayFrom []ops.BrokerID) (ElectLeaders, error) {
	plan, preferred := ElectLeaders{AwayFrom: awayFrom}, map[ops.TopicPartition]ops.BrokerID{}
	if err := plans.CheckBrokers(s, awayFrom); err != nil {
		return plan, err
	}
	if len(awayFrom) > 0 {
		plan.Reorders = slices.DeleteFunc(placement.HandOff(s, awayFrom), func(reorder ops.Move) bool { return !chosen(reorder.TopicPartition) })
		for _, reorder := range plan.Reorders {
			preferred[reorder.TopicPartition] = reorder.To[0]
		}
	}
	for topic, partition := range s.Partitions() {
		elect, needed := ops.PreferredElection(topic, partition)
		to, reordered := preferred[elect.TopicPartition]
		if reordered {
			elect.To, needed = to, to != elect.From
		}
		demoted := slices.Contains(awayFrom, partition.Leader)
		switch {
		case !chosen(elect.TopicPartition) || (len(awayFrom) > 0 && !demoted && !reordered):
		case demoted && !reordered && (!needed || slices.Contains(awayFrom, elect.To) || !elect.IsPossible(s)):
			plan.Kept = append(plan.Kept, elect.TopicPartition)
		case needed:
			plan.Elections = append(plan.Elections, elect)
		}
	}
	return plan, nil
}

// PlanUncleanElections takes only partitions that are offline. Kafka elects the first replica
// that is up, so the one with the longest log is put first for the election.
func PlanUncleanElections(s *ops.Snapshot, partitions []ops.TopicPartition) (ElectLeaders, error) {
	var plan ElectLeaders
	for _, key := range partitions {
		if _, partition := s.Partition(key); !partition.IsOffline() {
			return plan, plans.Invalid("%s is led by broker %d; an unclean election is only for a partition that is offline", key, partition.Leader)
		}
		elect := ops.ElectUnclean{TopicPartition: key}
		plan.Unclean = append(plan.Unclean, elect)
		if reorder, helps := longestLogFirst(s, elect); helps {
			plan.Reorders = append(plan.Reorders, reorder)
		}
	}
	return plan, nil
}

// longestLogFirst returns the reorder that makes Kafka elect the longest log, and whether one is both needed and possible.
func longestLogFirst(s *ops.Snapshot, elect ops.ElectUnclean) (ops.Move, bool) {
	topic, partition := s.Partition(elect.TopicPartition)
	longest := elect.LongestLog(s)
	// ZooKeeper would not finish the reorder of a partition that is offline.
	if longest == ops.NoLeader || longest == elect.Candidate(s) || s.IsZooKeeper() {
		return ops.Move{}, false
	}
	first := []ops.BrokerID{longest}
	reorder := ops.Move{TopicPartition: elect.TopicPartition, TopicID: topic.ID, From: partition.Replicas,
		To: slices.Concat(first, ops.Without(partition.Replicas, first))}
	return reorder, !ops.AnyBlocks(ops.Guard(s, []ops.Action{reorder}, ops.Job{}))
}

// ordersRestored returns the moves that take back the reorders of unclean elections.
func (e ElectLeaders) ordersRestored() []ops.Move {
	restores := make([]ops.Move, len(e.Reorders))
	for i, reorder := range e.Reorders {
		restores[i] = reorder.Inverse().(ops.Move)
	}
	return restores
}

// Kind implements Procedure.
func (ElectLeaders) Kind() engine.Kind { return KindElectLeaders }

// Brief implements Procedure.
func (e ElectLeaders) Brief() engine.Brief {
	brief := engine.Brief{Title: "Elect " + ops.Count(len(e.Elections), "preferred leader"), Scope: ElectScope, Repeatable: len(e.Unclean) == 0}
	if len(e.AwayFrom) > 0 {
		brief.Title = "Move leadership away from broker " + ops.JoinBrokers(e.AwayFrom)
	}
	for _, elect := range e.Unclean {
		brief.Title, brief.Scope, brief.Final = "Hold "+ops.Count(len(e.Unclean), "unclean election"), UncleanElectScope, true
		brief.Irreversible = append(brief.Irreversible, engine.Irreversible{Name: elect.Topic, Consequence: fmt.Sprintf(
			"%s loses every record that its new leader lacks, acknowledged or not. The old leader drops them too when it returns", elect.TopicPartition)})
	}
	return brief
}

// Preflight implements Procedure.
func (e ElectLeaders) Preflight(s *ops.Snapshot) []ops.Finding {
	findings := ops.Guard(s, ops.Batch(e.Reorders), ops.Job{})
	if len(e.Unclean) > 0 {
		findings = append(findings, ops.Guard(s.Reordered(e.Reorders), ops.Batch(e.Unclean), ops.Job{})...)
	}
	for _, key := range e.Kept {
		findings = append(findings, CodeCannotDemote.OnPartition(key, "cannot be handed to another broker"))
	}
	return findings
}

// Steps implements Procedure.
func (e ElectLeaders) Steps() []engine.Step {
	if len(e.Unclean) > 0 {
		return e.uncleanSteps()
	}
	var steps []engine.Step
	if len(e.Reorders) > 0 {
		steps = append(steps, ReorderStep("reorder", "Put the demoted replicas last", e.Reorders))
	}
	planned := make(map[ops.TopicPartition]ops.BrokerID, len(e.Elections))
	for _, elect := range e.Elections {
		planned[elect.TopicPartition] = elect.To
	}
	elect := ElectPreferred("elect", ops.ScopeOf(ops.Batch(e.Elections)), func(_ *engine.History, elect ops.Elect) bool {
		to, previewed := planned[elect.TopicPartition]
		return previewed && to == elect.To
	})
	elect.Size = cmp.Or(e.BatchSize, elect.Size)
	return append(steps, elect.Step())
}

func (e ElectLeaders) uncleanSteps() []engine.Step {
	elect := engine.Ensure("elect-unclean", "Hold unclean elections", ops.Batch(e.Unclean))
	if len(e.Reorders) == 0 {
		return []engine.Step{elect}
	}
	return []engine.Step{
		ReorderStep("reorder", "Put the longest log first", e.Reorders),
		elect,
		ReorderStep("restore-order", "Restore the replica order", e.ordersRestored()),
	}
}

// Verify implements Procedure. An election that cannot be held is passed over, with a warning.
func (e ElectLeaders) Verify(s *ops.Snapshot, _ *engine.History) []ops.Finding {
	if len(e.Unclean) > 0 {
		return append(engine.NotShownBy(s, e.Unclean...), misplaced(s, e.ordersRestored())...)
	}
	findings := misplaced(s, e.Reorders)
	for _, elect := range e.Elections {
		_, partition := s.Partition(elect.TopicPartition)
		switch {
		case partition == nil || elect.Holds(s):
		case elect.IsPossible(s) && !partition.IsMoving():
			findings = append(findings, engine.CodeNotAsPlanned.OnPartition(elect.TopicPartition, "is led by broker %d, not %d", partition.Leader, elect.To))
		case slices.Contains(e.AwayFrom, partition.Leader):
			findings = append(findings, engine.CodeNotAsPlanned.OnPartition(elect.TopicPartition, "is still led by broker %d", partition.Leader))
		default:
			findings = append(findings, ops.AllAt(ops.Warn, ops.Guard(s, []ops.Action{elect}, ops.Job{}))...)
		}
	}
	return findings
}

// Reach implements Procedure.
func (ElectLeaders) Reach() ops.Reach { return ops.EveryMove }

// CheckPlan implements Procedure.
func (e ElectLeaders) CheckPlan() error {
	return cmp.Or(
		engine.Require(e.BatchSize >= 0, "batch_size is negative"),
		engine.CheckEach("reorders", e.Reorders, CheckReorder),
	)
}

// CheckLive implements Procedure.
func (ElectLeaders) CheckLive(context.Context, ops.Cluster, engine.Review) ([]ops.Finding, error) {
	return nil, nil
}

// Cleanup implements Procedure.
func (ElectLeaders) Cleanup() engine.Cleanup { return engine.Cleanup{} }

// UnseenLeaders keeps "nothing to elect" from being said of topics that were never seen. It is for a plan that speaks for all topics.
func UnseenLeaders(s *ops.Snapshot) []ops.Finding {
	// A silent broker must not keep leaders from moving off it.
	findings := ops.AllAt(ops.Warn, ops.Unchecked(s, ops.PartDisks))
	for _, hidden := range s.Hidden {
		findings = append(findings, ops.CodeHiddenTopics.On(hidden.Name,
			"topic %s has replicas on %s, and its leaders are unknown", hidden.Name, ops.JoinBrokers(hidden.Brokers)))
	}
	return findings
}
