package kafkalab

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	// DefaultVersion is the Kafka release used when none is asked for.
	DefaultVersion = "4.3.1"
	// DefaultZooKeeperVersion takes its place in ZooKeeper mode, which Kafka 4 dropped.
	DefaultZooKeeperVersion = "3.9.1"
	// FirstControllerID is the id of the first dedicated controller, or of ZooKeeper.
	FirstControllerID = 100
)

// Options describes a cluster. The zero value is three brokers and one dedicated controller.
type Options struct {
	// Dir holds the cluster's state, data and logs. The default is DefaultDir.
	Dir string
	// Version is the Kafka release. The default is $KOPS_LAB_VERSION, then DefaultVersion.
	Version string
	// Brokers is the number of brokers, with ids from 1. The default is 3.
	Brokers int
	// Racks deals the brokers in turn to rack-1, rack-2 and so on. Zero means no racks.
	Racks int
	// LogDirs is the number of log directories on each broker. The default is 1.
	LogDirs int
	// Controllers is the number of voters, with ids from FirstControllerID. The default is 1.
	Controllers int
	// Combined makes the first brokers the voters, in place of dedicated controllers.
	Combined bool
	// DynamicQuorum lets voters be added and removed. It needs Kafka 3.9 or later.
	DynamicQuorum bool
	// ZooKeeper runs Kafka 3 against one ZooKeeper server, in place of controllers.
	ZooKeeper bool
	// Tiered turns tiered storage on, with a folder as the remote store. A topic uses it
	// once it sets remote.storage.enable. It needs Kafka 3.6 or later.
	Tiered bool
	// MetadataVersion starts the cluster at an older metadata release, such as "4.0".
	// In ZooKeeper mode it pins inter.broker.protocol.version.
	MetadataVersion string
	// Listeners are opened on every broker, beside the PLAINTEXT one that the lab uses.
	Listeners []Listener
	// Properties override the lab's settings on brokers and controllers alike, because
	// it is the controller that reads defaults such as default.replication.factor.
	Properties map[string]string
}

// Listener is a further broker listener. The lab chooses its port.
type Listener struct {
	// Name is what listener.name.* properties and Cluster.ListenerAddress refer to.
	Name string
	// Protocol is PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.
	Protocol string
}

// DefaultDir returns $KOPS_LAB_DIR, or else a directory under the user's cache.
func DefaultDir() (string, error) {
	if dir := os.Getenv("KOPS_LAB_DIR"); dir != "" {
		return dir, nil
	}
	cache, err := cacheDir()
	return filepath.Join(cache, "cluster"), err
}

func cacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the user's cache directory: %w", err)
	}
	return filepath.Join(cache, "kops-lab"), nil
}

func absoluteDir(dir string) (string, error) {
	if dir == "" {
		var err error
		if dir, err = DefaultDir(); err != nil {
			return "", err
		}
	}
	return filepath.Abs(dir)
}

// WithDefaults fills in what was left out, so that a test can see which release and mode it will get.
func (o Options) WithDefaults() Options {
	preferred, zooKeeper := strings.CutSuffix(os.Getenv("KOPS_LAB_VERSION"), "+zk")
	// A cluster that asks for a release or a quorum of its own keeps to KRaft.
	o.ZooKeeper = o.ZooKeeper || (zooKeeper && o.Version == "" && !o.Combined && !o.DynamicQuorum && o.Controllers == 0)
	if o.ZooKeeper && (preferred == "" || atLeast(preferred, "4.0.0")) {
		preferred = DefaultZooKeeperVersion
	}
	o.Version = cmp.Or(o.Version, preferred, DefaultVersion)
	o.Brokers = cmp.Or(o.Brokers, 3)
	o.LogDirs = cmp.Or(o.LogDirs, 1)
	o.Controllers = cmp.Or(o.Controllers, 1)
	return o
}

func (o Options) validate() error {
	switch {
	case o.Brokers < 1 || o.Brokers >= FirstControllerID:
		return fmt.Errorf("cannot run %d brokers: the range is 1 to %d", o.Brokers, FirstControllerID-1)
	case o.Racks < 0 || o.LogDirs < 0 || o.Controllers < 0:
		return errors.New("the numbers of racks, log directories and controllers cannot be negative")
	case o.Combined && o.Controllers > o.Brokers:
		return fmt.Errorf("%d combined controllers need as many brokers, not %d", o.Controllers, o.Brokers)
	case o.ZooKeeper && (o.Combined || o.DynamicQuorum || o.Controllers > 1):
		return errors.New("a ZooKeeper cluster has no controller quorum to configure")
	}
	if err := validateListeners(o.Listeners); err != nil {
		return err
	}
	return o.supports(o.Version)
}

// supports reports whether a node of this cluster can run the given release.
func (o Options) supports(version string) error {
	switch {
	case !versionPattern.MatchString(version):
		return fmt.Errorf("%q is not a Kafka release: give all three numbers, as in %s", version, DefaultVersion)
	case o.ZooKeeper && atLeast(version, "4.0.0"):
		return fmt.Errorf("release %s has no ZooKeeper mode: use Kafka 3, such as %s", version, DefaultZooKeeperVersion)
	case o.DynamicQuorum && !atLeast(version, "3.9.0"):
		return fmt.Errorf("a dynamic quorum needs Kafka 3.9 or later, not %s", version)
	case o.Tiered && !atLeast(version, firstTieredVersion):
		return fmt.Errorf("tiered storage needs Kafka 3.6 or later, not %s", version)
	}
	return nil
}

var listenerNamePattern = regexp.MustCompile(`^[A-Z][A-Z0-9_]*$`)

func validateListeners(listeners []Listener) error {
	taken := []string{clientListener, controllerListener}
	protocols := []string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}
	for _, listener := range listeners {
		switch {
		case !listenerNamePattern.MatchString(listener.Name):
			return fmt.Errorf("listener name %q must be capital letters, digits and underscores", listener.Name)
		case slices.Contains(taken, listener.Name):
			return fmt.Errorf("listener name %s is already taken", listener.Name)
		case !slices.Contains(protocols, listener.Protocol):
			return fmt.Errorf("listener %s has protocol %q, which is not one of %v", listener.Name, listener.Protocol, protocols)
		}
		taken = append(taken, listener.Name)
	}
	return nil
}
