package security

import (
	"fmt"
	"os"
	"strings"

	"github.com/segmentio/kafka-go/sasl"
)

// Profile is what a properties file says about reaching a cluster. The zero Profile is plain text with no login.
type Profile struct {
	// Bootstrap is the file's bootstrap.servers, if it has any.
	Bootstrap string
	// TLS and SASL are nil where the protocol has none.
	TLS  *TLS
	SASL sasl.Mechanism

	path    string
	read    TextReader
	secrets *secrets
}

var securityPrefixes = []string{"security.", "ssl.", "sasl."}

// harmless holds the prefixes of settings that only brokers read, or that tune the Java client's own timers.
var harmless = []string{
	"security.inter.broker.", "ssl.client.auth", "ssl.principal.", "ssl.secure.random.",
	"sasl.enabled.mechanisms", "sasl.mechanism.", "sasl.server.", "sasl.kerberos.",
	"sasl.login.refresh.", "sasl.login.retry.", "sasl.login.connect.", "sasl.login.read.",
}

// Load reads a properties file, and the stores and secrets that it names. It contacts nothing.
func Load(path string, read TextReader) (Profile, error) {
	values, err := readProperties(path, read)
	if err != nil {
		return Profile{}, err
	}
	s := (&settings{read: read, secrets: &secrets{}}).with(values)
	profile := Profile{Bootstrap: s.plain("bootstrap.servers"), path: path, read: read, secrets: s.secrets}
	usesTLS, usesSASL := s.protocol()
	if usesTLS {
		profile.TLS = s.tls()
	} else {
		s.ignore("ssl.")
	}
	if usesSASL {
		profile.SASL = s.mechanism()
	} else {
		s.ignore("sasl.")
	}
	s.ignore(harmless...)
	if s.refuseUnasked(securityPrefixes...); s.mistake != nil {
		return Profile{}, fmt.Errorf("%s: %w", path, s.mistake)
	}
	return profile, nil
}

func (s *settings) protocol() (usesTLS, usesSASL bool) {
	const choices = "PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL"
	switch protocol := s.plain("security.protocol"); strings.ToUpper(protocol) {
	case "SSL":
		return true, false
	case "SASL_PLAINTEXT":
		return false, true
	case "SASL_SSL":
		return true, true
	case "PLAINTEXT":
	case "":
		if keys := s.keys(securityPrefixes...); len(keys) > 0 {
			s.failf("%s is set, but security.protocol is not, so nothing would be secured; set it to %s", keys[0], choices)
		}
	default:
		s.failf("security.protocol is %q, and must be %s", protocol, choices)
	}
	return false, false
}

// Protocol returns the profile's security.protocol.
func (p Profile) Protocol() string { return ProtocolName(p.TLS != nil, p.SASL != nil) }

// ProtocolName returns the security.protocol with these layers.
func ProtocolName(usesTLS, usesSASL bool) string {
	name := "PLAINTEXT"
	if usesTLS {
		name = "SSL"
	}
	if usesSASL {
		return "SASL_" + name
	}
	return name
}

// Reload reads the files again, for a password or a certificate that has been
// replaced. It reports false if they cannot be read or now ask for another protocol.
func (p Profile) Reload() (Profile, bool) {
	// A pipe can be read only once.
	if info, err := os.Stat(p.path); err != nil || !info.Mode().IsRegular() {
		return p, false
	}
	fresh, err := Load(p.path, p.read)
	if err != nil || fresh.Protocol() != p.Protocol() {
		return p, false
	}
	return fresh, true
}

// Redact hides the profile's secrets in text that came from a server.
func (p Profile) Redact(text string) string {
	if p.secrets == nil {
		return text
	}
	return p.secrets.redact(text)
}
