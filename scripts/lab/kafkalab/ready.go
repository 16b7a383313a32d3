package kafkalab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
)

const (
	startTimeout  = 3 * time.Minute
	probeTimeout  = 2 * time.Second
	probeInterval = 100 * time.Millisecond
)

// awaitServing returns once the nodes answer, and every running broker lists the brokers
// among them. A client may ask any broker, so one broker's word is not enough.
func (c *Cluster) awaitServing(ctx context.Context, s *state, ids []int) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	started := s.nodes(func(n node) bool { return slices.Contains(ids, n.ID) })
	brokers := idsOf(s.nodes(func(n node) bool { return n.isBroker() && slices.Contains(ids, n.ID) }))
	witnesses := s.nodes(func(n node) bool { return len(brokers) > 0 && n.isBroker() && !slices.Contains(ids, n.ID) })
	for _, n := range slices.Concat(started, witnesses) {
		for {
			if err := c.requireRunning(ids); err != nil {
				return err
			}
			if !slices.Contains(ids, n.ID) && !c.isRunning(n.ID) {
				break
			}
			unready := probe(ctx, n, brokers)
			if unready == nil {
				break
			}
			if err := pause(ctx, probeInterval); err != nil {
				return c.failure(n.ID, fmt.Errorf("does not serve (%w): %w", unready, err))
			}
		}
	}
	return nil
}

func (c *Cluster) requireRunning(ids []int) error {
	for _, id := range ids {
		pid, err := c.process(id).pid()
		if err != nil {
			return err
		}
		if pid == 0 {
			return c.failure(id, errors.New("exited"))
		}
	}
	return nil
}

func probe(ctx context.Context, n node, wantedBrokers []int) error {
	dialer := net.Dialer{Timeout: probeTimeout}
	socket, err := dialer.DialContext(ctx, "tcp", n.address())
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	if n.isZooKeeper() {
		return probeZooKeeper(socket)
	}
	connection := kafka.NewConn(socket, "", 0)
	if err := connection.SetDeadline(time.Now().Add(probeTimeout)); err != nil {
		return err
	}
	if !n.isBroker() {
		_, err := connection.ApiVersions()
		return err
	}
	// Metadata lists only unfenced brokers.
	listed, err := connection.Brokers()
	if err != nil {
		return err
	}
	for _, id := range wantedBrokers {
		if !slices.ContainsFunc(listed, func(broker kafka.Broker) bool { return broker.ID == id }) {
			return fmt.Errorf("its metadata lacks broker %d", id)
		}
	}
	return nil
}

func probeZooKeeper(socket net.Conn) error {
	if err := socket.SetDeadline(time.Now().Add(probeTimeout)); err != nil {
		return err
	}
	if _, err := io.WriteString(socket, "srvr"); err != nil {
		return err
	}
	reply, err := io.ReadAll(socket)
	if err == nil && !strings.Contains(string(reply), "Mode:") {
		return fmt.Errorf("it replied %q", reply)
	}
	return err
}
