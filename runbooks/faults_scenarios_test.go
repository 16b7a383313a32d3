package runbooks

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"kops/ops"
	"kops/ops/sim"
	"kops/plans/configs"
	"kops/plans/offsets"
	"kops/runbooks/engine"
	"kops/runbooks/groups"
	"kops/runbooks/nodes"
	"kops/runbooks/replicas"
	"kops/runbooks/settings"
	"kops/runbooks/topics"
)

// scenario is a procedure to take through a storm.
type scenario struct {
	name string
	// lasts is the longest storm: somewhat more than the procedure takes in a calm.
	lasts time.Duration
	// shape, if set, changes the cluster that the run begins on.
	shape func(*ops.Snapshot, *rand.Rand)
	plan  func(*operator) (engine.Procedure, error)
	// missed says what a run that is done has failed to do.
	missed func(*operator, engine.Procedure) string
}

func (s scenario) restarts() bool {
	return strings.HasPrefix(s.name, "restart") || s.name == "upgrade roll"
}

var scenarios = []scenario{
	{"reassign", 4 * time.Minute, maybeZooKeeper, planRandomMoves, missedMoves},
	{"decommission", 4 * time.Minute, maybeLeavingVoter, planLeaving(false), missedLeaving},
	{"decommission a dead broker", 4 * time.Minute, killLeavingBroker, planLeaving(false), missedLeaving},
	{"drain", 4 * time.Minute, nil, planLeaving(true), missedLeaving},
	{"restart", 8 * time.Minute, maybeZooKeeper, planRandomRestart(false, nil), missedRestarts},
	{"restart by rack", 6 * time.Minute, nil, planRandomRestart(true, nil), missedRestarts},
	{"upgrade roll", 10 * time.Minute, runRelease("4.0"), planRandomRestart(false, &nodes.Upgrade{Version: "4.3"}), missedRestarts},
	{"upgrade finalize", 20 * time.Second, runRelease("4.3"), planFinalization, missedFinalization},
	{"elect-leaders", 20 * time.Second, nil, planDemotion, missedDemotion},
	{"reset-offsets", 40 * time.Second, nil, planShift, missedShift},
	{"config and retention", time.Minute, nil, planSettings, missedSettings},
	{"topic create", 20 * time.Second, nil, planPayments, missedPartitions("payments", 4)},
	{"topic add-partitions", 20 * time.Second, nil, planGrowth, missedPartitions("orders", 5)},
}

const leavingBroker = 6

// randomCluster has six brokers in three racks, with throttles that someone set on purpose. Broker n shares a rack with n+3.
func randomCluster(random *rand.Rand, shape func(*ops.Snapshot, *rand.Rand)) *ops.Snapshot {
	level := pick[int16](random, 19, 25, 30) // each ends a move by a rule of its own
	voters := pick(random, []ops.Voter{{ID: 1}, {ID: 2}, {ID: 3}}, []ops.Voter{{ID: 101}, {ID: 102}, {ID: 103}})
	s := &ops.Snapshot{
		Time: time.Unix(1e9, 0), ListsDownBrokers: level > 19, Features: map[string]int16{ops.MetadataVersion: level},
		Quorum: &ops.Quorum{Leader: voters[0].ID, Voters: voters},
		Groups: []ops.Group{{Name: "billing", Type: "classic", State: "Empty", Offsets: map[ops.TopicPartition]ops.Commit{
			key("orders-0"): {Offset: 500, Metadata: "kept"}, key("orders-1"): {Offset: 600},
		}}},
	}
	for id := range ops.BrokerID(6) {
		configs := pick(random, nil, nil, ops.Configs{ops.LeaderRateKey: "7000000"}, ops.Configs{ops.FollowerRateKey: *replicas.DefaultThrottle.Value()})
		s.Brokers = append(s.Brokers, ops.Broker{
			ID: id + 1, Rack: string(rune('a' + id%3)), Configs: configs, MaxMetadataVersion: level,
			LogDirs: []ops.LogDir{{Path: "/a", TotalBytes: 1e12}, {Path: "/b", TotalBytes: 2e12}},
		})
	}
	for _, name := range []string{"clicks", "orders"} {
		topic := &ops.Topic{Name: name, ID: name, Configs: ops.Configs{ops.MinISRKey: "2"}}
		if list := pick(random, "", "2:3, 0:1", "*"); list != "" {
			topic.Configs[pick(random, ops.ReplicaKeys...)] = list
		}
		for id := range int32(3) {
			replicas := acrossRacks(random)
			topic.Partitions = append(topic.Partitions, ops.Partition{
				ID: id, Leader: pick(random, replicas...), Replicas: replicas, ISR: replicas, SizeBytes: pick[int64](random, 1e3, 5e8, 2e9), EndOffset: 1000,
			})
		}
		s.Topics = append(s.Topics, topic)
	}
	if shape != nil {
		shape(s, random)
	}
	return s
}

func maybeZooKeeper(s *ops.Snapshot, random *rand.Rand) {
	if random.IntN(4) == 0 {
		s.Quorum, s.Features, s.ListsDownBrokers = nil, nil, false
	}
}

func maybeLeavingVoter(s *ops.Snapshot, random *rand.Rand) {
	if maybeZooKeeper(s, random); s.Quorum != nil && random.IntN(3) == 0 {
		s.Quorum.Voters, s.Features[ops.KRaftVersion] = append(s.Quorum.Voters, ops.Voter{ID: leavingBroker}), 1
		s.Brokers[leavingBroker-1].Settings = ops.Settings{ops.AutoJoinKey: {Value: pick(random, "true", "false"), Source: ops.FromStatic}}
	}
}

func killLeavingBroker(s *ops.Snapshot, _ *rand.Rand) {
	cluster := sim.New(s)
	cluster.StopNode(leavingBroker)
	after, _ := cluster.Observe(context.Background(), everything) // it fails only when its context ends
	*s = *after
}

func acrossRacks(random *rand.Rand) (replicas []ops.BrokerID) {
	for _, rack := range random.Perm(3) {
		replicas = append(replicas, ops.BrokerID(1+rack+3*random.IntN(2)))
	}
	return replicas
}

func (o *operator) randomPace() replicas.Pace {
	return replicas.Pace{Throttle: replicas.DefaultThrottle, MaxMoves: pick(o.random, 0, 1)}
}

func refusedBy(findings []ops.Finding, err error) error {
	if len(findings) > 0 {
		return fmt.Errorf("%v", details(findings))
	}
	return err
}

func planRandomMoves(o *operator) (engine.Procedure, error) {
	plan := replicas.Reassign{Pace: o.randomPace()}
	for topic, partition := range o.truth().Partitions() {
		move := ops.Move{TopicPartition: topic.Key(partition), TopicID: topic.ID, From: partition.Replicas, To: acrossRacks(o.random)}
		if o.random.IntN(6) == 0 {
			move.To, move.ChangesFactor = move.To[:2], true
		}
		if o.random.IntN(4) == 0 {
			move.LogDirs = slices.Repeat([]string{pick(o.random, "/a", "/b")}, len(move.To))
		}
		plan.Moves = append(plan.Moves, move)
	}
	return plan, nil
}

func missedMoves(o *operator, procedure engine.Procedure) string {
	return missedPlacement(o, procedure.(replicas.Reassign).Moves)
}

func missedPlacement(o *operator, moves []ops.Move) string {
	now := placementOf(o.truth())
	for _, move := range moves {
		if partition := now[move.TopicPartition]; partition.topicID == move.TopicID && !slices.Equal(partition.Replicas, move.To) {
			return fmt.Sprintf("%s is on %v", move.TopicPartition, partition.Replicas)
		}
	}
	return ""
}

func planLeaving(drainOnly bool) func(*operator) (engine.Procedure, error) {
	return func(o *operator) (engine.Procedure, error) {
		options := nodes.Decommission{DrainOnly: drainOnly, Pace: o.randomPace(), Hooks: pick(o.random, stopHook, stopHook, engine.Hooks{})}
		plan, refusals, err := nodes.PlanDecommission(o.truth(), options, []ops.BrokerID{leavingBroker})
		return plan, refusedBy(refusals, err)
	}
}

// missedLeaving passes over the topics that came later, since nothing keeps those off a drained broker before Kafka 4.3.
func missedLeaving(o *operator, procedure engine.Procedure) string {
	for key, partition := range placementOf(o.truth()) {
		if partition.topicID == key.Topic && slices.Contains(partition.Replicas, leavingBroker) {
			return fmt.Sprintf("%s is on %v", key, partition.Replicas)
		}
	}
	if broker, known := brokerIn(o.truth(), leavingBroker); known && !broker.Unregistered &&
		!procedure.(nodes.Decommission).DrainOnly && o.truth().Quorum != nil {
		return "the broker is still registered"
	}
	if o.truth().Quorum.Voter(leavingBroker) != nil && !procedure.(nodes.Decommission).DrainOnly {
		return "the node is still a voter"
	}
	return ""
}

// runRelease puts every node on a release, and the cluster at the level of Kafka 3.7.
func runRelease(version string) func(*ops.Snapshot, *rand.Rand) {
	return func(s *ops.Snapshot, _ *rand.Rand) {
		release, _ := ops.ParseRelease(version)
		s.Features[ops.MetadataVersion] = 19
		for i := range s.Brokers {
			s.Brokers[i].MaxMetadataVersion = release.Level()
		}
		for i := range s.Quorum.Voters {
			s.Quorum.Voters[i].MaxMetadataVersion = release.Level()
		}
	}
}

func planRandomRestart(byRack bool, upgrade *nodes.Upgrade) func(*operator) (engine.Procedure, error) {
	return func(o *operator) (engine.Procedure, error) {
		names := pick(o.random, [][]ops.HookName{{ops.HookStop, ops.HookStart}, {ops.HookStop, ops.HookStart, ops.HookBootID},
			{ops.HookRestart}, {ops.HookRestart, ops.HookBootID}, {}}...)
		plan, chosen := nodes.Restart{SettleSeconds: 5}, o.truth().Nodes()
		if upgrade != nil {
			plan.Upgrade, names = &nodes.Upgrade{Version: upgrade.Version, Canary: o.random.IntN(2) == 0}, append(names, ops.HookInstall)
		}
		if !byRack {
			o.random.Shuffle(len(chosen), func(i, j int) { chosen[i], chosen[j] = chosen[j], chosen[i] })
			chosen = chosen[:4]
		}
		plan.Hooks = hooksNamed(names...)
		return nodes.PlanRestart(o.truth(), plan, chosen, byRack), nil
	}
}

func missedRestarts(o *operator, procedure engine.Procedure) string {
	plan := procedure.(nodes.Restart)
	for _, node := range plan.Nodes() {
		broker, isBroker := brokerIn(o.truth(), node.ID)
		switch {
		case !o.worked[fmt.Sprintf("%s hook of %s", stoppingHook(plan), node)] && !o.check.died[node.ID]:
			return fmt.Sprintf("%s was never restarted", node)
		case !isRunning(o.truth(), node.ID):
			return fmt.Sprintf("%s is down", node)
		case plan.Upgrade != nil && isBroker && broker.MaxMetadataVersion != 30:
			return fmt.Sprintf("%s runs the old release", node)
		}
	}
	return ""
}

func planFinalization(o *operator) (engine.Procedure, error) {
	return nodes.PlanFinalize(o.truth(), ops.Release{Major: 4, Minor: 3}, map[string]int16{"group.version": 1})
}

func missedFinalization(o *operator, _ engine.Procedure) string {
	return differs("the features are", o.truth().Features, "map[group.version:1 metadata.version:30]")
}

func differs[T any](what string, got T, want string) string {
	if text := fmt.Sprint(got); text != want {
		return what + " " + text
	}
	return ""
}

func planDemotion(o *operator) (engine.Procedure, error) {
	plan, err := replicas.PlanElections(o.truth(), func(ops.TopicPartition) bool { return true }, pick(o.random, nil, ids("1"), ids("2,4")))
	plan.BatchSize = pick(o.random, 0, 1)
	return plan, err
}

// missedDemotion asks for the leaders only where no fault has had a say in them.
func missedDemotion(o *operator, procedure engine.Procedure) string {
	plan, now := procedure.(replicas.ElectLeaders), placementOf(o.truth())
	for _, elect := range plan.Elections {
		if partition := now[elect.TopicPartition]; !o.check.damaged && partition.topicID == elect.Topic && partition.Leader != elect.To {
			return fmt.Sprintf("%s is led by %d", elect.TopicPartition, partition.Leader)
		}
	}
	return missedPlacement(o, plan.Reorders)
}

func planShift(o *operator) (engine.Procedure, error) {
	planned, err := groups.ResetPlanner{
		Request:     offsets.Request{Groups: []string{"billing"}, Mode: offsets.ShiftBy, Number: -100},
		QuietPeriod: groups.DefaultQuietPeriod, Cluster: o.faultyCluster,
		Observe: func(scope ops.Scope) (*ops.Snapshot, error) { return o.Observe(o.t.Context(), scope) },
	}.Plan(o.t.Context())
	return planned.Reset, refusedBy(planned.Refusals, err)
}

func missedShift(o *operator, _ engine.Procedure) string {
	commits := o.truth().Groups[0].Offsets
	return differs("billing is at", []int64{commits[key("orders-0")].Offset, commits[key("orders-1")].Offset}, "[400 500]")
}

// planSettings raises min ISR to the replication factor, which is safe only while all replicas are in sync, or else lowers retention in stages.
func planSettings(o *operator) (engine.Procedure, error) {
	request := settings.ConfigRequest{Title: "Change settings", Resources: []ops.Resource{ops.OfTopic("orders")},
		Assignments: []configs.Assignment{{Key: ops.MinISRKey, Value: new("3")}}}
	if o.random.IntN(2) == 0 {
		request.Assignments, request.Step, request.Pause = []configs.Assignment{{Key: ops.TimeKey, Value: new("86400000")}}, 48*time.Hour, 10*time.Second
	}
	plan, refusals, err := settings.PlanConfigure(o.t.Context(), o.faultyCluster, o.truth(), request)
	return plan, refusedBy(refusals, err)
}

func missedSettings(o *operator, procedure engine.Procedure) string {
	change := procedure.(settings.Configure).Changes[0]
	return differs(change.Key+" is", placementOf(o.truth())[key("orders-0")].configs[change.Key], *change.To)
}

func planPayments(o *operator) (engine.Procedure, error) {
	return topics.PlanTopic(o.truth(), ops.CreateTopic{Topic: "payments", Partitions: 4}), nil
}

func planGrowth(*operator) (engine.Procedure, error) {
	return topics.GrowTopic{Add: ops.AddPartitions{Topic: "orders", TopicID: "orders", From: 3, To: 5}, Sample: unkeyed}, nil
}

func missedPartitions(topic string, count int) func(*operator, engine.Procedure) string {
	return func(o *operator, _ engine.Procedure) string {
		now := placementOf(o.truth())
		if _, made := now[ops.TopicPartition{Topic: topic, Partition: int32(count - 1)}]; !made {
			return fmt.Sprintf("topic %s has fewer than %d partitions", topic, count)
		}
		return ""
	}
}
