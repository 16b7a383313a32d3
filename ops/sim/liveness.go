package sim

import (
	"slices"
	"time"

	"kops/ops"
)

// Kafka's defaults for how long a silent broker stays unfenced, and a silent voter looks caught up.
const (
	sessionTimeout = 9 * time.Second
	fetchTimeout   = 2 * time.Second
)

// FreezeNode halts a node's process, which keeps its port open. The cluster fences it when its session ends.
func (c *Cluster) FreezeNode(id ops.BrokerID) { c.halt(id, ops.Hangs) }

// CutOffNode halts a node whose machine then gives no answer at all.
func (c *Cluster) CutOffNode(id ops.BrokerID) { c.halt(id, ops.Silent) }

// IsHalted reports whether a node's process is there, and does not run.
func (c *Cluster) IsHalted(id ops.BrokerID) bool {
	probe := c.host(id).probe
	return probe == ops.Hangs || probe == ops.Silent
}

func (c *Cluster) halt(id ops.BrokerID, probe ops.Probe) {
	host := c.host(id)
	host.halts++
	host.probe = probe
	if c.state.IsUp(id) {
		c.state.Broker(id).Unreachable = "it does not answer in time"
	}
	c.silenceVoter(id)
	halts := host.halts
	c.After(sessionTimeout, func() {
		if host.probe != "" && host.halts == halts {
			c.fence(id)
		}
	})
}

// ThawNode lets the same process go on after FreezeNode or CutOffNode.
func (c *Cluster) ThawNode(id ops.BrokerID) {
	if !c.IsHalted(id) {
		return
	}
	// A broker that was unregistered meanwhile stays out until it is restarted.
	if broker := c.state.Broker(id); c.state.Quorum.Voter(id) == nil && (broker == nil || broker.Unregistered) {
		c.host(id).probe = ops.Answers
		return
	}
	c.join(id)
}

func (c *Cluster) fence(id ops.BrokerID) {
	c.StopBroker(id)
	if broker := c.state.Broker(id); broker != nil {
		broker.Unreachable = ""
	}
	c.keepController()
}

func (c *Cluster) silenceVoter(id ops.BrokerID) {
	voter := c.state.Quorum.Voter(id)
	if voter == nil || voter.Lagging {
		return
	}
	voter.Lagging = true
	// A new leader has never heard from the old one.
	if id != c.state.Quorum.Leader {
		c.host(id).lastFetch = c.Now()
	}
	c.keepController()
}

// showNodes fills in what a read learns of the nodes' processes.
func (c *Cluster) showNodes(view *ops.Snapshot, scope ops.Scope) {
	watched := scope.Parts&ops.PartLiveness != 0
	view.Probes = map[ops.BrokerID]ops.Probe{}
	for i := range c.state.Brokers {
		broker := &c.state.Brokers[i]
		halted := broker.Unreachable != "" && c.host(broker.ID).halts > 0
		if watched && (broker.Down || halted) {
			view.Probes[broker.ID] = c.probe(ops.Node{ID: broker.ID, Broker: true})
		}
		for _, part := range []ops.Part{ops.PartDisks, ops.PartBrokerConfigs} {
			if halted && scope.Parts&part != 0 {
				view.Gaps = append(view.Gaps, ops.Gap{Part: part, Subject: broker.ID.String(), Reason: broker.Unreachable})
			}
		}
	}
	for _, node := range scope.Probe {
		view.Probes[node.ID] = c.probe(node)
	}
	if watched || view.Quorum == nil {
		return
	}
	// A single look takes a voter that has just died for one that is between two fetches.
	quorum := *view.Quorum
	quorum.Voters = slices.Clone(quorum.Voters)
	for i, voter := range quorum.Voters {
		quorum.Voters[i].Lagging = voter.Lagging && c.Now().Sub(c.host(voter.ID).lastFetch) > fetchTimeout
	}
	view.Quorum = &quorum
}

func (c *Cluster) probe(node ops.Node) ops.Probe {
	switch unusual := c.host(node.ID).probe; {
	case unusual != "":
		return unusual
	case c.state.HasLeft(node):
		return ops.Refuses
	}
	return ops.Answers
}

// seededProbe carries over what a live cluster's broker did at its address, where its being down does not tell.
func (c *Cluster) seededProbe(id ops.BrokerID) ops.Probe {
	probe := c.state.Probes[id]
	isVoterAlone := c.state.Broker(id) == nil && c.state.Quorum.Voter(id) != nil
	if probe == ops.Refuses || c.state.IsUp(id) || isVoterAlone {
		return ""
	}
	return probe
}
