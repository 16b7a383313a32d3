// Package kafka adapts a real Kafka cluster to ops.Cluster. It batches by
// broker, so that the number of requests does not grow with partitions.
package kafka

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"kops/ops"
	"kops/ops/kafka/security"
)

const (
	clientID    = "kops"
	dialTimeout = 4 * time.Second
	// requestTimeout bounds one request. Brokers are asked to give up sooner, so that their own answer arrives.
	requestTimeout      = 20 * time.Second
	brokerTimeoutMillis = 10_000
)

// Config says how to reach a cluster.
type Config struct {
	// Bootstrap holds host:port addresses, of which one must answer.
	Bootstrap []string
	Security  security.Profile
	// Controllers holds addresses of controllers' listeners, and ControllerSecurity what they need.
	// With none, controllers are asked at their advertised addresses, as brokers are.
	Controllers        []string
	ControllerSecurity security.Profile
	// NamedTopics are those that the operator asked for. A read fails if one of them is hidden.
	NamedTopics []string
}

// Cluster is a connection to a real cluster. It is safe for concurrent use.
type Cluster struct {
	config Config
	dialer *dialer
	// controllers has a dialer of its own, which keeps the two sets of credentials apart. It may be nil.
	controllers *Cluster
	// pastMigration saves asking again, since a KRaft cluster cannot begin a migration from ZooKeeper.
	pastMigration atomic.Bool

	mutex      sync.Mutex
	transports map[string]*kafkago.Transport
	// favourite is the address that last answered. Keeping to one broker keeps reads from going back in time.
	favourite string
	// answered holds every address that ever has.
	answered   map[string]bool
	brokers    map[ops.BrokerID]string
	controller ops.BrokerID
	// seesAllTopics saves looking for hidden topics at each read.
	seesAllTopics atomic.Bool
	// recentMoves bridges the moment between a move's end on the controller and in a broker's metadata.
	recentMoves  map[ops.TopicPartition]listedMove
	partitionIDs []int
	// untiered saves asking at each search which topics need remote reads.
	untiered untieredTopics
}

// New returns a cluster. It does not connect until it is first used.
func New(config Config) (*Cluster, error) {
	if len(config.Bootstrap) == 0 {
		return nil, errors.New("no bootstrap address was given")
	}
	cluster := newCluster(config)
	if len(config.Controllers) > 0 {
		cluster.controllers = newCluster(Config{Bootstrap: config.Controllers, Security: config.ControllerSecurity})
	}
	return cluster, nil
}

func newCluster(config Config) *Cluster {
	return &Cluster{
		config: config, dialer: &dialer{profile: config.Security, failures: map[string]dialFailure{}},
		transports: map[string]*kafkago.Transport{}, answered: map[string]bool{}, recentMoves: map[ops.TopicPartition]listedMove{},
	}
}

// Close closes the cluster's connections.
func (c *Cluster) Close() {
	if c.controllers != nil {
		c.controllers.Close()
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, transport := range c.transports {
		transport.CloseIdleConnections()
	}
}

// Now implements ops.Cluster.
func (*Cluster) Now() time.Time { return time.Now() }

// Wait implements ops.Cluster.
func (*Cluster) Wait(ctx context.Context, atLeast time.Duration) error { return sleep(ctx, atLeast) }

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}

// transport returns the pool for one address, so that resetting it disturbs no other broker's.
func (c *Cluster) transport(address string) *kafkago.Transport {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.transports[address] == nil {
		c.transports[address] = &kafkago.Transport{
			// The dialer bounds each of its own steps more tightly.
			ClientID: clientID, Dial: c.dialer.dial, DialTimeout: requestTimeout,
			// Each pool polls metadata in the background. An empty list, unlike nil, keeps that from fetching every topic.
			MetadataTopics: []string{}, MetadataTTL: 15 * time.Second,
		}
	}
	return c.transports[address]
}

// Live implements ops.Cluster.
func (c *Cluster) Live() ops.Live { return c }
