package plans

import (
	"cmp"
	"slices"

	"kops/ops"
)

// SickNodes returns the nodes that are down, lagging, unreachable, or missing from an ISR.
func SickNodes(s *ops.Snapshot, nodes []ops.Node) []ops.BrokerID {
	behind := map[ops.BrokerID]bool{}
	for _, partition := range s.Partitions() {
		for _, id := range partition.OutOfSync() {
			behind[id] = behind[id] || !partition.IsOffline()
		}
	}
	var sick []ops.BrokerID
	for _, node := range nodes {
		faulty := node.Broker && hasFault(s.Broker(node.ID))
		if faulty || behind[node.ID] || !s.IsServing(node) {
			sick = append(sick, node.ID)
		}
	}
	return sick
}

// hasFault reports whether a broker does not answer, or has a log directory offline.
func hasFault(broker *ops.Broker) bool {
	if broker == nil {
		return false
	}
	return broker.Unreachable != "" || slices.ContainsFunc(broker.LogDirs, func(dir ops.LogDir) bool { return dir.Offline })
}

// RestartOptions says how nodes are put into rounds.
type RestartOptions struct {
	// ByRack restarts a rack's brokers together, where that is safe.
	ByRack bool
	// Canary gives the first broker a round of its own.
	Canary bool
}

// RestartOrder puts nodes into rounds: those that are down, then the other
// sick ones, then brokers, then controllers, and the active controller last.
func RestartOrder(s *ops.Snapshot, nodes []ops.Node, options RestartOptions) [][]ops.Node {
	sick, active := SickNodes(s, nodes), s.ActiveController()
	rank := func(node ops.Node) int {
		switch {
		case s.HasLeft(node):
			return 0
		case slices.Contains(sick, node.ID):
			return 1
		case node.ID == active:
			return 4
		case node.Broker:
			return 2
		}
		return 3
	}
	nodes = slices.SortedStableFunc(slices.Values(nodes), func(a, b ops.Node) int { return cmp.Compare(rank(a), rank(b)) })

	var groups [][]ops.Node
	rackGroup := map[string]int{}
	canary := options.Canary
	for _, node := range nodes {
		alone := !options.ByRack || !node.Broker || node.Rack == "" || slices.Contains(sick, node.ID) || canary
		canary = canary && !node.Broker
		if at, begun := rackGroup[node.Rack]; begun && !alone {
			groups[at] = append(groups[at], node)
			continue
		}
		if !alone {
			rackGroup[node.Rack] = len(groups)
		}
		groups = append(groups, []ops.Node{node})
	}
	var rounds [][]ops.Node
	for _, group := range groups {
		rounds = append(rounds, SafeTogether(s, group)...)
	}
	// The active controller's rack goes last with it.
	at := slices.IndexFunc(rounds, func(round []ops.Node) bool { return HasNode(round, active) })
	if at >= 0 && !slices.Contains(sick, active) && (at > 0 || !options.Canary) {
		last := rounds[at]
		rounds = append(slices.Delete(rounds, at, at+1), last)
	}
	return rounds
}

// HasNode reports whether a node is among these.
func HasNode(nodes []ops.Node, id ops.BrokerID) bool {
	return slices.ContainsFunc(nodes, func(node ops.Node) bool { return node.ID == id })
}

// SafeTogether splits nodes into rounds that the actual placement proves safe. A rack label alone proves nothing.
func SafeTogether(s *ops.Snapshot, nodes []ops.Node) [][]ops.Node {
	if len(nodes) < 2 {
		return [][]ops.Node{nodes}
	}
	limits := sharedLimits(s, nodes)
	var rounds [][]ops.Node
	for _, node := range nodes {
		at := slices.IndexFunc(rounds, func(round []ops.Node) bool {
			return !slices.ContainsFunc(limits[node.ID], func(l limit) bool { return l.isReached(round) })
		})
		if at < 0 {
			at, rounds = len(rounds), append(rounds, nil)
		}
		rounds[at] = append(rounds[at], node)
	}
	return rounds
}

// limit says that at most spare of these members may be down at once.
type limit struct {
	members []ops.BrokerID
	spare   int
}

func (l limit) isReached(round []ops.Node) bool {
	down := 0
	for _, id := range l.members {
		if HasNode(round, id) {
			down++
		}
	}
	return down >= l.spare
}

// sharedLimits returns, for each node, the partitions and the quorum that it shares with too many of the others.
func sharedLimits(s *ops.Snapshot, nodes []ops.Node) map[ops.BrokerID][]limit {
	limits, among := map[ops.BrokerID][]limit{}, map[ops.BrokerID]bool{}
	for _, node := range nodes {
		among[node.ID] = true
	}
	add := func(members []ops.BrokerID, needed int) {
		shared, spare := 0, max(1, len(members)-needed)
		for _, id := range members {
			if among[id] {
				shared++
			}
		}
		for i := 0; shared > spare && i < len(members); i++ {
			limits[members[i]] = append(limits[members[i]], limit{members, spare})
		}
	}
	for topic, partition := range s.Partitions() {
		add(partition.Origin(), s.NeededISR(topic, partition))
	}
	if s.Quorum != nil {
		var voters []ops.BrokerID
		for _, voter := range s.Quorum.Voters {
			voters = append(voters, voter.ID)
		}
		add(voters, ops.Majority(len(voters)))
	}
	return limits
}
