package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

func init() {
	performEach((*Cluster).unregister)
	performEach((*Cluster).removeVoter)
}

// performEach declares an action that takes a request of its own.
func performEach[A ops.Action](apply func(*Cluster, context.Context, A) error) {
	perform(func(c *Cluster, ctx context.Context, actions []A) []error {
		errs := make([]error, len(actions))
		for i, action := range actions {
			errs[i] = apply(c, ctx, action)
		}
		return errs
	})
}

// probeTimeout is short because a broker that is starting accepts connections long before it answers.
const probeTimeout = time.Second

func (c *Cluster) askVersions(ctx context.Context, address string) (*kmsg.ApiVersionsResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = clientID, "1"
	return send[*kmsg.ApiVersionsResponse](ctx, c, address, request, versions{3, 4})
}

func (r *reading) probeNodes(ctx context.Context) {
	addresses, probes := map[ops.BrokerID]string{}, map[ops.BrokerID]ops.Probe{}
	for _, node := range r.scope.Probe {
		// A broker may come back at another address.
		if address := cmp.Or(r.live[node.ID], node.Address); address != "" {
			addresses[node.ID] = address
		}
	}
	inParallel(addresses, func(id ops.BrokerID, address string) {
		probe := ops.Silent
		if _, err := r.askVersions(ctx, address); err == nil {
			probe = ops.Answers
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			probe = ops.Refuses
		}
		r.write(func(*ops.Snapshot) { probes[id] = probe })
	})
	r.write(func(s *ops.Snapshot) { s.Probes = probes })
}

// unregister succeeds on the controller's word that the broker is not
// registered, since before Kafka 4.0 nothing else can show it.
func (c *Cluster) unregister(ctx context.Context, unregister ops.Unregister) error {
	for range 2 {
		request := kmsg.NewPtrUnregisterBrokerRequest()
		request.BrokerID = int32(unregister.Broker)
		response, err := sendToController(ctx, c, request, versions{0, 0}, func(r *kmsg.UnregisterBrokerResponse) int16 { return r.ErrorCode })
		if err != nil || response.ErrorCode == kerr.BrokerIDNotRegistered.Code {
			return err
		}
		if err := brokerError(response.ErrorCode, response.ErrorMessage); err != nil {
			return err
		}
	}
	return errors.New("the broker has registered again")
}

func (c *Cluster) removeVoter(ctx context.Context, removal ops.RemoveVoter) error {
	request := kmsg.NewPtrRemoveRaftVoterRequest()
	directory, err := base64.RawURLEncoding.DecodeString(removal.DirectoryID)
	if err != nil {
		return fmt.Errorf("%w: directory id %q", kerr.InvalidRequest, removal.DirectoryID)
	}
	metadata, err := c.fetchMetadata(ctx, []string{})
	if err != nil {
		return notSentError{err}
	}
	request.ClusterID, request.VoterID = metadata.ClusterID, int32(removal.ID)
	copy(request.VoterDirectoryID[:], directory)
	response, err := sendToController(ctx, c, request, versions{0, 0}, func(r *kmsg.RemoveRaftVoterResponse) int16 { return r.ErrorCode })
	if err != nil {
		return err
	}
	return brokerError(response.ErrorCode, response.ErrorMessage)
}
