package runbooks

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"kops/ops"
	"kops/plans"
	"kops/plans/deadletter"
	"kops/plans/offsets"
)

// checkRules refuses a saved plan that kops could not have planned, since one may be
// edited. Above all, no action may ride in a procedure that would not pace it or ask for
// its confirmation. What depends on the cluster is left to the guards. Journals are not
// judged here: they have checksums, and a run that has begun must always open.
func checkRules(procedure Procedure) error {
	switch p := procedure.(type) {
	case Reassign:
		return p.checkRules()
	case Cancel:
		return each("moves", p.Moves, checkMove)
	case Throttle:
		return cmp.Or(require(p.Rate >= 0, "the rate is negative"), each("changes", p.Changes, onlyKeys(ops.IsThrottleKey)))
	case Decommission:
		return cmp.Or(checkBrokers("nodes", p.Leaving()), each("nodes", p.Nodes, checkNode), p.Hooks.checkRules(),
			Reassign{Pace: p.Pace, Moves: p.Moves}.checkRules(), each("hand_off", p.HandOff, checkReorder),
			each("cordons", p.Cordons, onlyKeys(func(key string) bool { return key == ops.CordonKey })))
	case ElectLeaders:
		return cmp.Or(require(p.BatchSize >= 0, "batch_size is negative"), each("reorders", p.Reorders, checkReorder))
	case Restart:
		return p.checkRules()
	case Finalize:
		return checkRelease(p.Release)
	case Configure:
		return each("changes", p.Changes, checkSetConfig)
	case ResetOffsets:
		return cmp.Or(checkSeconds("quiet_period_ms", float64(p.QuietMillis)/1000), each("changes", p.Changes, checkCommit))
	case NewTopic:
		return checkPartitionCount(p.Create.Partitions)
	case GrowTopic:
		return checkPartitionCount(p.Add.To)
	case Replay:
		return p.checkRules()
	case Exec:
		return cmp.Or(require(p.Hooks.Has(ops.HookExec), "it has no command to run"), p.Hooks.checkRules())
	case Undo:
		return cmp.Or(each("changes", p.Changes, checkPlainUndo), p.Moves.checkRules())
	}
	return nil // a window is never applied
}

func require(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func each[T any](key string, entries []T, check func(T) error) error {
	for i, entry := range entries {
		if err := check(entry); err != nil {
			return fmt.Errorf("entry %d of %s: %w", i+1, key, err)
		}
	}
	return nil
}

func (r Reassign) checkRules() error {
	return cmp.Or(each("moves", r.Moves, checkMove),
		require(r.Pace.Throttle > 0, "the throttle must be above 0, or nothing would ever be copied"),
		require(min(int64(r.Pace.LogDirThrottle), int64(r.Pace.MaxMoves), r.Pace.MaxBytes) >= 0, "a limit of the pace is negative"))
}

func checkMove(move ops.Move) error {
	return cmp.Or(checkBrokers("from", move.From), checkBrokers("to", move.To),
		require(move.LogDirs == nil || len(move.LogDirs) == len(move.To), "log_dirs needs one entry for each broker in to"))
}

func checkReorder(move ops.Move) error {
	return cmp.Or(checkMove(move), require(move.IsReorder(), "it may only change the order of replicas"))
}

func checkBrokers(key string, ids []ops.BrokerID) error {
	if len(ids) == 0 || len(ids) > plans.MaxBrokers {
		return fmt.Errorf("%s lists %s, and needs from 1 to %d", key, ops.Count(len(ids), "broker"), plans.MaxBrokers)
	}
	for i, id := range ids {
		if id < 0 || slices.Contains(ids[:i], id) {
			return fmt.Errorf("%s lists %d, which is negative or there twice", key, id)
		}
	}
	return nil
}

func checkNode(node ops.Node) error {
	return require(node.Broker || node.Controller, "node %d must be a broker or a controller", node.ID)
}

func checkSetConfig(change ops.SetConfig) error {
	r := change.Resource
	named := (r.Type == ops.TopicResource && r.Name != "") || (r.Type == ops.BrokerResource && r.Broker() >= 0) || (r.Type == ops.DefaultsResource && r.Name == "")
	return cmp.Or(require(change.Key != "", "the key is empty"),
		require(named, "the resource must be a topic with its name, a broker with its id, or broker-defaults with no name"))
}

func onlyKeys(belongs func(key string) bool) func(ops.SetConfig) error {
	return func(change ops.SetConfig) error {
		return cmp.Or(checkSetConfig(change), require(belongs(change.Key), "it cannot set %s; kops config set does that", change.Key))
	}
}

func checkCommit(change offsets.Change) error {
	return cmp.Or(require(change.Group != "", "it names no group"), require(change.To == nil || change.To.Offset >= 0, "the new offset is negative"))
}

// checkPlainUndo keeps to cordons and throttles. Other settings and offsets are undone by a procedure of their own kind.
func checkPlainUndo(action ops.Action) error {
	change, isConfig := action.(ops.SetConfig)
	if !isConfig {
		return fmt.Errorf("an undo cannot %s here", action)
	}
	return onlyKeys(func(key string) bool { return key == ops.CordonKey || ops.IsThrottleKey(key) })(change)
}

func checkPartitionCount(count int) error {
	return require(count <= plans.MaxPartitions, "it has more than the limit of %s", ops.Count(plans.MaxPartitions, "partition"))
}

func checkSeconds(key string, seconds float64) error {
	return require(seconds >= 0 && seconds <= time.Duration(math.MaxInt64).Seconds(), "%s is negative, or too long", key)
}

func checkRelease(text string) error {
	_, ok := ops.ParseRelease(text)
	return require(ok, "%q is not a Kafka release", text)
}

// plannedHooks are those that a procedure may call. A hook's name becomes part of a file's.
var plannedHooks = []ops.HookName{ops.HookStop, ops.HookStart, ops.HookRestart, ops.HookInstall, ops.HookProtocol, ops.HookBootID, ops.HookExec}

func (hooks Hooks) checkRules() error {
	for _, name := range slices.Sorted(maps.Keys(hooks.Commands)) {
		if !slices.Contains(plannedHooks, name) {
			return fmt.Errorf("there is no hook called %q", name)
		}
	}
	return checkSeconds("timeout_seconds", float64(hooks.TimeoutSeconds))
}

func (r Restart) checkRules() error {
	var ids []ops.BrokerID
	for _, node := range slices.Concat(r.Rounds...) {
		ids = append(ids, node.ID)
	}
	checkRound := func(round []ops.Node) error {
		return cmp.Or(require(len(round) > 0, "it has no node"), each("its nodes", round, checkNode))
	}
	err := cmp.Or(each("rounds", r.Rounds, checkRound), r.Hooks.checkRules(), checkSeconds("settle_seconds", r.SettleSeconds),
		require(r.Hooks.Has(ops.HookStop) == r.Hooks.Has(ops.HookStart), "the stop and start hooks go together"))
	if len(ids) > 0 {
		err = cmp.Or(err, checkBrokers("rounds", ids))
	}
	if r.Upgrade != nil {
		err = cmp.Or(err, checkRelease(r.Upgrade.Version))
	}
	return err
}

// checkRules holds the total, which is what the operator confirms, to the batches, which are what is sent.
func (r Replay) checkRules() error {
	total := 0
	err := each("batches", r.Batches, func(batch deadletter.Batch) error {
		total += batch.Records
		isStray := func(span ops.OffsetRange) bool { return span.Topic != r.Topic || span.From < 0 || span.To < span.From }
		return require(batch.Records >= 0 && len(batch.Ranges) > 0 && !slices.ContainsFunc(batch.Ranges, isStray), "it needs a count, and ranges of offsets in topic %s", r.Topic)
	})
	return cmp.Or(err, require(r.Rate >= 0, "records_per_second is negative"),
		require(total == r.Records, "records is %d, and the batches add up to %d", r.Records, total))
}
