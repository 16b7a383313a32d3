package security

import (
	"bytes"
	"crypto"
	"crypto/cipher"
	"crypto/des"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/youmark/pkcs8"
)

const convertKey = "convert it with: openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES"

var errKeyPassword = errors.New("ssl.key.password does not open the private key")

// parsePEM does without encoding/pem, because PEM that is continued over the lines of a properties file loses its line breaks.
func parsePEM(text string, access storeAccess) (found store, err error) {
	for _, block := range regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END `).FindAllStringSubmatch(text, -1) {
		label := block[1]
		isKey := strings.HasSuffix(label, "PRIVATE KEY") && access.wantsKeys
		der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(block[2]), ""))
		switch {
		case !isKey && label != "CERTIFICATE":
		case strings.Contains(block[2], "Proc-Type:"):
			return store{}, errors.New("the private key has OpenSSL's old encryption, which Kafka does not read either; " + convertKey)
		case err != nil:
			return store{}, fmt.Errorf("its %s is damaged", strings.ToLower(label))
		case isKey:
			key, err := parseKey(label, der, access.keyPassword)
			if err != nil {
				return store{}, err
			}
			found.keys = append(found.keys, key)
		default:
			certificate, err := x509.ParseCertificate(der)
			if err != nil {
				return store{}, fmt.Errorf("a certificate cannot be read: %w", err)
			}
			found.certificates = append(found.certificates, certificate)
		}
	}
	return found, nil
}

func parseKey(label string, der []byte, password string) (key crypto.PrivateKey, err error) {
	switch label {
	case "ENCRYPTED PRIVATE KEY":
		return decryptKey(der, password)
	case "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(der)
	case "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(der)
	default:
		key, err = x509.ParsePKCS8PrivateKey(der)
	}
	if err != nil {
		return nil, errors.New("the private key is damaged, or is not an RSA, EC or Ed25519 key")
	}
	return key, nil
}

func decryptKey(der []byte, password string) (crypto.PrivateKey, error) {
	const pbes2, sha1TripleDES = "1.2.840.113549.1.5.13", "1.2.840.113549.1.12.1.3"
	var encrypted struct {
		Scheme pkix.AlgorithmIdentifier
		Data   []byte
	}
	if _, err := asn1.Unmarshal(der, &encrypted); err != nil || len(encrypted.Data)%des.BlockSize != 0 {
		return nil, errors.New("the encrypted private key is damaged")
	}
	if password == "" {
		return nil, errors.New("the private key is encrypted, and ssl.key.password is not set")
	}
	switch scheme := encrypted.Scheme.Algorithm.String(); scheme {
	case pbes2:
		key, err := pkcs8.ParsePKCS8PrivateKey(der, []byte(password))
		if err != nil {
			return nil, fmt.Errorf("%w (%w)", errKeyPassword, err)
		}
		return key, nil
	case sha1TripleDES:
		return decryptTripleDES(encrypted.Scheme.Parameters.FullBytes, encrypted.Data, password)
	default:
		return nil, fmt.Errorf("kops cannot open a private key with the encryption %s; %s", scheme, convertKey)
	}
}

// decryptTripleDES opens the form that Kafka's own client can read on every
// Java version, and so the one in most files. The PKCS8 library lacks it.
func decryptTripleDES(rawParameters, data []byte, password string) (crypto.PrivateKey, error) {
	var parameters pkcs12Parameters
	if _, err := asn1.Unmarshal(rawParameters, &parameters); err != nil || len(parameters.Salt) == 0 {
		return nil, errors.New("the encrypted private key is damaged")
	}
	const keyPurpose, vectorPurpose = 1, 2
	block, err := des.NewTripleDESCipher(parameters.derive(password, keyPurpose, 3*des.BlockSize))
	if err != nil {
		return nil, err
	}
	cipher.NewCBCDecrypter(block, parameters.derive(password, vectorPurpose, des.BlockSize)).CryptBlocks(data, data)
	// The parser passes over the padding that follows the key.
	key, err := x509.ParsePKCS8PrivateKey(data)
	if err != nil {
		return nil, errKeyPassword
	}
	return key, nil
}

type pkcs12Parameters struct {
	Salt       []byte
	Iterations int
}

// derive is the key derivation of RFC 7292, appendix B.2, with SHA-1.
func (p pkcs12Parameters) derive(password string, purpose byte, size int) []byte {
	const width = sha1.BlockSize
	fill := func(pattern []byte) []byte {
		length := (len(pattern) + width - 1) / width * width
		return bytes.Repeat(pattern, length/len(pattern)+1)[:length]
	}
	var wide []byte
	for _, unit := range append(utf16.Encode([]rune(password)), 0) {
		wide = binary.BigEndian.AppendUint16(wide, unit)
	}
	input := slices.Concat(fill(p.Salt), fill(wide))
	var derived []byte
	for len(derived) < size {
		digest := sha1.Sum(slices.Concat(fill([]byte{purpose}), input))
		for range p.Iterations - 1 {
			digest = sha1.Sum(digest[:])
		}
		derived = append(derived, digest[:]...)
		addend := fill(digest[:])
		for block := range slices.Chunk(input, width) {
			for i, carry := width-1, 1; i >= 0; i-- {
				carry += int(block[i]) + int(addend[i])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return derived[:size]
}
