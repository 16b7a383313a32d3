package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kops/ops/kafka/security"
)

// secondLookTimeout bounds a second connection that is made only to explain the first. It never carries credentials.
const secondLookTimeout = 2 * time.Second

// diagnosis says what is wrong at an address, in words that follow it.
type diagnosis string

func (d diagnosis) Error() string { return string(d) }

func diagnose(format string, args ...any) error { return diagnosis(fmt.Sprintf(format, args...)) }

const notKafka = "is not a Kafka broker: its reply is in another protocol; check the port"

func (a attempt) explainHandshake(ctx context.Context, err error, handshake security.Handshake) error {
	_, untrusted := errors.AsType[*security.CertificateError](err)
	_, garbled := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case untrusted:
		return diagnose("is not trusted: %v", err)
	case isTimeout(err):
		return noGreeting{err, "accepts connections but does not reply to TLS"}
	case handshake.AskedForCertificate:
		return explainIdentity(handshake)
	case !garbled && !isHangUp(err):
		return diagnose("failed the TLS handshake: %v", err)
	case a.probe(ctx, askVersions) == nil:
		return diagnose("does not use TLS; set security.protocol=%s, or use the TLS port", security.ProtocolName(false, a.SASL != nil))
	case garbled:
		return diagnosis(notKafka)
	}
	return noGreeting{err, "closed the connection during the TLS handshake"}
}

// explainGreeting explains a failure of the first request. In TLS 1.3 that is also where a client's certificate is refused.
func (a attempt) explainGreeting(ctx context.Context, err error, handshake security.Handshake) error {
	switch {
	case handshake.AskedForCertificate && (isAlert(err) || isHangUp(err) || isUndecipherable(err)):
		return explainIdentity(handshake)
	case a.TLS == nil && !isTimeout(err) && a.speaksTLS(ctx):
		return diagnose("expects TLS; set security.protocol=%s in the file that --command-config names", a.secureProtocols())
	case errors.Is(err, errBadFrame):
		return diagnosis(notKafka)
	case isHangUp(err):
		return noGreeting{err, "closed the connection without a reply"}
	case isTimeout(err):
		return noGreeting{err, "accepts connections but does not reply"}
	}
	return err
}

// noGreeting is no diagnosis, since a broker that is stopping or stuck does the same as a server of another kind.
type noGreeting struct {
	cause error
	seen  string
}

func (e noGreeting) Unwrap() error { return e.cause }
func (e noGreeting) Error() string {
	return e.seen + ": it is not a Kafka broker, or not one that is serving"
}

func (a attempt) secureProtocols() string {
	if a.SASL != nil {
		return "SASL_SSL"
	}
	return "SSL or SASL_SSL"
}

func explainIdentity(handshake security.Handshake) error {
	switch {
	case handshake.Offered != nil:
		return diagnose("refused the client certificate; %s, and signed by %s", security.Validity(handshake.Offered), handshake.Offered.Issuer)
	case handshake.Withheld != nil:
		return diagnose("does not accept client certificates from %s, which signed the one in the key store", handshake.Withheld.Issuer)
	}
	return diagnose("requires a client certificate; set ssl.keystore.location")
}

func (a attempt) probe(ctx context.Context, ask func(net.Conn) error) error {
	conn, err := a.connect(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return errors.Join(conn.SetDeadline(time.Now().Add(secondLookTimeout)), ask(conn))
}

// speaksTLS needs only the server's first answer, so it trusts nobody.
func (a attempt) speaksTLS(ctx context.Context) bool {
	err := a.probe(ctx, func(conn net.Conn) error {
		return tls.Client(conn, &tls.Config{ServerName: a.host(), RootCAs: x509.NewCertPool()}).HandshakeContext(ctx)
	})
	_, answered := errors.AsType[*tls.CertificateVerificationError](err)
	return answered || isAlert(err)
}

func isAlert(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "remote error"
}

// isUndecipherable is how the alert of Kafka 3.0 arrives over TLS 1.3.
func isUndecipherable(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "local error"
}

// explainHangUp finds out whether a broker hung up for want of a login. It
// asks only after a failure, because not every broker takes the question well.
func (d *dialer) explainHangUp(ctx context.Context, address string, err error) error {
	d.mutex.Lock()
	a := attempt{d.profile, address}
	d.mutex.Unlock()
	if _, mute := errors.AsType[noGreeting](err); mute || a.SASL != nil || !isHangUp(err) {
		return err
	}
	conn, greetErr := a.greet(ctx)
	if greetErr != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	offer, offerErr := offerMechanism(conn, "")
	if offerErr != nil || offer.ErrorCode != kerr.UnsupportedSaslMechanism.Code {
		return err
	}
	return notSentError{diagnose("expects a SASL login; set security.protocol=%s, sasl.jaas.config, and sasl.mechanism to one of: %s",
		security.ProtocolName(a.TLS != nil, true), strings.Join(offer.SupportedMechanisms, ", "))}
}
