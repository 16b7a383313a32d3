package kafkalab

import (
	"context"
	"strings"
)

// NodeStatus describes one node.
type NodeStatus struct {
	ID int
	// Roles is "broker", "controller", "broker,controller" or "zookeeper".
	Roles   string
	Version string
	Rack    string
	Address string
	// Listeners maps each listener's name to its address.
	Listeners map[string]string
	LogDirs   []string
	// PID is zero when the node is not running.
	PID int
}

// Status describes every node, in order of id.
func (c *Cluster) Status() ([]NodeStatus, error) {
	s, err := loadState(c.dir)
	if err != nil {
		return nil, err
	}
	statuses := make([]NodeStatus, len(s.Nodes))
	for index, n := range s.Nodes {
		pid, err := c.process(n.ID).pid()
		if err != nil {
			return nil, err
		}
		listeners := map[string]string{}
		for name, port := range n.Ports {
			listeners[name] = address(port)
		}
		statuses[index] = NodeStatus{
			ID: n.ID, Roles: n.roles(), Version: n.Version, Rack: n.Rack, Address: n.address(),
			Listeners: listeners, LogDirs: s.logDirs(n, c.nodeDir(n.ID)), PID: pid,
		}
	}
	return statuses, nil
}

// Address returns a node's host and port: for a broker, those of its PLAINTEXT listener.
// It is empty if there is no such node.
func (c *Cluster) Address(id int) string { return c.lookUp(id).address() }

// ListenerAddress returns the host and port of a node's named listener, such as one of
// Options.Listeners or "CONTROLLER". It is empty if there is no such node or listener.
func (c *Cluster) ListenerAddress(id int, listener string) string {
	if port := c.lookUp(id).Ports[listener]; port != 0 {
		return address(port)
	}
	return ""
}

func (c *Cluster) lookUp(id int) node {
	if s, err := loadState(c.dir); err == nil {
		if n, err := s.node(id); err == nil {
			return *n
		}
	}
	return node{}
}

// Bootstrap returns the addresses of all brokers, running or not, joined by commas.
// It is empty after Down.
func (c *Cluster) Bootstrap() string {
	s, err := loadState(c.dir)
	if err != nil {
		return ""
	}
	return s.bootstrap()
}

func (s *state) bootstrap() string { return addressesOf(s.nodes(node.isBroker)) }

func addressesOf(nodes []node) string {
	addresses := make([]string, len(nodes))
	for index, n := range nodes {
		addresses[index] = n.address()
	}
	return strings.Join(addresses, ",")
}

func (c *Cluster) liveBrokers(s *state) []node {
	return s.nodes(func(n node) bool { return n.isBroker() && c.isRunning(n.ID) })
}

func (c *Cluster) isRunning(id int) bool {
	pid, _ := c.process(id).pid() // A node that cannot be checked is not one to rely on.
	return pid != 0
}

// Classpath returns the Java class path of a release.
func Classpath(ctx context.Context, version string) (string, error) {
	r, err := install(ctx, version)
	return r.classpath(), err
}
