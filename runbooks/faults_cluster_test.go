package runbooks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"kops/ops"
	"kops/ops/sim"
	"kops/runbooks/nodes"
)

// longestReadLag is less than any operator takes to begin another execution.
const longestReadLag = 3 * time.Second

// faultyCluster is the simulator as kops meets it on a bad day. A checker sees all that reaches it.
type faultyCluster struct {
	*sim.Cluster
	random *rand.Rand
	check  *checker
	trace  []string
	began  time.Time

	// faults holds the kinds that this seed has drawn. They strike until calmAt, and have all healed by healedAt.
	faults           []fault
	calmAt, healedAt time.Time
	// The chances of a lost request or reply, of a write that reads lag behind, of a crash at a point, and of a broken hook.
	lossChance, lagChance, crashChance, hookChance float64

	// stale is what reads show until staleUntil. missed means that a fault has struck since the state last shown.
	stale                   *sim.Cluster
	staleUntil, silentUntil time.Time
	onlyConfigsLag, missed  bool
	// unreadable is the part that reads leave out until unreadableUntil.
	unreadable      ops.Part
	unreadableUntil time.Time

	// held holds the nodes that kops has stopped, which nothing else starts, and forgotten those that it has run no hook for since.
	held, forgotten map[ops.BrokerID]bool
	// worked says whether the latest call of each hook did its work, and outcomes how each call is said to end.
	worked   map[string]bool
	outcomes map[string]ops.HookOutcome
	// born holds each partition as it was before any run.
	born      map[ops.TopicPartition]placed
	interrupt context.CancelFunc
}

type fault func(*faultyCluster)

var everyFault = []fault{
	(*faultyCluster).killNode, (*faultyCluster).killNode, (*faultyCluster).shrinkISR, (*faultyCluster).churnTopic, (*faultyCluster).cancelMove,
	(*faultyCluster).goSilent, (*faultyCluster).hidePart, (*faultyCluster).joinGroup, (*faultyCluster).takeLock, (*faultyCluster).pressCtrlC,
	(*faultyCluster).freezeNode,
}

// newFaultyCluster draws only some kinds of fault, since one that halts a run would hide the rest.
func newFaultyCluster(cluster *sim.Cluster, random *rand.Rand) *faultyCluster {
	f := &faultyCluster{Cluster: cluster, random: random, began: cluster.Now(), interrupt: func() {}}
	f.held, f.forgotten, f.worked, f.outcomes = map[ops.BrokerID]bool{}, map[ops.BrokerID]bool{}, map[string]bool{}, map[string]ops.HookOutcome{}
	f.born = placementOf(f.truth())
	f.faults = slices.DeleteFunc(slices.Clone(everyFault), func(fault) bool { return random.IntN(2) == 0 })
	f.lossChance, f.lagChance = pick(random, 0, 0.1, 0.4), pick(random, 0, 0.3, 1)
	f.crashChance, f.hookChance = pick(random, 0, 0.005, 0.03), pick(random, 0, 0.1, 0.3)
	return f
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// storm lets faults strike for a while: at random times, and just after writes.
func (f *faultyCluster) storm(length time.Duration) {
	f.calmAt = f.Now().Add(length)
	f.lastUntil(length)
	for range f.random.IntN(10) {
		f.After(f.upTo(length), f.strike)
	}
}

func (f *faultyCluster) strike() {
	if len(f.faults) > 0 && f.Now().Before(f.calmAt) {
		pick(f.random, f.faults...)(f)
	}
}

func (f *faultyCluster) happens(chance float64) bool {
	return f.Now().Before(f.calmAt) && f.random.Float64() < chance
}

func (f *faultyCluster) upTo(longest time.Duration) time.Duration {
	return time.Duration(1+f.random.Int64N(longest.Milliseconds())) * time.Millisecond
}

// outage returns how long a fault lasts: a blink, a while, or longer than a run will wait.
func (f *faultyCluster) outage() time.Duration {
	length := f.upTo(pick(f.random, 3*time.Second, time.Minute, time.Minute, 2*faultStallTimeout))
	f.lastUntil(length)
	return length
}

func (f *faultyCluster) lastUntil(length time.Duration) {
	const catchingUp = 15 * time.Second
	if end := f.Now().Add(length + catchingUp); end.After(f.healedAt) {
		f.healedAt = end
	}
}

func (f *faultyCluster) logf(format string, args ...any) {
	f.trace = append(f.trace, fmt.Sprintf("%8.2fs  %s", f.Now().Sub(f.began).Seconds(), fmt.Sprintf(format, args...)))
}

func (f *faultyCluster) truth() *ops.Snapshot {
	s, _ := f.Cluster.Observe(context.Background(), everything) // it fails only when its context ends
	return s
}

func (f *faultyCluster) damage() {
	f.missed, f.check.damaged = true, true
	f.check.allowAgain("elect")
}

func (f *faultyCluster) killNode() {
	s := f.truth()
	id := pick(f.random, s.Nodes()...).ID
	if !isRunning(s, id) || f.IsHalted(id) || len(liveBrokers(s)) <= 3 {
		return
	}
	f.logf("FAULT node %d dies", id)
	f.damage()
	f.check.died[id] = true
	f.StopNode(id)
	f.After(f.outage(), func() {
		if !f.held[id] {
			f.logf("FAULT node %d returns", id)
			f.missed = true
			f.StartNode(id)
		}
	})
}

// freezeNode favours the nodes that kops is at work on.
func (f *faultyCluster) freezeNode() {
	s := f.truth()
	id := pick(f.random, append(nodes.Decommission{Nodes: s.Nodes()}.Leaving(), append(slices.Sorted(maps.Keys(f.check.leaving)), leavingBroker)...)...)
	if !isRunning(s, id) || f.IsHalted(id) || len(liveBrokers(s)) <= 4 {
		return
	}
	f.logf("FAULT node %d freezes", id)
	f.damage()
	f.check.froze[id] = true
	f.FreezeNode(id)
	// The cluster fences it later, which is damage too.
	f.After(9*time.Second, f.damage)
	f.After(f.outage(), func() {
		f.logf("FAULT node %d thaws", id)
		f.missed = true
		f.ThawNode(id)
	})
}

func liveBrokers(s *ops.Snapshot) []ops.BrokerID {
	var live []ops.BrokerID
	for _, broker := range s.Brokers {
		if !broker.Down && !broker.Cordoned && broker.Unreachable == "" {
			live = append(live, broker.ID)
		}
	}
	return live
}

// shrinkISR favours a partition that is moving, where it matters most, and may take all its followers.
func (f *faultyCluster) shrinkISR() {
	topic := pick(f.random, f.truth().Topics...)
	key := topic.Key(new(pick(f.random, topic.Partitions...)))
	if moves := ops.MovesInProgress(f.truth()); len(moves) > 0 && f.random.IntN(3) > 0 {
		key = pick(f.random, moves...).TopicPartition
	}
	_, partition := f.truth().Partition(key)
	f.damage()
	for _, id := range pick(f.random, partition.Replicas, []ops.BrokerID{pick(f.random, partition.Replicas...)}) {
		f.logf("FAULT broker %d lags on %s", id, key)
		f.Lag(key, id)
		f.After(f.outage(), func() { f.logf("FAULT broker %d catches up on %s", id, key); f.CatchUp(key, id) })
	}
}

// churnTopic deletes a topic, creates one, or does both under one name. Reads
// catch up first: Kafka's writes go by name, so no client could tell the two apart.
func (f *faultyCluster) churnTopic() {
	name, live := pick(f.random, "clicks", "late"), liveBrokers(f.truth())
	f.stale = nil
	if f.truth().Topic(name) != nil {
		f.logf("FAULT topic %s is deleted", name)
		if f.DeleteTopic(name); f.random.IntN(2) == 0 {
			return
		}
	}
	if len(live) >= 3 {
		f.random.Shuffle(len(live), func(i, j int) { live[i], live[j] = live[j], live[i] })
		f.logf("FAULT topic %s is created on %v", name, live[:3])
		f.AddTopic(name, ops.Configs{ops.MinISRKey: "2"}, 3e8, live[:3:3])
		f.born[key(name+"-0")] = placementOf(f.truth())[key(name+"-0")]
		// The controller cannot know that a broker is about to stop.
		f.check.damaged = f.check.damaged || len(f.check.leaving) > 0
	}
}

func (f *faultyCluster) cancelMove() {
	if moves := ops.MovesInProgress(f.truth()); len(moves) > 0 {
		chosen := pick(f.random, moves...)
		f.logf("FAULT another tool cancels the move of %s", chosen.TopicPartition)
		f.missed = true
		f.check.allowAgain(fmt.Sprintf("copy %s ", chosen.TopicPartition))
		f.Cluster.Apply(context.Background(), cancelsOf([]ops.Move{chosen}))
	}
}

func (f *faultyCluster) goSilent() {
	length := f.outage()
	f.logf("FAULT the cluster cannot be read for %s", length)
	f.silentUntil = f.Now().Add(length)
}

func (f *faultyCluster) hidePart() {
	length := f.outage()
	f.unreadable, f.unreadableUntil = pick(f.random, ops.PartMoves, ops.PartDisks, ops.PartTopicConfigs, ops.PartBrokerConfigs, ops.PartQuorum),
		f.Now().Add(length)
	f.logf("FAULT %s cannot be read for %s", f.unreadable, length)
}

func (f *faultyCluster) joinGroup() {
	f.logf("FAULT a consumer joins")
	f.EditGroup("billing", func(g *ops.Group) { g.State, g.Members = "Stable", make([]ops.Member, 1) })
	f.After(f.outage(), func() { f.EmptyGroup("billing") })
}

func (f *faultyCluster) takeLock() {
	f.logf("FAULT another operator has the lock")
	other := &ops.LockHolder{RunID: "other"}
	f.GiveLockTo(other)
	f.After(f.outage(), func() {
		if f.truth().Lock == other {
			f.GiveLockTo(nil)
		}
	})
}

func (f *faultyCluster) pressCtrlC() {
	f.logf("FAULT Ctrl-C")
	f.interrupt()
}

func (f *faultyCluster) mayCrash() {
	if f.happens(f.crashChance) {
		f.logf("FAULT kops crashes")
		panic(crash{})
	}
}

// Observe shows groups, the quorum and probes as they are: each is read from its source, and not from a broker's copy.
func (f *faultyCluster) Observe(ctx context.Context, scope ops.Scope) (*ops.Snapshot, error) {
	if f.Now().Before(f.silentUntil) {
		return nil, errors.New("no broker answers")
	}
	s, err := f.Cluster.Observe(ctx, scope)
	if err != nil {
		return nil, err
	}
	s = sim.Clone(s)
	if f.stale != nil && f.Now().Before(f.staleUntil) {
		if f.onlyConfigsLag {
			scope.Topics = nil
		}
		old, _ := f.stale.Observe(ctx, scope)
		f.lagBehind(s, sim.Clone(old))
	} else {
		f.stale, f.missed = nil, false
	}
	forget(s, ^scope.Parts)
	forgetDownBrokers(s)
	if scope.Parts&f.unreadable != 0 && f.Now().Before(f.unreadableUntil) {
		return withoutPart(s, f.unreadable), nil
	}
	return s, nil
}

// lagBehind gives a snapshot an older one's configs, and its placement too unless that comes from a broker that is up to date.
func (f *faultyCluster) lagBehind(s, old *ops.Snapshot) {
	if s.Features = old.Features; !f.onlyConfigsLag {
		s.Brokers, s.Topics = old.Brokers, old.Topics
		return
	}
	for i, broker := range s.Brokers {
		earlier, _ := brokerIn(old, broker.ID)
		s.Brokers[i].Configs, s.Brokers[i].Settings = earlier.Configs, earlier.Settings
	}
	for _, topic := range s.Topics {
		if earlier := old.Topic(topic.Name); earlier != nil {
			topic.Configs, topic.Settings = earlier.Configs, earlier.Settings
		}
	}
}

// withoutPart returns what the wire adapter would, had the part not been told.
func withoutPart(whole *ops.Snapshot, part ops.Part) *ops.Snapshot {
	s := sim.Clone(whole)
	s.Gaps = append(s.Gaps, ops.Gap{Part: part, Reason: "it timed out"})
	forget(s, part)
	return s
}

// forget takes out of a snapshot what the simulator tells unasked, and Kafka does not.
func forget(s *ops.Snapshot, parts ops.Part) {
	for topic, partition := range s.Partitions() {
		if parts&ops.PartMoves != 0 {
			partition.Adding, partition.Removing = nil, nil
		}
		if parts&ops.PartDisks != 0 {
			partition.SizeBytes, partition.Logs = 0, nil
		}
		if parts&ops.PartTopicConfigs != 0 {
			topic.Configs, topic.Settings = nil, nil
		}
	}
	for i := range s.Brokers {
		broker := &s.Brokers[i]
		if parts&ops.PartBrokerConfigs != 0 || broker.Down {
			broker.Configs, broker.Settings = nil, nil
		}
		if parts&ops.PartDisks != 0 || broker.Down {
			broker.LogDirs = nil
		}
	}
	if parts&ops.PartQuorum != 0 {
		s.Quorum, s.Features = nil, nil
	}
}

// forgetDownBrokers leaves only what replica lists show of them, as before Kafka 4.0.
func forgetDownBrokers(s *ops.Snapshot) {
	if s.ListsDownBrokers {
		return
	}
	s.Brokers = slices.DeleteFunc(s.Brokers, func(b ops.Broker) bool { return b.Down })
	s.AddAbsentBrokers()
}

// Apply gives the changes to one resource's configs one fate, since they go in one request.
func (f *faultyCluster) Apply(_ context.Context, actions []ops.Action) []ops.Result {
	if f.stale == nil && f.happens(f.lagChance) {
		f.stale, f.staleUntil = sim.New(f.truth()), f.Now().Add(f.upTo(longestReadLag))
		f.onlyConfigsLag = f.random.IntN(3) == 0
		f.logf("FAULT reads lag for %s; only those of configs: %t", f.staleUntil.Sub(f.Now()), f.onlyConfigsLag)
	}
	var results []ops.Result
	var lost ops.Outcome
	var arrives bool
	for i, action := range actions {
		if i == 0 || !inOneRequest(actions[i-1], action) {
			f.mayCrash()
			lost, arrives = "", true
			if _, isHook := action.(ops.HookAction); !isHook && f.happens(f.lossChance) {
				lost = pick(f.random, ops.Unknown, ops.Unknown, ops.Deferred)
				arrives = lost == ops.Unknown && f.random.IntN(2) == 0
			}
		}
		var result ops.Result
		if arrives {
			result = f.deliver(action)
		}
		f.logf("%s: %s", action, fateOf(result, lost))
		if lost != "" {
			result = ops.Result{Outcome: lost, Reason: "the connection broke"}
		}
		results = append(results, result)
	}
	if f.happens(0.15) {
		f.After(f.upTo(pick(f.random, 10*time.Millisecond, 10*time.Second)), f.strike)
	}
	return results
}

func fateOf(result ops.Result, lost ops.Outcome) string {
	if lost == "" {
		return fmt.Sprint(result.Outcome, " ", result.Reason)
	}
	return fmt.Sprintf("FAULT kops is told %q, and the truth is %q", lost, result.Outcome)
}

func inOneRequest(a, b ops.Action) bool {
	changes := ops.Only[ops.SetConfig]([]ops.Action{a, b})
	return len(changes) == 2 && changes[0].Resource == changes[1].Resource
}

func (f *faultyCluster) deliver(action ops.Action) ops.Result {
	before := sim.Clone(f.truth())
	hooked, isHook := action.(ops.HookAction)
	acts := !isHook || f.prepareHook(hooked.Call())
	result := f.Cluster.Apply(context.Background(), []ops.Action{action})[0]
	if unregister, is := action.(ops.Unregister); is && f.IsHalted(unregister.Broker) {
		f.check.failf("%s, which is only frozen", action)
	}
	if acts {
		f.check.judge(action, before, f.truth(), f.missed)
	}
	if isHook {
		f.awaitHook(hooked.Call())
	}
	return result
}

// prepareHook draws what a call does and, apart from that, how it ends. It reports whether the call acts.
func (f *faultyCluster) prepareHook(hook ops.Hook) (acts bool) {
	id, works, outcome := hook.Node.ID, true, ops.HookSucceeded
	if !hook.IsManual() && f.happens(f.hookChance) {
		works, outcome = f.random.IntN(2) == 0, ops.HookFailed
		// kops rightly waits for ever on a node that a hook claims to have started, so those hooks own up.
		if hook.Name == ops.HookStop || (hook.Name == ops.HookRestart && (works || isRunning(f.truth(), id))) {
			outcome = pick(f.random, ops.HookFailed, ops.HookSucceeded, ops.HookCutShort)
		} else if hook.Name == ops.HookInstall {
			outcome = pick(f.random, ops.HookFailed, ops.HookCutShort)
		}
		f.logf("FAULT the %s works: %t; it ends: %s", hook.Subject(), works, outcome)
	}
	halfway := !works && outcome == ops.HookFailed && hook.Name == ops.HookRestart && f.random.IntN(2) == 0
	f.worked[hook.Subject()], f.outcomes[hook.Key()] = works, outcome
	f.Misbehave = func(ops.HookAction) (ops.HookEnd, bool) {
		if halfway {
			f.logf("FAULT it stops node %d, and does not start it", id)
			f.StopNode(id)
		}
		return ops.HookEnd{}, !works
	}
	if works && (hook.Name == ops.HookStop || hook.Name == ops.HookStart) {
		f.held[id] = hook.Name == ops.HookStop
	}
	f.forgotten[id] = f.held[id] && hook.Name == ops.HookStop
	return works || halfway
}

func takesDown(hook ops.Hook) bool { return hook.Name == ops.HookStop || hook.Name == ops.HookRestart }

// awaitHook tells the checker once a call has run its course, which kops may not be there to see.
func (f *faultyCluster) awaitHook(hook ops.Hook) {
	end, ended := f.PollHook(hook)
	if !ended {
		f.After(time.Second, func() { f.awaitHook(hook) })
		return
	}
	if takesDown(hook) {
		delete(f.check.leaving, hook.Node.ID)
	}
	// A resume is the operator's word to try a failed hook again. It is no word to restart a node that is on its way back.
	switch {
	case end.Outcome != ops.HookFailed:
	case hook.Name == ops.HookRestart && f.worked[hook.Subject()] && !isRunning(f.truth(), hook.Node.ID):
		f.After(time.Second, func() { f.awaitHook(hook) })
	default:
		f.check.allowAgain(fmt.Sprintf("%s node %d.", hook.Name, hook.Node.ID))
	}
}

func (f *faultyCluster) PollHook(hook ops.Hook) (ops.HookEnd, bool) {
	end, ended := f.Cluster.PollHook(hook)
	if end.Outcome != ops.HookNeverRan {
		end.Outcome = f.outcomes[hook.Key()]
	}
	return end, ended
}

// Wait oversleeps a little, which keeps a seed cheap.
func (f *faultyCluster) Wait(ctx context.Context, atLeast time.Duration) error {
	err := f.Cluster.Wait(ctx, atLeast+f.upTo(time.Second))
	f.check.watch(f.truth())
	if f.Now().Sub(f.healedAt) > 2*time.Hour {
		f.giveUp()
	}
	return err
}

func (f *faultyCluster) giveUp() {
	f.check.failf("the run, or its dry run, goes on for ever")
	panic(crash{})
}
