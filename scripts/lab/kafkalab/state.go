package kafkalab

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

const (
	clientListener     = "PLAINTEXT"
	controllerListener = "CONTROLLER"
	zooKeeperListener  = "ZOOKEEPER"

	stateFile    = "cluster.json"
	lockFile     = "lab.lock"
	lifelineFile = "lifeline"
	nodesDir     = "nodes"
	logsDir      = "logs"
)

// ErrNoCluster means that a directory holds no cluster.
var ErrNoCluster = errors.New("no lab cluster")

// state is what the processes that drive one cluster share, through stateFile.
type state struct {
	ClusterID string
	Options   Options
	Nodes     []node
}

type node struct {
	ID      int
	Version string
	Rack    string
	// Ports is keyed by listener name. The listeners also tell the node's roles.
	Ports map[string]int
	// DirectoryID identifies a voter of a dynamic quorum.
	DirectoryID string
	Properties  map[string]string
	// NotBefore is when ZooKeeper will have forgotten a killed broker.
	NotBefore time.Time `json:",omitzero"`
}

func (n node) isBroker() bool     { return n.Ports[clientListener] != 0 }
func (n node) isController() bool { return n.Ports[controllerListener] != 0 }
func (n node) isZooKeeper() bool  { return n.Ports[zooKeeperListener] != 0 }

func (n node) roles() string {
	switch {
	case n.isZooKeeper():
		return "zookeeper"
	case n.isBroker() && n.isController():
		return "broker,controller"
	case n.isBroker():
		return "broker"
	}
	return "controller"
}

// address is where the node serves in its main role.
func (n node) address() string {
	for _, listener := range []string{clientListener, controllerListener, zooKeeperListener} {
		if port := n.Ports[listener]; port != 0 {
			return address(port)
		}
	}
	return ""
}

// newState lays out the nodes of a new cluster.
func newState(ctx context.Context, options Options) (*state, error) {
	s := &state{ClusterID: randomID(), Options: options}
	for range options.Brokers {
		if _, err := s.addBroker(ctx); err != nil {
			return nil, err
		}
	}
	if options.Combined {
		return s, nil
	}
	listener := controllerListener
	if options.ZooKeeper {
		listener = zooKeeperListener
	}
	for index := range options.Controllers {
		if err := s.add(ctx, node{ID: FirstControllerID + index}, listener); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *state) addBroker(ctx context.Context) (int, error) {
	broker := node{ID: len(s.nodes(node.isBroker)) + 1}
	if broker.ID >= FirstControllerID {
		return 0, fmt.Errorf("broker ids end at %d", FirstControllerID-1)
	}
	if s.Options.Racks > 0 {
		broker.Rack = fmt.Sprintf("rack-%d", (broker.ID-1)%s.Options.Racks+1)
	}
	listeners := []string{clientListener}
	if s.Options.Combined && broker.ID <= s.Options.Controllers {
		listeners = append(listeners, controllerListener)
	}
	for _, listener := range s.Options.Listeners {
		listeners = append(listeners, listener.Name)
	}
	return broker.ID, s.add(ctx, broker, listeners...)
}

func (s *state) add(ctx context.Context, n node, listeners ...string) error {
	taken := map[int]bool{}
	for _, other := range s.Nodes {
		for _, port := range other.Ports {
			taken[port] = true
		}
	}
	n.Version, n.DirectoryID, n.Ports = s.newestVersion(), randomID(), map[string]int{}
	for _, listener := range listeners {
		port, err := freePort(ctx, taken)
		if err != nil {
			return err
		}
		n.Ports[listener] = port
	}
	s.Nodes = append(s.Nodes, n)
	slices.SortFunc(s.Nodes, func(a, b node) int { return a.ID - b.ID })
	return nil
}

func (s *state) node(id int) (*node, error) {
	for index := range s.Nodes {
		if s.Nodes[index].ID == id {
			return &s.Nodes[index], nil
		}
	}
	return nil, fmt.Errorf("the lab has no node %d, only %v", id, idsOf(s.Nodes))
}

func (s *state) nodes(keep func(node) bool) []node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n node) bool { return !keep(n) })
}

func idsOf(nodes []node) []int {
	ids := make([]int, len(nodes))
	for index, n := range nodes {
		ids[index] = n.ID
	}
	return ids
}

// newestVersion is the release for tools and new brokers: an older features tool, for
// one, does not know the metadata version that an upgrade ends at.
func (s *state) newestVersion() string {
	newest := s.Options.Version
	for _, n := range s.Nodes {
		if atLeast(n.Version, newest) {
			newest = n.Version
		}
	}
	return newest
}

// randomID returns a Kafka UUID. Like Kafka's, it never looks like a command-line flag.
func randomID() string {
	for {
		var raw [16]byte
		_, _ = rand.Read(raw[:]) // Documented never to fail.
		if id := base64.RawURLEncoding.EncodeToString(raw[:]); !strings.HasPrefix(id, "-") {
			return id
		}
	}
}

func loadState(dir string) (*state, error) {
	path := filepath.Join(dir, stateFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w in %s: start one with `lab up`", ErrNoCluster, dir)
	} else if err != nil {
		return nil, err
	}
	var s state
	if err := json.Unmarshal(content, &s); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return &s, nil
}

func (s *state) save(dir string) error {
	content, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, stateFile), content, 0o600)
}
