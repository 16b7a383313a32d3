package nodes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kops/ops"
	"kops/plans"
	"kops/plans/placement"
	"kops/runbooks/replicas"
)

// DecommissionScope is what planning and reviewing a decommission read.
var DecommissionScope = ops.Scope{Parts: replicas.ReassignScope.Parts | ops.PartLiveness | ops.PartRecovery}

// CodeTooFewBrokers refuses to leave a cluster that could not create its topics.
var CodeTooFewBrokers = ops.Define("too-few-brokers", ops.Rule{
	Title: "Too few brokers would remain for new topics", Level: ops.Refuse,
	Remedy: "Add a broker first, or lower the setting.",
})

var checkRoom = ops.NewCheck("Enough brokers remain", CodeTooFewBrokers, ops.CodeTooManyReplicas)

// CodeControllerStaysRegistered warns of a registration that this Kafka cannot remove.
var CodeControllerStaysRegistered = ops.Define("controller-stays-registered", ops.Rule{
	Title: "The node will stay registered as a controller", Level: ops.Warn,
	Remedy: "Before each finalization, start a controller with its id on the new release, without auto-join, and stop it again.",
})

func registrationRemedy(id ops.BrokerID) string {
	return fmt.Sprintf("Before you finalize a newer release, briefly run a node on that release with node.id=%d, process.roles=controller and auto-join off. "+
		"Once metadata.version is 4.4-IV2, kafka-cluster.sh unregister-controller --id %d removes it for good", id, id)
}

// factorKeys holds the settings that size topics yet to be made, each with the internal topic that it is for.
var factorKeys = []struct{ key, topic string }{
	{ops.DefaultFactorKey, ""},
	{ops.OffsetsFactorKey, "__consumer_offsets"},
	{ops.TransactionsFactorKey, "__transaction_state"},
	{ops.ShareStateFactorKey, "__share_group_state"},
}

// PlanDecommission fills in a decommission of these brokers, whose options are
// already set. When the replicas cannot be placed, it returns every finding instead.
func PlanDecommission(s *ops.Snapshot, d Decommission, leaving []ops.BrokerID) (Decommission, []ops.Finding, error) {
	unseen := ops.Unchecked(s, ops.PartMoves)
	// Without the quorum, a voter would be planned as a plain broker.
	if s.Quorum == nil && s.Features[ops.MetadataVersion] > 0 && !d.DrainOnly {
		unseen = append(unseen, ops.Unchecked(s, ops.PartQuorum)...)
	}
	if len(unseen) > 0 {
		return d, unseen, nil
	}
	d.ZooKeeper = s.IsZooKeeper()
	var live []ops.BrokerID
	for _, id := range leaving {
		broker := s.Broker(id)
		if broker == nil {
			// Before Kafka 4.0, a broker that is down and holds nothing cannot be seen, and may still be registered.
			if s.ListsDownBrokers || d.ZooKeeper || d.DrainOnly {
				return d, nil, plans.CheckBrokers(s, leaving)
			}
			broker = &ops.Broker{ID: id, Down: true}
		}
		voter := s.Quorum.Voter(id)
		d.Nodes = append(d.Nodes, ops.Node{ID: id, Address: broker.Address, Rack: broker.Rack, Broker: true, Controller: voter != nil})
		if !d.DrainOnly {
			d.planController(s, broker, voter)
		}
		if !broker.Down {
			live = append(live, id)
		}
		if !broker.Down && s.CanCordon() && broker.Configs[ops.CordonKey] != "*" {
			cordon := ops.SetConfig{Resource: ops.OfBroker(id), Key: ops.CordonKey, From: broker.Configs.Value(ops.CordonKey), To: new("*")}
			d.Cordons = append(d.Cordons, cordon)
		}
	}
	if len(live) > 0 {
		// ZooKeeper would not finish the reorder of a partition that lacks a replica.
		d.HandOff = slices.DeleteFunc(placement.HandOffForDrain(s, leaving), func(reorder ops.Move) bool {
			partition := reorder.Lookup(s)
			return partition.IsTroubled() || (partition.Leader == reorder.To[0] && reorder.From[0] == reorder.To[0])
		})
	}
	result, refusals, err := d.placeDrain(s.Reordered(d.HandOff))
	if len(refusals) > 0 {
		refusals = slices.Concat(refusals, d.onlyCopies(s), d.Preflight(s))
	}
	d.Moves = result.Moves
	return d, refusals, err
}

// planController adds what it takes for a broker that is also a controller to leave. It need not be a voter.
func (d *Decommission) planController(s *ops.Snapshot, broker *ops.Broker, voter *ops.Voter) {
	if voter != nil {
		d.Voters = append(d.Voters, ops.RemoveVoter{ID: broker.ID, DirectoryID: voter.DirectoryID})
	}
	if voter != nil && s.AutoJoins(broker.ID) {
		d.AutoJoining = append(d.AutoJoining, broker.ID)
	}
	isController := voter != nil || strings.Contains(broker.Settings[ops.RolesKey].Value, "controller")
	if isController && s.RegistersControllers() {
		d.Controllers, d.UnregistersControllers = append(d.Controllers, broker.ID), s.CanUnregisterControllers()
	}
}

// stayRegistered returns the controllers whose registration the run cannot remove.
func (d Decommission) stayRegistered() []ops.BrokerID {
	if d.UnregistersControllers {
		return nil
	}
	ids := slices.Clone(d.Controllers)
	// Older plans list only the voters.
	for _, removal := range d.Voters {
		ids = mark(ids, removal.ID, true)
	}
	return ids
}

// controllers judges the stops that come before a voter's removal, and warns of the registrations that will stay.
func (d Decommission) controllers(s *ops.Snapshot) []ops.Finding {
	var findings []ops.Finding
	// Where the removals themselves are refused, that says it all.
	removals := ops.Guard(s, ops.Batch(d.Voters), ops.Job{})
	isTolerance := func(f ops.Finding) bool { return f.Code == ops.CodeQuorumTolerance }
	if len(d.AutoJoining) > 0 && len(slices.DeleteFunc(removals, isTolerance)) == 0 {
		findings = slices.DeleteFunc(ops.JudgeVoterStop(s, d.AutoJoining[0]), isTolerance)
	}
	for _, id := range d.stayRegistered() {
		finding := CodeControllerStaysRegistered.On(id.String(),
			"this cluster cannot unregister controller %d, so its release will block the finalization of any newer one", id)
		findings = append(findings, finding.WithRemedy(registrationRemedy(id)+"."))
	}
	return findings
}

// placeDrain prefers the plan that gives each broker the same to receive, which
// is the quickest, unless that leaves a disk clearly fuller than it need be.
func (d Decommission) placeDrain(s *ops.Snapshot) (placement.Result, []ops.Finding, error) {
	const slack = 1.05
	request := d.drainRequest(s, nil)
	even, refusals, err := replicas.Place(s, request)
	if err != nil || len(refusals) > 0 || d.Pace.Throttle == ops.Unlimited {
		return even, refusals, err
	}
	request.ThrottleAware = true
	quick, refusals, err := replicas.Place(s, request)
	fullest := plans.EffectOf(s, quick.Moves).FullestReceiver()
	if err != nil || len(refusals) > 0 || fullest > slack*plans.EffectOf(s, even.Moves).FullestReceiver() {
		return even, nil, nil
	}
	return quick, nil, nil
}

// drainRequest lets the planner lose a rack, so that the guard can name the partitions and the operator can waive it.
func (d Decommission) drainRequest(s *ops.Snapshot, topics []string) placement.Request {
	request := placement.Request{Topics: topics, ReplaceWith: d.ReplaceWith, AllowFewerRacks: true}
	request.Drain = slices.DeleteFunc(d.Leaving(), func(id ops.BrokerID) bool { return s.Broker(id) == nil && d.ReplaceWith == nil })
	if len(request.Drain) == 0 {
		request.Topics, request.LeadersOnly = []string{}, true
	}
	return request
}

// onlyCopies names the partitions whose records are on the leaving brokers alone, and out of reach.
func (d Decommission) onlyCopies(s *ops.Snapshot) []ops.Finding {
	var findings []ops.Finding
	leaving := d.Leaving()
	for topic, partition := range s.Partitions() {
		if !partition.IsOffline() || len(ops.Without(partition.Replicas, leaving)) == len(partition.Replicas) {
			continue
		}
		key, remedy := topic.Key(partition), "Start that broker to save the records."
		finding := ops.CodeOffline.OnPartition(key, "is offline, and its only current copy is on broker %s", ops.JoinBrokers(partition.LastInSync()))
		if len(partition.LastInSync()) == 0 {
			finding = ops.CodeOffline.OnPartition(key, "is offline, and none of its replicas on %s is known to be current", ops.JoinBrokers(partition.Replicas))
			remedy = "Start those brokers to save the records."
		}
		finding.Remedy = remedy + " If they are lost, delete the topic, or elect another replica with kops elect-leaders --unclean."
		findings = append(findings, finding)
	}
	return findings
}

// Preflight implements Procedure. It judges the whole set of brokers together.
func (d Decommission) Preflight(s *ops.Snapshot) []ops.Finding {
	handedOff := s.Reordered(d.HandOff)
	return slices.Concat(
		d.health(s, len(d.Moves) > 0 && ops.OnlyRepairs(handedOff, d.Moves)),
		ops.Guard(s, slices.Concat(ops.Batch(d.HandOff), ops.Batch(d.Voters)), ops.Job{}),
		replicas.Reassign{Pace: d.Pace, Moves: d.Moves}.Preflight(handedOff),
		d.room(s),
		d.controllers(s),
		d.unseeableStops(s),
	)
}

// health leaves partitions to the guard of the moves, which knows what they repair.
func (d Decommission) health(s *ops.Snapshot, repairing bool) []ops.Finding {
	var findings []ops.Finding
	for _, finding := range ops.Health(s) {
		ofBroker := finding.Code == ops.CodeBrokerDown || finding.Code == ops.CodeLogDirOffline
		leaving := slices.ContainsFunc(d.Nodes, func(node ops.Node) bool { return node.ID.String() == finding.Subject })
		switch {
		case finding.Topic != "" || (ofBroker && leaving):
		case ofBroker && repairing:
			findings = append(findings, finding.At(ops.Warn))
		case finding.Code == ops.CodeUnchecked && strings.HasPrefix(finding.Subject, ops.PartRecovery.String()):
			// The eligible leader replicas only make a refusal clearer, so no drain waits for them.
			findings = append(findings, finding.At(ops.Warn))
		default:
			findings = append(findings, finding)
		}
	}
	return findings
}

// room checks the brokers that remain against the replica ceiling, and against the factors of topics yet to be made.
func (d Decommission) room(s *ops.Snapshot) []ops.Finding {
	s.Checked(checkRoom)
	var findings []ops.Finding
	for _, broker := range plans.EffectOf(s, d.Moves).Brokers {
		if broker.After.Replicas > max(ops.ReplicaCeiling, broker.Before.Replicas) {
			finding := ops.CodeTooManyReplicas.OnBroker(broker.ID, "would hold %s", ops.Count(broker.After.Replicas, "replica"))
			findings = append(findings, finding.At(ops.Refuse))
		}
	}
	remaining := slices.DeleteFunc(slices.Clone(s.Brokers), func(b ops.Broker) bool { return !b.CanReceive() || slices.Contains(d.Leaving(), b.ID) })
	if len(remaining) == 0 {
		return append(findings, CodeTooFewBrokers.On(ops.WholeCluster, "no broker would remain"))
	}
	for _, factor := range factorKeys {
		needed := 0
		for _, broker := range remaining {
			value, _ := strconv.Atoi(broker.Settings[factor.key].Value) // a Kafka without the setting needs none
			needed = max(needed, value)
		}
		if needed > len(remaining) && s.Topic(factor.topic) == nil {
			finding := CodeTooFewBrokers.On(factor.key, "%s is %d, and %s would remain", factor.key, needed, ops.Count(len(remaining), "broker"))
			findings = append(findings, finding)
		}
	}
	return findings
}
