package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// hedgeDelay is how long one address may stay silent before the next is tried beside it.
const hedgeDelay = time.Second

// send makes a request of one address. It tries once more if the request was
// never written, which is how a pooled connection that has died shows itself.
func send[R kmsg.Response](ctx context.Context, c *Cluster, address string, request kmsg.Request, allowed versions) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	transport := c.transport(address)
	response, err := roundTrip(ctx, transport, address, request, allowed)
	if errors.Is(err, errNotSent) && !errors.Is(err, errUnsupported) && ctx.Err() == nil {
		transport.CloseIdleConnections()
		if !isTimeout(err) {
			response, err = roundTrip(ctx, transport, address, request, allowed)
		}
	}
	if err != nil {
		var none R
		return none, c.failureAt(ctx, address, err)
	}
	nameDenials(response)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.answered[address] = true
	return response.(R), nil
}

// sendUnpooled makes a request on a connection of its own. A pool polls Metadata, which a controller logs as an error.
func sendUnpooled[R kmsg.Response](ctx context.Context, c *Cluster, address string, request kmsg.Request, allowed versions) (R, error) {
	type answer struct {
		response R
		err      error
	}
	answers := make(chan answer, 1)
	// The dialer has time limits of its own, which may be longer than the caller's.
	go func() {
		conn, err := c.dialer.dial(ctx, "tcp", address)
		if err != nil {
			answers <- answer{err: err}
			return
		}
		defer func() { _ = conn.Close() }()
		message, err := (&exchange{ctx: ctx, request: request, allowed: allowed}).RawExchange(conn)
		if err != nil {
			answers <- answer{err: c.dialer.explainHangUp(ctx, address, err)}
			return
		}
		answers <- answer{response: message.(reply).Response.(R)}
	}()
	var got answer
	select {
	case got = <-answers:
	case <-ctx.Done():
		got.err = ctx.Err()
	}
	if got.err != nil {
		return got.response, &addressError{address: address, cause: got.err}
	}
	nameDenials(got.response)
	return got.response, nil
}

// failureAt explains a failure. An address that has never answered is more likely set up wrongly than down.
func (c *Cluster) failureAt(ctx context.Context, address string, err error) error {
	failure := &addressError{address: address, cause: err}
	c.mutex.Lock()
	answered := c.answered[address]
	if i := slices.IndexFunc(c.config.Bootstrap, func(seed string) bool { return c.answered[seed] }); i >= 0 &&
		!answered && !slices.Contains(c.config.Bootstrap, address) {
		failure.advertisedBy = c.config.Bootstrap[i]
	}
	c.mutex.Unlock()
	if !answered {
		failure.cause = c.dialer.explainHangUp(ctx, address, err)
	}
	return failure
}

// sendToBroker makes a request of one live broker.
func sendToBroker[R kmsg.Response](ctx context.Context, c *Cluster, id ops.BrokerID, request kmsg.Request, allowed versions) (R, error) {
	c.mutex.Lock()
	address, live := c.brokers[id]
	c.mutex.Unlock()
	if !live {
		var none R
		return none, notSentError{fmt.Errorf("broker %d is down", id)}
	}
	return send[R](ctx, c, address, request, allowed)
}

// askAny makes a read of whichever broker answers first, beginning with the
// last that did. Each attempt needs a request of its own.
func askAny[R kmsg.Response](ctx context.Context, c *Cluster, build func() kmsg.Request, allowed versions) (R, error) {
	type answer struct {
		address  string
		response R
		err      error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	addresses := c.addresses()
	answers := make(chan answer, len(addresses))
	var failures []error
	for started := 0; len(failures) < len(addresses); {
		var hedge <-chan time.Time
		if started < len(addresses) {
			go func(address string) {
				response, err := send[R](ctx, c, address, build(), allowed)
				answers <- answer{address, response, err}
			}(addresses[started])
			// The delay grows, so that a cluster that is merely slow is not asked by every broker at once.
			hedge = time.After(hedgeDelay << min(started, 2))
			started++
		}
		select {
		case <-hedge:
		case got := <-answers:
			if got.err == nil || errors.Is(got.err, errUnsupported) {
				c.mutex.Lock()
				c.favourite = got.address
				c.mutex.Unlock()
				return got.response, got.err
			}
			failures = append(failures, got.err)
		}
	}
	var none R
	// That one address refuses a password says more than that another is down.
	return none, failures[max(0, slices.IndexFunc(failures, isDiagnosed))]
}

// addresses returns every address worth trying, the best first.
func (c *Cluster) addresses() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var addresses []string
	seen := map[string]bool{"": true}
	for _, address := range slices.Concat([]string{c.favourite}, c.config.Bootstrap, slices.Sorted(maps.Values(c.brokers))) {
		if !seen[address] {
			seen[address], addresses = true, append(addresses, address)
		}
	}
	return addresses
}

// sendToController makes a request of the controller. Any KRaft broker passes
// it on. Asking the broker whose metadata is read also proves that broker to
// be in touch with the controller. On ZooKeeper only the controller itself will do.
func sendToController[R kmsg.Response](ctx context.Context, c *Cluster, request kmsg.Request, allowed versions, code func(R) int16) (response R, err error) {
	for _, address := range c.addresses() {
		response, err = send[R](ctx, c, address, request, allowed)
		// Midway through a migration from ZooKeeper, only some brokers have DescribeQuorum.
		noneSupports := errors.Is(err, errUnsupported) && request.Key() != int16(kmsg.DescribeQuorum)
		if !errors.Is(err, errNotSent) || noneSupports || ctx.Err() != nil {
			break
		}
	}
	if err != nil || code(response) != kerr.NotController.Code {
		return response, err
	}
	if _, err := c.fetchMetadata(ctx, []string{}); err != nil {
		return response, notSentError{err}
	}
	c.mutex.Lock()
	controller := c.controller
	c.mutex.Unlock()
	return sendToBroker[R](ctx, c, controller, request, allowed)
}

// inParallel runs one task for each key, a bounded number at a time.
func inParallel[K comparable, V any](tasks map[K]V, run func(K, V)) {
	const atOnce = 64
	slots := make(chan struct{}, atOnce)
	var group sync.WaitGroup
	for key, value := range tasks {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			run(key, value)
		})
	}
	group.Wait()
}

func joinAddress(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// convertIDs changes broker ids between the wire's type and kops's.
func convertIDs[To, From ~int32](ids []From) []To {
	if len(ids) == 0 {
		return nil
	}
	converted := make([]To, len(ids))
	for i, id := range ids {
		converted[i] = To(id)
	}
	return converted
}

// byTopic groups partitions as most requests want them.
func byTopic(keys []ops.TopicPartition) map[string][]int32 {
	grouped := map[string][]int32{}
	for _, key := range keys {
		grouped[key.Topic] = append(grouped[key.Topic], key.Partition)
	}
	return grouped
}
