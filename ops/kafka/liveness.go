package kafka

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// probeTimeout is short because a broker that is starting accepts connections long before it answers.
const probeTimeout = time.Second

func (c *Cluster) askVersions(ctx context.Context, address string) (*kmsg.ApiVersionsResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return sendUnpooled[*kmsg.ApiVersionsResponse](ctx, c, address, versionsRequest(), versions{3, 4})
}

// probe tries one address.
func (c *Cluster) probe(ctx context.Context, address string) ops.Probe {
	if address == "" {
		return ops.Silent
	}
	_, err := c.askVersions(ctx, address)
	switch {
	case err == nil:
		return ops.Answers
	case errors.Is(err, syscall.ECONNREFUSED):
		return ops.Refuses
	case !isTimeout(err):
		return ops.Silent
	}
	// The operating system accepts connections for a frozen process. A machine that is off accepts none.
	conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", address)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return ops.Refuses
	case err != nil:
		return ops.Silent
	}
	_ = conn.Close()
	return ops.Hangs
}

func (r *reading) probeAll(ctx context.Context, addresses map[ops.BrokerID]string) {
	inParallel(addresses, func(id ops.BrokerID, address string) {
		probe := r.probe(ctx, address)
		r.write(func(s *ops.Snapshot) { s.Probes[id] = probe })
	})
}

// addressesToProbe returns the nodes of Scope.Probe, and for PartLiveness the brokers that are down.
func (r *reading) addressesToProbe() map[ops.BrokerID]string {
	addresses := map[ops.BrokerID]string{}
	for _, broker := range r.snapshot.Brokers {
		if broker.Down && r.scope.Parts&ops.PartLiveness != 0 {
			addresses[broker.ID] = broker.Address
		}
	}
	for _, node := range r.scope.Probe {
		registered := ""
		if broker := r.snapshot.Broker(node.ID); broker != nil {
			registered = broker.Address
		}
		// A broker may come back at another address.
		addresses[node.ID] = cmp.Or(registered, node.Address)
	}
	return addresses
}

// readLiveness comes after the other reads, however long they took, so that what it proves is fresh when a guard sees it.
func (r *reading) readLiveness(ctx context.Context) {
	unreachable := map[ops.BrokerID]string{}
	for _, broker := range r.snapshot.Brokers {
		if broker.Unreachable != "" {
			unreachable[broker.ID] = broker.Address
		}
	}
	r.probeAll(ctx, unreachable)
	if r.snapshot.Quorum == nil || len(r.snapshot.Quorum.Voters) == 1 {
		return // the leader is the only voter, and has answered
	}
	r.watchVoters(ctx)
	// A broker that died during that wait would not be fenced yet.
	r.eachBroker(ops.PartLiveness, func(id ops.BrokerID, address string) error {
		if unreachable[id] != "" {
			return nil
		}
		_, err := send[*kmsg.ApiVersionsResponse](ctx, r.Cluster, address, versionsRequest(), versions{3, 4})
		return err
	})
}

// probeVoters stands in for watching them before Kafka 3.3, where an idle quorum shows no sign of life.
func (r *reading) probeVoters(ctx context.Context) {
	quorum := r.snapshot.Quorum
	addresses := map[ops.BrokerID]string{}
	for _, node := range r.snapshot.Nodes() {
		if node.Controller && node.ID != quorum.Leader {
			addresses[node.ID] = node.Address
		}
	}
	r.probeAll(ctx, addresses)
	for i := range quorum.Voters {
		voter := &quorum.Voters[i]
		if _, probed := addresses[voter.ID]; !probed || voter.Lagging {
			continue
		}
		probe := r.snapshot.Probes[voter.ID]
		voter.Lagging = slices.Contains([]ops.Probe{ops.Refuses, ops.Hangs}, probe)
		voter.Unproven = probe == ops.Silent
	}
}
