package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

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

// unregisterController succeeds on the active controller's word that there is no such registration, since no broker shows it.
func (c *Cluster) unregisterController(ctx context.Context, unregister ops.UnregisterController) error {
	for range 2 {
		request := kmsg.NewPtrUnregisterControllerRequest()
		request.ControllerID = int32(unregister.Controller)
		response, err := sendToController(ctx, c, request, versions{0, 0}, func(r *kmsg.UnregisterControllerResponse) int16 { return r.ErrorCode })
		if err != nil || response.ErrorCode == kerr.ControllerIDNotRegistered.Code {
			return err
		}
		if err := brokerError(response.ErrorCode, response.ErrorMessage); err != nil {
			return err
		}
	}
	return errors.New("the controller has registered again")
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
