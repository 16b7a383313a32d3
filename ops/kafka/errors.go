package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"

	"kops/ops"
)

// addressError is a failure to get an answer from an address.
type addressError struct {
	address string
	cause   error
}

func (e *addressError) Unwrap() error { return e.cause }

func (e *addressError) Error() string {
	if lookup, ok := errors.AsType[*net.DNSError](e.cause); ok {
		return fmt.Sprintf("the host name in %s cannot be resolved: %s", e.address, lookup.Err)
	}
	switch {
	case errors.Is(e.cause, errUnsupported):
		return e.cause.Error()
	case errors.Is(e.cause, syscall.ECONNREFUSED):
		return "nothing is listening at " + e.address
	case isTimeout(e.cause):
		return e.address + " does not answer in time"
	case errors.Is(e.cause, io.EOF), errors.Is(e.cause, io.ErrUnexpectedEOF), errors.Is(e.cause, syscall.ECONNRESET):
		return e.address + " closed the connection"
	}
	return fmt.Sprintf("%s: %v", e.address, e.cause)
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
	case message == nil || *message == "":
		return known
	}
	return &explainedError{known, *message}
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
