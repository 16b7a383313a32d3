package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// addressError is a failure to get an answer from an address.
type addressError struct {
	address string
	cause   error
	// advertisedBy is the bootstrap address that led here, if the operator never gave this one.
	advertisedBy string
}

func (e *addressError) Unwrap() error { return e.cause }

func (e *addressError) Error() string {
	// Something holds that port, so the process is more likely frozen than its address wrong.
	_, mute := errors.AsType[noGreeting](e.cause)
	hangs := mute && isTimeout(e.cause)
	if e.advertisedBy == "" || hangs || errors.Is(e.cause, errUnsupported) {
		return e.problem()
	}
	return fmt.Sprintf("%s (the bootstrap address %s answers, and the cluster advertises this one: see advertised.listeners)", e.problem(), e.advertisedBy)
}

func (e *addressError) problem() string {
	if lookup, ok := errors.AsType[*net.DNSError](e.cause); ok {
		return fmt.Sprintf("the host name in %s cannot be resolved: %s", e.address, lookup.Err)
	}
	switch _, mute := errors.AsType[noGreeting](e.cause); {
	case errors.Is(e.cause, errUnsupported):
		return e.cause.Error()
	case mute, isDiagnosed(e.cause):
		return e.address + " " + e.cause.Error()
	case errors.Is(e.cause, syscall.ECONNREFUSED):
		return "nothing is listening at " + e.address
	case isTimeout(e.cause):
		return e.address + " does not answer in time"
	case isHangUp(e.cause):
		return e.address + " closed the connection"
	}
	return fmt.Sprintf("%s: %v", e.address, e.cause)
}

func isDiagnosed(err error) bool {
	_, diagnosed := errors.AsType[diagnosis](err)
	return diagnosed
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func isTimeout(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return errors.Is(err, context.DeadlineExceeded) || (ok && network.Timeout())
}

// brokerError returns the error for a code in a response, with the broker's own words if it gave any.
func brokerError(code int16, message *string) error {
	known := kerr.TypedErrorForCode(code)
	switch {
	case code == 0:
		return nil
	case known == kerr.UnsupportedVersion:
		return fmt.Errorf("%w: %w", errUnsupported, &explainedError{known, cmp.Or(valueOf(message), known.Description)})
	case known == kerr.GroupAuthorizationFailed:
		return &explainedError{known, "this principal needs Describe on the group to see it, and Read to join it or to move its offsets"}
	case known == kerr.TopicAuthorizationFailed && valueOf(message) == "":
		return &explainedError{known, "this principal needs Read on the topic to read its records, and Describe to see it"}
	case message == nil || *message == "":
		return known
	}
	return &explainedError{known, *message}
}

// needing names the permission behind a refusal.
func needing(permission acl, err error) error {
	if code, _ := errors.AsType[*kerr.Error](err); code == kerr.ClusterAuthorizationFailed || code == kerr.TopicAuthorizationFailed {
		return &explainedError{code, needs(permission)}
	}
	return err
}

func needs(permission acl) string { return "this principal needs " + permission.String() }

// nameDenials puts the missing permission in place of Kafka's "Authorization failed", in replies about many resources.
func nameDenials(response kmsg.Response) {
	switch response := response.(type) {
	case *kmsg.DescribeConfigsResponse:
		for i := range response.Resources {
			switch resource := &response.Resources[i]; resource.ErrorCode {
			case kerr.TopicAuthorizationFailed.Code:
				resource.ErrorMessage = new(needs(onTopic(kmsg.ACLOperationDescribeConfigs, resource.ResourceName)))
			case kerr.ClusterAuthorizationFailed.Code:
				resource.ErrorMessage = new(needs(onCluster(kmsg.ACLOperationDescribeConfigs)))
			}
		}
	case *kmsg.CreateTopicsResponse:
		for i := range response.Topics {
			if topic := &response.Topics[i]; topic.ErrorCode == kerr.TopicAuthorizationFailed.Code {
				topic.ErrorMessage = new(needs(onTopic(kmsg.ACLOperationCreate, topic.Topic)))
			}
		}
	}
}

type explainedError struct {
	code    *kerr.Error
	message string
}

func (e *explainedError) Unwrap() error { return e.code }
func (e *explainedError) Error() string { return e.code.Message + ": " + e.message }

// resultOf says what an error means for the change that met it.
func resultOf(err error) ops.Result {
	if err == nil {
		return ops.Result{Outcome: ops.Applied}
	}
	result := ops.Result{Outcome: ops.Unknown, Reason: err.Error()}
	code, fromBroker := errors.AsType[*kerr.Error](err)
	switch {
	case errors.Is(err, errUnsupported):
		result.Outcome = ops.Rejected
	case errors.Is(err, errNotSent):
		result.Outcome = ops.Deferred
	case !fromBroker || code == kerr.RequestTimedOut:
	case code.Retriable:
		result.Outcome = ops.Deferred
	default:
		result.Outcome = ops.Rejected
	}
	return result
}
