package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	// errNotSent marks a failure before the request was written, so nothing can have changed.
	errNotSent = errors.New("request not sent")
	// errUnsupported means that the broker has no version of the request that kops can use.
	errUnsupported = errors.New("this Kafka does not support the request")
	errBadFrame    = errors.New("the reply is not a Kafka response")
)

const maxFrameBytes = 1 << 30

// versions bounds a request on both sides: kmsg silently drops the fields that
// an old version lacks, and some requests change shape in a new one.
type versions struct{ lowest, highest int16 }

// exchange carries one kmsg request through kafka-go's Transport, whose own
// admin calls lack requests that kops needs and hide errors in others.
type exchange struct {
	ctx     context.Context
	request kmsg.Request
	allowed versions
	// claimed is taken by whoever comes first: the writer, or a caller that gives up.
	claimed atomic.Bool
}

type reply struct{ kmsg.Response }

type notSentError struct{ error }

func (e notSentError) Unwrap() []error { return []error{errNotSent, e.error} }

func roundTrip(ctx context.Context, transport *kafkago.Transport, address string, request kmsg.Request, allowed versions) (kmsg.Response, error) {
	call := &exchange{ctx: ctx, request: request, allowed: allowed}
	message, err := transport.RoundTrip(ctx, kafkago.TCP(address), call)
	if err == nil {
		return message.(reply).Response, nil
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	if call.claimed.CompareAndSwap(false, true) || errors.Is(err, errSessionOver) {
		return nil, notSentError{err}
	}
	return nil, err
}

func (r reply) ApiKey() protocol.ApiKey     { return protocol.ApiKey(r.Key()) }         //nolint:revive // kafka-go's name
func (e *exchange) ApiKey() protocol.ApiKey { return protocol.ApiKey(e.request.Key()) } //nolint:revive // kafka-go's name

func (*exchange) Required(map[protocol.ApiKey]int16) bool { return true }

// RawExchange asks for the versions first. That keeps them right across a
// rolling upgrade, and makes a dead pooled connection fail before the request is written.
func (e *exchange) RawExchange(stream io.ReadWriter) (message protocol.Message, err error) {
	if conn, ok := stream.(net.Conn); ok {
		// The Transport does not interrupt a read when its context ends.
		stop := context.AfterFunc(e.ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
		defer func() {
			if !stop() && err == nil {
				message, err = nil, e.ctx.Err() // keeps the spoiled connection out of the pool
			}
		}()
	}
	offered, err := converse(stream, kmsg.NewPtrApiVersionsRequest(), 1<<30)
	if err != nil {
		return nil, err
	}
	version, err := e.choose(offered.(*kmsg.ApiVersionsResponse))
	if err != nil {
		return nil, err
	}
	if !e.claimed.CompareAndSwap(false, true) {
		return nil, e.ctx.Err()
	}
	e.request.SetVersion(version)
	response, err := converse(stream, e.request, 1<<30+1)
	if err != nil {
		return nil, err
	}
	return reply{response}, nil
}

func (e *exchange) choose(offered *kmsg.ApiVersionsResponse) (int16, error) {
	for _, key := range offered.ApiKeys {
		version := min(e.allowed.highest, key.MaxVersion, e.request.MaxVersion())
		if key.ApiKey == e.request.Key() && version >= max(e.allowed.lowest, key.MinVersion) {
			return version, nil
		}
	}
	return 0, fmt.Errorf("%w %s v%d", errUnsupported, kmsg.NameForKey(e.request.Key()), e.allowed.lowest)
}

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID))

func converse(stream io.ReadWriter, request kmsg.Request, correlation int32) (kmsg.Response, error) {
	if _, err := stream.Write(formatter.AppendRequest(nil, request, correlation)); err != nil {
		return nil, err
	}
	// ApiVersions replies never carry header tags, whatever their version.
	body, err := readFrame(stream, correlation, request.IsFlexible() && request.Key() != int16(kmsg.ApiVersions))
	if err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	return response, response.ReadFrom(body)
}

// readFrame reads one response, and returns what follows its header.
func readFrame(stream io.Reader, correlation int32, tagged bool) ([]byte, error) {
	var head [8]byte
	if _, err := io.ReadFull(stream, head[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(head[:])
	if size < 4 || size > maxFrameBytes || int32(binary.BigEndian.Uint32(head[4:])) != correlation {
		return nil, errBadFrame
	}
	body := make([]byte, size-4)
	if _, err := io.ReadFull(stream, body); err != nil {
		return nil, err
	}
	if !tagged {
		return body, nil
	}
	return skipTags(body)
}

func skipTags(body []byte) ([]byte, error) {
	next := func() (uint64, bool) {
		value, width := binary.Uvarint(body)
		body = body[max(0, width):]
		return value, width > 0
	}
	count, ok := next()
	for ; ok && count > 0; count-- {
		_, hasTag := next()
		size, hasSize := next()
		ok = hasTag && hasSize && size <= uint64(len(body))
		if ok {
			body = body[size:]
		}
	}
	if !ok {
		return nil, errBadFrame
	}
	return body, nil
}
