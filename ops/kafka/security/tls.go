package security

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"kops/ops"
)

// TLS holds the ssl.* settings.
type TLS struct {
	// roots is nil for the system's.
	roots           *x509.CertPool
	identities      []tls.Certificate
	anyHost         bool
	lowest, highest uint16
	// suites is nil for Go's defaults.
	suites []uint16
}

// Handshake records what a server asked for, which explains why it hangs up later.
type Handshake struct {
	AskedForCertificate bool
	// Offered is the certificate that was sent, if any.
	Offered *x509.Certificate
	// Withheld is one that was not sent, because the server takes none from its issuer.
	Withheld *x509.Certificate
}

// CertificateError says in plain words why a server's certificate is not accepted.
type CertificateError struct{ reason string }

func (e *CertificateError) Error() string { return e.reason }

func (s *settings) tls() *TLS {
	const identificationKey = "ssl.endpoint.identification.algorithm"
	s.only(identificationKey, "https")
	s.only("ssl.keymanager.algorithm", "SunX509", "NewSunX509", "PKIX")
	s.only("ssl.trustmanager.algorithm", "SunX509", "PKIX")
	s.only("ssl.engine.factory.class", "org.apache.kafka.common.security.ssl.DefaultSslEngineFactory")
	s.only("ssl.provider", "SunJSSE")
	t := &TLS{roots: s.trustStore(), identities: s.keyStore(), anyHost: s.has(identificationKey) && s.get(identificationKey) == ""}
	s.limitVersions(t)
	s.limitSuites(t)
	if t.lowest > t.highest {
		s.failf("ssl.protocol, ssl.enabled.protocols and ssl.cipher.suites leave nothing that kops can use; it speaks TLSv1.2 and TLSv1.3")
	}
	return t
}

func (s *settings) list(key string) []string {
	return strings.Fields(strings.ReplaceAll(s.plain(key), ",", " "))
}

func (s *settings) limitVersions(t *TLS) {
	t.lowest, t.highest = tls.VersionTLS12, tls.VersionTLS13
	s.only("ssl.protocol", "TLS", "SSL", "TLSv1.2", "TLSv1.3")
	enabled := s.list("ssl.enabled.protocols")
	if len(enabled) > 0 && !slices.Contains(enabled, "TLSv1.2") {
		t.lowest = tls.VersionTLS13
	}
	if (len(enabled) > 0 && !slices.Contains(enabled, "TLSv1.3")) || (len(enabled) == 0 && s.get("ssl.protocol") == "TLSv1.2") {
		t.highest = tls.VersionTLS12
	}
}

func (s *settings) limitSuites(t *TLS) {
	names := s.list("ssl.cipher.suites")
	if len(names) == 0 {
		return
	}
	var versions []uint16
	for _, suite := range tls.CipherSuites() {
		if slices.Contains(names, suite.Name) {
			t.suites, versions = append(t.suites, suite.ID), append(versions, suite.SupportedVersions...)
		}
	}
	if !slices.Contains(versions, tls.VersionTLS12) {
		t.lowest = tls.VersionTLS13
	}
	if !slices.Contains(versions, tls.VersionTLS13) {
		t.highest = tls.VersionTLS12
	}
}

// Config returns the settings for one connection to a host. It fills in seen, if that is not nil.
func (t *TLS) Config(host string, seen *Handshake) *tls.Config {
	return &tls.Config{
		ServerName: host, MinVersion: t.lowest, MaxVersion: t.highest, CipherSuites: t.suites,
		// verify takes the place of Go's own check, which cannot follow Java's rules for host names.
		InsecureSkipVerify: true,
		VerifyConnection:   func(state tls.ConnectionState) error { return t.verify(host, state) },
		GetClientCertificate: func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			identity, handshake := t.identify(request)
			if seen != nil {
				*seen = handshake
			}
			return identity, nil
		},
	}
}

func (t *TLS) identify(request *tls.CertificateRequestInfo) (*tls.Certificate, Handshake) {
	handshake := Handshake{AskedForCertificate: true}
	for i := range t.identities {
		identity := &t.identities[i]
		if request.SupportsCertificate(identity) == nil {
			return identity, Handshake{AskedForCertificate: true, Offered: identity.Leaf}
		}
		handshake.Withheld = identity.Leaf
	}
	return &tls.Certificate{}, handshake
}

func (t *TLS) verify(host string, state tls.ConnectionState) error {
	// Go offers every suite of TLS 1.3, whatever it is told.
	if t.suites != nil && !slices.Contains(t.suites, state.CipherSuite) {
		return fmt.Errorf("it chose %s, which ssl.cipher.suites does not list", tls.CipherSuiteName(state.CipherSuite))
	}
	leaf := state.PeerCertificates[0]
	options := x509.VerifyOptions{Roots: t.roots, Intermediates: poolOf(state.PeerCertificates[1:])}
	if _, err := leaf.Verify(options); err != nil {
		return &CertificateError{t.explain(leaf, err)}
	}
	named := *leaf
	if len(named.DNSNames) == 0 && net.ParseIP(host) == nil {
		// Java still accepts a common name alone, and many brokers' certificates have no more.
		named.DNSNames = []string{leaf.Subject.CommonName}
	}
	if t.anyHost || named.VerifyHostname(host) == nil {
		return nil
	}
	names := slices.Clone(leaf.DNSNames)
	for _, ip := range leaf.IPAddresses {
		names = append(names, ip.String())
	}
	if len(names) == 0 {
		names = []string{leaf.Subject.CommonName}
	}
	return &CertificateError{fmt.Sprintf("its certificate is for %s, and not for the host name %s; connect by a name in the certificate, or have it reissued",
		ops.Some(names), host)}
}

func (t *TLS) explain(leaf *x509.Certificate, err error) string {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "its certificate " + Validity(invalid.Cert)
	}
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); !unknown {
		return "its certificate is not valid: " + err.Error()
	}
	remedy := "add that CA to the trust store"
	if t.roots == nil {
		remedy = "name a store that has it in ssl.truststore.location"
	}
	return fmt.Sprintf("its certificate is signed by an unknown CA, %s; %s", leaf.Issuer, remedy)
}

// Validity names a certificate, and says when it holds.
func Validity(certificate *x509.Certificate) string {
	return fmt.Sprintf("%s is valid from %s to %s", certificate.Subject, certificate.NotBefore.Format(time.RFC3339), certificate.NotAfter.Format(time.RFC3339))
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}
