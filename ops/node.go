package ops

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
)

// Broker settings that say how nodes stop, and where the controllers are.
const (
	ControlledShutdownKey = "controlled.shutdown.enable"
	QuorumVotersKey       = "controller.quorum.voters"
	AutoJoinKey           = "controller.quorum.auto.join.enable"
	RolesKey              = "process.roles"
	ProtocolKey           = "inter.broker.protocol.version"
)

// Node is a Kafka process: a broker, a controller, or both.
type Node struct {
	ID         BrokerID `json:"id"`
	Address    string   `json:"address,omitempty"`
	Rack       string   `json:"rack,omitempty"`
	Broker     bool     `json:"broker,omitzero"`
	Controller bool     `json:"controller,omitzero"`
}

func (n Node) String() string {
	if n.Broker {
		return "broker " + n.ID.String()
	}
	return "controller " + n.ID.String()
}

// Host returns the host of the node's address, or "" if that is not known.
func (n Node) Host() string {
	host, _, _ := net.SplitHostPort(n.Address)
	return host
}

// Roles returns the node's roles as process.roles writes them.
func (n Node) Roles() string {
	switch {
	case n.Broker && n.Controller:
		return "broker,controller"
	case n.Broker:
		return "broker"
	}
	return "controller"
}

// Probe is how a node's own address answered.
type Probe string

// The results of a probe.
const (
	Answers Probe = "answers"
	// Refuses means that nothing is listening, so the process has gone.
	Refuses Probe = "refuses"
	// Hangs means that the port accepts connections and nothing replies, as when a process is frozen or still starting.
	Hangs Probe = "hangs"
	// Silent shows nothing: the machine may be off, frozen or behind a firewall, or its address unknown.
	Silent Probe = "silent"
)

// FindsProcess reports whether something holds the node's port open.
func (p Probe) FindsProcess() bool { return p == Answers || p == Hangs }

// AddressOf returns where a node was last registered, or "" if that is not known.
func (s *Snapshot) AddressOf(node Node) string {
	if broker := s.Broker(node.ID); broker != nil && broker.Address != "" {
		return broker.Address
	}
	return node.Address
}

// HasExited reports whether a probe shows that the process of a node that has left is gone. Fencing alone does not show it.
func (s *Snapshot) HasExited(node Node) bool {
	address := s.AddressOf(node)
	takenOver := address != "" && slices.ContainsFunc(s.Brokers, func(other Broker) bool {
		return other.ID != node.ID && !other.Down && other.Address == address
	})
	return s.Probes[node.ID] == Refuses || takenOver
}

// AutoJoins reports whether a live broker is a controller that adds itself to the quorum whenever it is no voter.
func (s *Snapshot) AutoJoins(id BrokerID) bool {
	broker := s.Broker(id)
	return broker != nil && !broker.Down && broker.Settings[AutoJoinKey].Value == "true" && broker.Settings[RolesKey].Value != "broker"
}

// Nodes returns the registered brokers and the voters, by id. It reads PartQuorum and PartBrokerConfigs.
func (s *Snapshot) Nodes() []Node {
	var nodes []Node
	for _, broker := range s.Brokers {
		if !broker.Unregistered {
			nodes = append(nodes, Node{ID: broker.ID, Address: broker.Address, Rack: broker.Rack, Broker: true, Controller: s.Quorum.Voter(broker.ID) != nil})
		}
	}
	if s.Quorum != nil {
		for _, voter := range s.Quorum.Voters {
			if broker := s.Broker(voter.ID); broker == nil || broker.Unregistered {
				nodes = append(nodes, Node{ID: voter.ID, Address: s.VoterAddress(voter), Controller: true})
			}
		}
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })
	return nodes
}

// VoterAddress falls back on the brokers' own list, since the quorum gives addresses only from Kafka 3.9.
func (s *Snapshot) VoterAddress(voter Voter) string {
	for i := 0; voter.Address == "" && i < len(s.Brokers); i++ {
		for entry := range strings.SplitSeq(s.Brokers[i].Settings[QuorumVotersKey].Value, ",") {
			if address, listed := strings.CutPrefix(strings.TrimSpace(entry), voter.ID.String()+"@"); listed {
				return address
			}
		}
	}
	return voter.Address
}

// ActiveController returns the leader of the quorum, or on ZooKeeper the broker that is the controller.
func (s *Snapshot) ActiveController() BrokerID {
	switch {
	case s.Quorum != nil:
		return s.Quorum.Leader
	case s.IsZooKeeper():
		return s.Controller
	}
	return NoLeader
}

// IsServing reports whether the cluster counts a node in, in each of its roles.
func (s *Snapshot) IsServing(node Node) bool {
	voter := s.Quorum.Voter(node.ID)
	return (!node.Broker || s.IsUp(node.ID)) && (!node.Controller || (voter != nil && !voter.Lagging))
}

// HasLeft reports whether the cluster counts a node out, as it also does a frozen one. A quorum that cannot be read shows nothing.
func (s *Snapshot) HasLeft(node Node) bool {
	if node.Broker {
		return !s.IsUp(node.ID)
	}
	voter := s.Quorum.Voter(node.ID)
	return voter != nil && voter.Lagging
}

// The kinds of action that stop and start nodes.
var (
	KindStopNode  = defineKind("stop-node", guardStops)
	KindStartNode = defineKind("start-node", func(*Snapshot, []StartNode, Job) []Finding { return nil })
)

// StopNode takes down a node that is to come back. Its hook stops it, or restarts it.
type StopNode struct{ Hook }

// Kind implements Action.
func (StopNode) Kind() Kind { return KindStopNode }

func (n StopNode) String() string { return fmt.Sprintf("%s %s", n.Name, n.Node) }

// Holds implements Action.
func (n StopNode) Holds(s *Snapshot) bool { return s.HasLeft(*n.Node) && s.HasExited(*n.Node) }

// The guard reads all of PartHealth, but forgives what the node itself does not tell.
func (StopNode) needs() need { return need{parts: PartMoves | PartTopicConfigs, everyTopic: true} }

// StartNode brings a node back. Nothing guards it.
type StartNode struct{ Hook }

// Kind implements Action.
func (StartNode) Kind() Kind { return KindStartNode }

func (n StartNode) String() string { return "start " + n.Node.String() }

// Holds implements Action.
func (n StartNode) Holds(s *Snapshot) bool { return s.IsServing(*n.Node) }

func (StartNode) needs() need { return need{} }
