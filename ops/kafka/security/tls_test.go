package security

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"strings"
	"testing"
	"time"
)

func TestCertificatesAreJudgedByJavasRules(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		commonName, altName, host string
		lasts                     time.Duration
		want                      string
	}{
		{"one.test", "", "one.test", time.Hour, ""},
		{"*.one.test", "", "b1.one.test", time.Hour, ""},
		{"one.test", "", "two.test", time.Hour, "is for one.test, and not for the host name two.test"},
		{"one.test", "two.test", "one.test", time.Hour, "is for two.test"},
		{"127.0.0.1", "", "127.0.0.1", time.Hour, "not for the host name"},
		{"one.test", "", "one.test", -time.Hour, "CN=one.test is valid from"},
	} {
		template := &x509.Certificate{Subject: pkix.Name{CommonName: c.commonName}, DNSNames: strings.Fields(c.altName), NotAfter: time.Now().Add(c.lasts)}
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		if err != nil {
			t.Fatal(err)
		}
		chain, _ := x509.ParseCertificates(der)
		err = (&TLS{roots: poolOf(chain)}).Config(c.host, nil).VerifyConnection(tls.ConnectionState{PeerCertificates: chain})
		if (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}

func TestCipherSuitesAreHonoured(t *testing.T) {
	const head = "security.protocol=SSL\nssl.cipher.suites="
	if config := mustLoad(t, head+"TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384").TLS.Config("", nil); config.MaxVersion != tls.VersionTLS12 ||
		len(config.CipherSuites) != 1 {
		t.Errorf("up to version %x with %x", config.MaxVersion, config.CipherSuites)
	}
	err := mustLoad(t, head+"TLS_AES_256_GCM_SHA384").TLS.verify("", tls.ConnectionState{CipherSuite: tls.TLS_AES_128_GCM_SHA256})
	if err == nil || !strings.Contains(err.Error(), "does not list") {
		t.Error(err)
	}
}
