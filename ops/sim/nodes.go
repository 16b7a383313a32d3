package sim

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"kops/ops"
)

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
	// probe is set while the node is halted, or fenced with its process not known to be gone.
	probe ops.Probe
	halts int
	// seededDown means that it is a voter that was down when the cluster was copied, so that it could not be asked for its release.
	seededDown bool
	// lastFetch is when it last fetched as a voter, if it has fallen silent since.
	lastFetch time.Time
	// removedVoter is what auto-join would add to the quorum again.
	removedVoter *ops.Voter
}

func (c *Cluster) host(id ops.BrokerID) *host {
	if c.hosts[id] == nil {
		voter := c.state.Quorum.Voter(id)
		c.hosts[id] = &host{probe: c.seededProbe(id), seededDown: voter != nil && voter.Lagging}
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
		instead, misbehaves = c.Misbehave(action)
		if misbehaves {
			end = instead
		}
	}
	if !misbehaves && hook.Node != nil {
		takes, end.BootID = c.carryOut(hook)
	}
	end.Key, c.hooks[callOf(hook)] = hook.Key(), nil
	c.After(takes, func() { c.hooks[callOf(hook)] = &end })
	return applied
}

func (c *Cluster) carryOut(hook ops.Hook) (takes time.Duration, bootID string) {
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
		if c.isStopped(id) { // as a service manager does, it leaves a running node alone
			c.After(startTime, func() { c.StartNode(id) })
		}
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

// PollHook implements ops.HookRunner.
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

// StopNode ends a node's process, even a frozen one.
func (c *Cluster) StopNode(id ops.BrokerID) {
	c.host(id).probe = ""
	c.silenceVoter(id)
	c.fence(id)
}

func (c *Cluster) isStopped(id ops.BrokerID) bool {
	broker, voter := c.state.Broker(id), c.state.Quorum.Voter(id)
	isOut := (broker != nil && broker.Down) || (voter != nil && voter.Lagging)
	return isOut && !c.host(id).probe.FindsProcess()
}

// StartNode starts a node that is down, on whatever has been installed for it.
func (c *Cluster) StartNode(id ops.BrokerID) {
	if !c.isStopped(id) {
		return
	}
	host := c.host(id)
	host.boots++
	if host.seededDown {
		c.state.UnreadControllers = maps.Clone(c.state.UnreadControllers)
		delete(c.state.UnreadControllers, id)
	}
	if c.bootInstalled(id) {
		c.join(id)
	}
}

// join lets a running process take up its roles.
func (c *Cluster) join(id ops.BrokerID) {
	c.host(id).probe = ""
	if voter := c.state.Quorum.Voter(id); voter != nil {
		voter.Lagging = false
	}
	if broker := c.state.Broker(id); broker != nil {
		broker.Unreachable = ""
	}
	c.StartBroker(id)
	c.keepController()
	c.autoJoin(id)
}

// autoJoin makes a removed voter add itself again shortly, if it is set to and still runs.
func (c *Cluster) autoJoin(id ops.BrokerID) {
	host := c.host(id)
	if host.removedVoter == nil || !c.state.AutoJoins(id) {
		return
	}
	c.After(fetchTimeout, func() {
		if host.removedVoter == nil || host.probe != "" || !c.state.IsUp(id) {
			return
		}
		voter, quorum := *host.removedVoter, c.state.Quorum
		voter.Lagging, host.removedVoter = false, nil
		quorum.Voters = append(slices.Clone(quorum.Voters), voter)
		slices.SortFunc(quorum.Voters, func(a, b ops.Voter) int { return cmp.Compare(a.ID, b.ID) })
	})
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

// removeVoter does not check that the voters who remain are a majority, and nor does Kafka.
func (c *Cluster) removeVoter(removal ops.RemoveVoter) ops.Result {
	quorum := c.state.Quorum
	voter := quorum.Voter(removal.ID)
	switch {
	case c.state.Features[ops.KRaftVersion] == 0:
		return rejected("the quorum is static")
	case voter == nil || voter.DirectoryID != removal.DirectoryID:
		return rejected("node %d is not a voter with that directory id", removal.ID)
	case len(quorum.Voters) == 1:
		return rejected("node %d is the last voter", removal.ID)
	}
	c.host(removal.ID).removedVoter = new(*voter)
	quorum.Voters = slices.DeleteFunc(slices.Clone(quorum.Voters), func(v ops.Voter) bool { return v.ID == removal.ID })
	c.keepController()
	c.autoJoin(removal.ID)
	return applied
}

func (c *Cluster) unregisterController(unregister ops.UnregisterController) ops.Result {
	switch {
	case !c.state.CanUnregisterControllers():
		return rejected("metadata.version is too old to unregister a controller")
	case unregister.Controller == c.state.ActiveController():
		return rejected("the active controller cannot unregister itself")
	}
	return applied
}

// unregister checks neither replicas nor liveness, and nor does Kafka.
func (c *Cluster) unregister(unregister ops.Unregister) ops.Result {
	id := unregister.Broker
	if c.state.IsZooKeeper() {
		return rejected("a ZooKeeper cluster has no registrations")
	}
	if broker := c.state.Broker(id); broker != nil {
		// A broker that still runs is cut off, and goes on running.
		if host := c.host(id); !broker.Down && host.probe == "" {
			host.probe = ops.Answers
		}
		c.fence(id)
		broker.Unregistered = true
		if ops.Usage(&c.state)[id].Replicas == 0 {
			c.state.Brokers = slices.DeleteFunc(slices.Clone(c.state.Brokers), func(b ops.Broker) bool { return b.ID == id })
		}
	}
	return applied
}

// CallGate implements ops.HookRunner. The gate of a simulated cluster is always open.
func (*Cluster) CallGate(context.Context, ops.Hook) error { return nil }
