package security

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
	"software.sslmate.com/src/go-pkcs12"
)

const maxStoreBytes = 16 << 20

// store is what a trust store or a key store holds.
type store struct {
	certificates []*x509.Certificate
	keys         []crypto.PrivateKey
}

// storeAccess says how to open a store.
type storeAccess struct {
	// prefix is "ssl.truststore" or "ssl.keystore".
	prefix, password, keyPassword string
	wantsKeys                     bool
}

func (a storeAccess) wrongPassword() error {
	if a.password == "" {
		return fmt.Errorf("it needs %s.password", a.prefix)
	}
	return fmt.Errorf("%s.password is wrong, or the file is damaged", a.prefix)
}

func (s *settings) trustStore() *x509.CertPool {
	found, source := s.store(storeAccess{prefix: "ssl.truststore"}, "certificates")
	if source == "" {
		return nil
	}
	if len(found.certificates) == 0 {
		s.failf("%s holds no certificate", source)
	}
	return poolOf(found.certificates)
}

func (s *settings) keyStore() []tls.Certificate {
	found, source := s.store(storeAccess{prefix: "ssl.keystore", keyPassword: s.secret("ssl.key.password"), wantsKeys: true}, "key", "certificate.chain")
	if source != "" && len(found.keys) == 0 {
		s.failf("%s holds no private key", source)
	}
	var identities []tls.Certificate
	for _, key := range found.keys {
		identity := identityOf(key, found.certificates)
		if identity.Leaf == nil {
			s.failf("%s holds no certificate for its private key", source)
		}
		identities = append(identities, identity)
	}
	return identities
}

// store opens a store from its file, or from the keys that hold it inline. Its source is "" if there is none.
func (s *settings) store(access storeAccess, inlineKeys ...string) (found store, source string) {
	s.only(access.prefix+".type", "JKS", "PKCS12", "PEM")
	access.password = s.secret(access.prefix + ".password")
	path, inline := s.plain(access.prefix+".location"), ""
	for _, key := range inlineKeys {
		if text := s.get(access.prefix + "." + key); text != "" {
			inline, source = inline+text, cmp.Or(source, access.prefix+"."+key)
		}
	}
	var err error
	switch {
	case path != "" && inline != "":
		s.failf("both %s.location and %s are set; keep one", access.prefix, source)
	case path != "":
		source = access.prefix + ".location " + path
		found, err = openStore(path, access)
	case inline != "":
		found, err = parsePEM(inline, access)
	}
	if err != nil {
		s.failf("%s: %w", source, err)
	}
	return found, source
}

// openStore goes by a file's content, as Java does: keytool writes PKCS12 into files that are called JKS.
func openStore(path string, access storeAccess) (store, error) {
	file, err := os.Open(path)
	if err != nil {
		return store{}, errors.Unwrap(err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxStoreBytes))
	switch {
	case err != nil:
		return store{}, errors.Unwrap(err)
	case bytes.HasPrefix(content, []byte{0xfe, 0xed, 0xfe, 0xed}):
		return parseJKS(content, access)
	case bytes.Contains(content, []byte("-----BEGIN ")):
		return parsePEM(string(content), access)
	case bytes.HasPrefix(content, []byte{0x30}):
		return parsePKCS12(content, access)
	}
	return store{}, errors.New("it is not a JKS, PKCS12 or PEM file")
}

func parseJKS(content []byte, access storeAccess) (found store, err error) {
	jks := keystore.New(keystore.WithOrderedAliases())
	if err := jks.Load(bytes.NewReader(content), jksPassword(access.password)); err != nil {
		// The password only proves the file whole, and Java reads a trust store without one.
		if !strings.Contains(err.Error(), "invalid digest") {
			return store{}, fmt.Errorf("the JKS file is damaged: %w", err)
		} else if access.password != "" || access.wantsKeys {
			return store{}, access.wrongPassword()
		}
	}
	for _, alias := range jks.Aliases() {
		chain, _ := jks.GetPrivateKeyEntryCertificateChain(alias) // an entry of the other kind has none
		if trusted, err := jks.GetTrustedCertificateEntry(alias); err == nil {
			chain = []keystore.Certificate{trusted.Certificate}
		} else if !access.wantsKeys {
			chain = chain[:min(1, len(chain))] // Java trusts a key's own certificate, and not its issuers
		} else if err := found.addJKSKey(jks, alias, cmp.Or(access.keyPassword, access.password)); err != nil {
			return store{}, err
		}
		for _, link := range chain {
			// A copy of the JDK's store may hold an old root that Go cannot parse, and could not use.
			if certificate, err := x509.ParseCertificate(link.Content); err == nil {
				found.certificates = append(found.certificates, certificate)
			}
		}
	}
	return found, nil
}

func (s *store) addJKSKey(jks keystore.KeyStore, alias, password string) error {
	entry, err := jks.GetPrivateKeyEntry(alias, jksPassword(password))
	if err != nil {
		return fmt.Errorf("ssl.key.password does not open the key %q", alias)
	}
	key, err := x509.ParsePKCS8PrivateKey(entry.PrivateKey)
	if err != nil {
		return fmt.Errorf("the key %q is not an RSA, EC or Ed25519 key", alias)
	}
	s.keys = append(s.keys, key)
	return nil
}

// jksPassword gives the library one byte for each of Java's characters.
func jksPassword(password string) []byte {
	narrow, _ := charmap.ISO8859_1.NewEncoder().Bytes([]byte(password)) // keytool takes no wider one, so it fails as wrong
	return narrow
}

func parsePKCS12(content []byte, access storeAccess) (store, error) {
	if certificates, err := pkcs12.DecodeTrustStore(content, access.password); err == nil {
		return store{certificates: certificates}, nil
	}
	// One file often serves as both stores.
	key, first, others, err := pkcs12.DecodeChain(content, access.password)
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return store{}, access.wrongPassword()
	case err != nil:
		return store{}, fmt.Errorf("it is not a PKCS12 store of one key, or of certificates that keytool has marked as trusted: %w", err)
	}
	return store{certificates: append(others, first), keys: []crypto.PrivateKey{key}}, nil
}

// identityOf finds a key's certificate and its issuers, which stores keep in any order.
func identityOf(key crypto.PrivateKey, certificates []*x509.Certificate) tls.Certificate {
	identity := tls.Certificate{PrivateKey: key}
	signer, signs := key.(crypto.Signer)
	next := slices.IndexFunc(certificates, func(c *x509.Certificate) bool {
		public, usable := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return signs && usable && public.Equal(signer.Public())
	})
	for rest := slices.Clone(certificates); next >= 0; {
		link := rest[next]
		identity.Leaf, identity.Certificate = cmp.Or(identity.Leaf, link), append(identity.Certificate, link.Raw)
		rest = slices.DeleteFunc(rest, link.Equal)
		next = slices.IndexFunc(rest, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, link.RawIssuer) })
	}
	return identity
}
