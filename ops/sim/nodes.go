package sim

import (
	"slices"
	"strconv"
	"time"

	"kops/ops"
)

func init() {
	simulate(func(c *Cluster, stop ops.StopNode) ops.Result { return c.launch(stop) })
	simulate(func(c *Cluster, start ops.StartNode) ops.Result { return c.launch(start) })
	simulate(func(c *Cluster, retire ops.RetireNode) ops.Result { return c.launch(retire) })
	simulate(func(c *Cluster, run ops.RunHook) ops.Result { return c.launch(run) })
	simulate((*Cluster).removeVoter)
	simulate((*Cluster).unregister)
}

// The simulator's guesses at how long a node takes.
const (
	stopTime  = 5 * time.Second
	startTime = 20 * time.Second
)

// host is what a node's machine holds beside the running process.
type host struct {
	boots int
	// installed and protocol take effect at the next start.
	installed, protocol string
	// hookedTo is the release that an install hook was last called with.
	hookedTo string
}

func (c *Cluster) host(id ops.BrokerID) *host {
	if c.hosts[id] == nil {
		c.hosts[id] = &host{}
	}
	return c.hosts[id]
}

// launch does what a hook is meant to do. It never runs the command.
func (c *Cluster) launch(action ops.HookAction) ops.Result {
	hook := action.Call()
	end, takes := ops.HookEnd{Outcome: ops.HookSucceeded}, time.Duration(0)
	misbehaves := false
	if hook.Name == ops.HookInstall {
		c.host(hook.Node.ID).hookedTo = hook.Version
	}
	if c.Misbehave != nil {
		var instead ops.HookEnd
		if instead, misbehaves = c.Misbehave(action); misbehaves {
			end = instead
		}
	}
	if !misbehaves && hook.Node != nil {
		takes, end.Output = c.carryOut(hook)
	}
	end.Key, c.hooks[callOf(hook)] = hook.Key(), nil
	c.After(takes, func() { c.hooks[callOf(hook)] = &end })
	return applied
}

func (c *Cluster) carryOut(hook ops.Hook) (takes time.Duration, output string) {
	id := hook.Node.ID
	// With no install hook, the operator or the restart itself brings the release.
	if host := c.host(id); hook.Version != "" && hook.Version != host.hookedTo && (hook.Name == ops.HookStart || hook.Name == ops.HookRestart) {
		host.installed = hook.Version
	}
	switch hook.Name {
	case ops.HookStop:
		c.After(stopTime, func() { c.StopNode(id) })
		return stopTime, ""
	case ops.HookStart:
		c.After(startTime, func() { c.StartNode(id) })
	case ops.HookRestart:
		c.After(stopTime, func() { c.StopNode(id) })
		c.After(stopTime+startTime, func() { c.StartNode(id) })
		return stopTime, ""
	case ops.HookInstall:
		c.host(id).installed = hook.Version
	case ops.HookProtocol:
		c.host(id).protocol = hook.Version
	case ops.HookBootID, ops.HookBootIDAfter:
		return 0, "boot " + strconv.Itoa(c.host(id).boots)
	}
	return 0, ""
}

// callOf adds the command, since a key is unique only within one run.
func callOf(hook ops.Hook) string { return hook.Key() + " " + hook.Command }

// PollHook implements ops.HookWatcher.
func (c *Cluster) PollHook(hook ops.Hook) (ops.HookEnd, bool) {
	end, launched := c.hooks[callOf(hook)]
	switch {
	case !launched:
		return ops.HookEnd{Key: hook.Key(), Outcome: ops.HookNeverRan}, true
	case end == nil:
		return ops.HookEnd{}, false
	}
	return *end, true
}

// StopNode takes a node down in each of its roles.
func (c *Cluster) StopNode(id ops.BrokerID) {
	c.StopBroker(id)
	if voter := c.state.Quorum.Voter(id); voter != nil {
		voter.Lagging = true
	}
	c.keepController()
}

// StartNode starts a node that is down, on whatever has been installed for it.
func (c *Cluster) StartNode(id ops.BrokerID) {
	broker, voter, host := c.state.Broker(id), c.state.Quorum.Voter(id), c.host(id)
	if (broker == nil || !broker.Down) && (voter == nil || !voter.Lagging) {
		return
	}
	host.boots++
	if !c.bootInstalled(id) {
		return
	}
	if voter != nil {
		voter.Lagging = false
	}
	c.StartBroker(id)
	c.keepController()
}

// keepController elects another controller when the active one has gone.
func (c *Cluster) keepController() {
	if !c.state.IsUp(c.state.Controller) {
		c.state.Controller = c.answeringBroker().ID
	}
	quorum := c.state.Quorum
	if leader := quorum.Voter(c.state.ActiveController()); quorum != nil && (leader == nil || leader.Lagging) {
		if i := slices.IndexFunc(quorum.Voters, func(v ops.Voter) bool { return !v.Lagging }); i >= 0 {
			quorum.Leader = quorum.Voters[i].ID
		}
	}
}

func (c *Cluster) probe(nodes []ops.Node) map[ops.BrokerID]ops.Probe {
	if len(nodes) == 0 {
		return nil
	}
	probes := make(map[ops.BrokerID]ops.Probe, len(nodes))
	for _, node := range nodes {
		if probes[node.ID] = ops.Answers; c.state.HasLeft(node) {
			probes[node.ID] = ops.Refuses
		}
	}
	return probes
}

func (c *Cluster) removeVoter(removal ops.RemoveVoter) ops.Result {
	quorum := c.state.Quorum
	switch {
	case c.state.Features[ops.KRaftVersion] == 0:
		return rejected("the quorum is static")
	case quorum.Voter(removal.ID) == nil:
		return rejected("node %d is not a voter", removal.ID)
	}
	quorum.Voters = slices.DeleteFunc(slices.Clone(quorum.Voters), func(v ops.Voter) bool { return v.ID == removal.ID })
	c.keepController()
	return applied
}

// unregister checks neither replicas nor liveness, and nor does Kafka.
func (c *Cluster) unregister(unregister ops.Unregister) ops.Result {
	id := unregister.Broker
	if c.state.IsZooKeeper() {
		return rejected("a ZooKeeper cluster has no registrations")
	}
	if broker := c.state.Broker(id); broker != nil {
		c.StopBroker(id)
		if broker.Unregistered = true; ops.Usage(&c.state)[id].Replicas == 0 {
			c.state.Brokers = slices.DeleteFunc(slices.Clone(c.state.Brokers), func(b ops.Broker) bool { return b.ID == id })
		}
	}
	return applied
}
