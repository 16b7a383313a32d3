package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"kops/ops"
)

// Refusal is the error for a valid request that the cluster cannot satisfy.
type Refusal struct {
	// Reason names what is in the way.
	Reason string
	// Topics holds, sorted, every topic that the reason applies to.
	Topics []string
	Remedy string
}

func (r *Refusal) Error() string { return r.Reason + "; " + r.Remedy }

// obstacle is why a partition cannot be changed as asked. Those that are
// hardest to clear come first.
type obstacle int

const (
	noObstacle obstacle = iota
	needsCopy
	tooFewBrokers
	belowMinISR
	tooFewRacks
	replacementRack
	replacementFull
	disksFull
	offline
	onlyStale
	alreadyMoving
)

// explain returns what is wrong, with one partition as the example, and the way forward.
func (o obstacle) explain(p *partition) (problem, remedy string) {
	ceiling := fmt.Sprintf("%.0f%% of its disk", 100*ops.DiskCeiling)
	switch o {
	case needsCopy:
		return "a plan for leaders only cannot take replicas off unlisted brokers", "list those brokers too, or allow copying"
	case tooFewBrokers:
		return fmt.Sprintf("only %s can hold a replica, fewer than the replication factor", ops.Count(len(p.replicas), "broker")),
			"add or uncordon brokers, or lower the replication factor"
	case belowMinISR:
		return fmt.Sprintf("the replication factor would be below %s (%d), which stops acks=all writes", ops.MinISRKey, p.topic.MinISR()),
			"lower " + ops.MinISRKey + " first, or keep more replicas"
	case tooFewRacks:
		return "on the brokers that remain, the failure of a rack would leave fewer replicas than now",
			"add a broker in the rack that loses one, or accept the loss with --allow-fewer-racks"
	case replacementRack:
		return "with the replacement, the failure of a rack would leave fewer replicas",
			"choose a replacement in the same rack, or drain without one"
	case replacementFull:
		return "the replacement would fill beyond " + ceiling, "choose a replacement with more room, or drain without one"
	case disksFull:
		return "every broker that could take a replica would fill beyond " + ceiling, "add brokers or disk, or shorten retention"
	case offline:
		return "an offline partition has no leader to copy from", "bring back a broker that holds the data, or leave the topic out"
	case onlyStale:
		return "only replicas that are out of sync would remain", "wait for them to catch up"
	default:
		return "a reassignment is in progress, to a list that does not meet the request", "wait for it to finish, or cancel it"
	}
}

// obstacles groups the partitions that cannot be changed by cause.
type obstacles map[obstacle][]*partition

func (o obstacles) add(cause obstacle, p *partition) { o[cause] = append(o[cause], p) }

// refusal reports every cause at once, so that clearing one does not uncover another.
func (o obstacles) refusal() *Refusal {
	var reasons, remedies []string
	var all []*partition
	for _, cause := range slices.Sorted(maps.Keys(o)) {
		blocked := o[cause]
		slices.SortFunc(blocked, func(a, b *partition) int { return a.key().Compare(b.key()) })
		problem, remedy := cause.explain(blocked[0])
		reasons = append(reasons, fmt.Sprintf("cannot place %s: %s", listPartitions(blocked), problem))
		remedies = append(remedies, remedy)
		all = append(all, blocked...)
	}
	return &Refusal{Reason: strings.Join(reasons, "; "), Topics: topicNames(all), Remedy: strings.Join(remedies, "; ")}
}

func (l *layout) checkReplacements() error {
	for i := range l.brokers {
		if to := l.brokers[i].replacement; to != none && !l.brokers[to].open {
			return &Refusal{
				Reason: fmt.Sprintf("replacement %d is down or cordoned, so it cannot take replicas", l.brokers[to].ID),
				Remedy: "start or uncordon it, or choose another",
			}
		}
	}
	return nil
}

func (l *layout) checkBudget(changed []*partition) error {
	if l.request.MaxBytes == 0 || l.copiedBytes <= l.request.MaxBytes {
		return nil
	}
	return &Refusal{
		Reason: fmt.Sprintf("the request needs %s copied, which is %s over the budget", ops.Bytes(l.copiedBytes), ops.Bytes(l.copiedBytes-l.request.MaxBytes)),
		Topics: topicNames(changed),
		Remedy: "raise the budget, or plan fewer topics at a time",
	}
}

func topicNames(partitions []*partition) []string {
	names := make([]string, len(partitions))
	for i, p := range partitions {
		names[i] = p.topic.Name
	}
	slices.Sort(names)
	return slices.Compact(names)
}
