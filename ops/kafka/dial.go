package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops/kafka/security"
)

// failureMemory is how long a failure stands in for new attempts. One request
// dials several times over, and repeated bad logins can lock an account.
const failureMemory = 500 * time.Millisecond

// dialer opens connections that are ready for requests. kafka-go's own TLS and
// SASL have no deadline, ignore the session's end, and report most failures as EOF.
type dialer struct {
	mutex   sync.Mutex
	profile security.Profile
	// opened means that the credentials have worked before.
	opened   bool
	failures map[string]dialFailure
}

type dialFailure struct {
	err error
	at  time.Time
}

func (d *dialer) dial(ctx context.Context, _, address string) (net.Conn, error) {
	d.mutex.Lock()
	profile, opened, last := d.profile, d.opened, d.failures[address]
	d.mutex.Unlock()
	if time.Since(last.at) < failureMemory {
		return nil, last.err
	}
	conn, err := attempt{profile, address}.open(ctx)
	diagnosed, renewed := isDiagnosed(err), false
	if diagnosed && opened {
		profile, renewed = profile.Reload()
		if renewed {
			conn, err = attempt{profile, address}.open(ctx)
		}
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	switch {
	case err == nil && renewed:
		d.profile = profile
	case err == nil:
		d.opened = true
	case diagnosed || isTimeout(err):
		d.failures[address] = dialFailure{err, time.Now()}
	}
	return conn, err
}

// attempt is one try at one address.
type attempt struct {
	security.Profile
	address string
}

func (a attempt) host() string {
	host, _, _ := net.SplitHostPort(a.address) // dialling reports a bad address
	return host
}

func (a attempt) open(ctx context.Context) (net.Conn, error) {
	conn, err := a.greet(ctx)
	if err != nil {
		return nil, err
	}
	ready := conn
	if a.SASL != nil {
		ready, err = a.logIn(ctx, conn)
	}
	if err == nil {
		err = conn.SetDeadline(time.Time{})
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return ready, nil
}

func (a attempt) connect(ctx context.Context) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", a.address)
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(dialTimeout))
}

// greet connects, and proves that a Kafka broker is there before anything trusts the length of a reply.
func (a attempt) greet(ctx context.Context) (net.Conn, error) {
	conn, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	var handshake security.Handshake
	if a.TLS != nil {
		secured := tls.Client(conn, a.TLS.Config(a.host(), &handshake))
		if err := secured.HandshakeContext(ctx); err != nil {
			_ = conn.Close()
			return nil, a.explainHandshake(ctx, err, handshake)
		}
		conn = secured
	}
	if err := askVersions(conn); err != nil {
		_ = conn.Close()
		return nil, a.explainGreeting(ctx, err, handshake)
	}
	return conn, nil
}

func askVersions(conn net.Conn) error {
	_, err := converse(conn, kmsg.NewPtrApiVersionsRequest(), 1<<30)
	return err
}

func offerMechanism(conn net.Conn, name string) (*kmsg.SASLHandshakeResponse, error) {
	response, err := converse(conn, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: name}, 1<<30)
	if err != nil {
		return nil, err
	}
	return response.(*kmsg.SASLHandshakeResponse), nil
}

func (a attempt) logIn(ctx context.Context, conn net.Conn) (net.Conn, error) {
	offer, err := offerMechanism(conn, a.SASL.Name())
	switch {
	case err != nil:
		return nil, err
	case offer.ErrorCode == kerr.IllegalSaslState.Code:
		return nil, diagnose("does not use SASL; set security.protocol=%s, or use the SASL port", security.ProtocolName(a.TLS != nil, false))
	case offer.ErrorCode != 0:
		return nil, diagnose("does not have the mechanism %s enabled; set sasl.mechanism to one of: %s", a.SASL.Name(),
			strings.Join(offer.SupportedMechanisms, ", "))
	}
	session, message, err := a.SASL.Start(sasl.WithMetadata(ctx, &sasl.Metadata{Host: a.host()}))
	if err != nil {
		return nil, diagnose("needs a login, and %s", a.Redact(err.Error()))
	}
	for {
		sentAt := time.Now()
		_ = conn.SetDeadline(sentAt.Add(dialTimeout)) // a closed connection fails in the next line
		response, err := converse(conn, &kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: message}, 1<<30)
		if isHangUp(err) {
			return nil, diagnose("closed the connection during the login; %s", a.loginAdvice())
		} else if err != nil {
			return nil, err
		}
		answer := response.(*kmsg.SASLAuthenticateResponse)
		if answer.ErrorCode != 0 {
			return nil, diagnose("refused the login; %s (it says: %s)", a.loginAdvice(), a.Redact(valueOf(answer.ErrorMessage)))
		}
		var done bool
		if done, message, err = session.Next(ctx, answer.SASLAuthBytes); err != nil {
			return nil, diagnose("refused the login; %s", a.Redact(err.Error()))
		} else if done {
			return withSession(conn, sentAt, time.Duration(answer.SessionLifetimeMillis)*time.Millisecond), nil
		}
	}
}

func (a attempt) loginAdvice() string {
	if a.SASL.Name() == "OAUTHBEARER" {
		return "the token is not accepted"
	}
	return fmt.Sprintf("the user name or password is wrong for %s", a.SASL.Name())
}

var errSessionOver = errors.New("the SASL session is about to end")

// sessionConn stops writing shortly before its SASL session ends. The broker
// would hang up on a later request, and leave the outcome of a change in doubt.
type sessionConn struct {
	net.Conn
	retireAt time.Time
}

func withSession(conn net.Conn, began time.Time, lifetime time.Duration) net.Conn {
	if lifetime <= 0 {
		return conn
	}
	return sessionConn{conn, began.Add(lifetime - lifetime/5)}
}

// Write is given each request whole, so one that it refuses was not sent.
func (c sessionConn) Write(request []byte) (int, error) {
	if time.Now().After(c.retireAt) {
		return 0, errSessionOver
	}
	return c.Conn.Write(request)
}
