package security

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/segmentio/kafka-go/sasl/plain"
)

const (
	plainHead = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.jaas.config=" + plainModule + " required "
	plainFile = plainHead + "username=\"ann\" password=\"hunter2\";\n"
	oauthHead = "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\nsasl.jaas.config=" + oauthModule + " required clientId=ann clientSecret=hunter2 "
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, text string) (Profile, error) {
	t.Helper()
	return Load(write(t, filepath.Join(t.TempDir(), "client.properties"), text), os.ReadFile)
}

func mustLoad(t *testing.T, text string) Profile {
	t.Helper()
	profile, err := load(t, text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return profile
}

func TestLoginsAreReadAsJavaReadsThem(t *testing.T) {
	t.Setenv("WORD", "hunter2")
	for text, password := range map[string]string{
		plainFile + "acks=all\nconsumer.sasl.mechanism=GSSAPI\nsasl.kerberos.service.name=kafka\nssl.provider=\n": "hunter2",
		plainHead + "\\\r\n\tusername='ann' \\\r\n\tpassword='a\"b;c' ;\r\n":                                      `a"b;c`,
		plainHead + `username=ann /* who */ password = "a//b\\\\c\\101"; // why`:                                  `a//b\cA`,
		plainHead + `username=ann password="\u00e9${x}${a:b}"` + "\\":                                             "é${x}${a:b}",
		plainHead + `username=ann password="${env:WORD}";`:                                                        "hunter2",
		strings.Replace(plainFile, "=SASL_SSL", " : sasl_ssl  ", 1):                                               "hunter2",
	} {
		if profile := mustLoad(t, text); profile.SASL != (plain.Mechanism{Username: "ann", Password: password}) || profile.TLS == nil {
			t.Errorf("%q gives %+v", text, profile)
		}
	}
}

func TestAnyPasswordSurvivesQuoting(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune(`ab7 "'\;=#!/*:é`)
	for range 500 {
		password := ""
		for range 1 + random.IntN(12) {
			password += string(alphabet[random.IntN(len(alphabet))])
		}
		module, err := parseJAAS(`M required password="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(password) + `";`)
		if err != nil || module.options["password"] != password {
			t.Fatalf("%q gives %q, %v", password, module.options, err)
		}
	}
}

func TestWhatCannotBeHonouredIsRefusedByNameWithoutSecrets(t *testing.T) {
	const ssl = "security.protocol=SSL\n"
	for text, want := range map[string]string{
		"security.protocol=SASL_SSL":                                        "means GSSAPI",
		"security.protocol=SASL_SSL\nsasl.mechanism=GSSAPI":                 "cannot honour sasl.mechanism=GSSAPI",
		"security.protocol=SASL_SSL\nsasl.mechanism=PLAIN":                  "sasl.jaas.config is not set",
		"security.protocol=TLS":                                             `security.protocol is "TLS"`,
		"ssl.truststore.password=hunter2":                                   "security.protocol is not",
		"security.protocol=SSL \\\nssl.key.password=hunter2":                "security.protocol runs on",
		"bootstrap.servers=a:1\\\nssl.key.password=hunter2":                 "bootstrap.servers runs on",
		ssl + "ssl.truststore.locaton=x":                                    `did you mean "ssl.truststore.location"`,
		ssl + "ssl.engine.factory.class=com.example.Own":                    "cannot honour ssl.engine.factory.class",
		ssl + "security.providers=com.example.Own":                          "cannot honour security.providers",
		ssl + "ssl.keystore.type=PKCS11":                                    "cannot honour ssl.keystore.type=PKCS11",
		ssl + "ssl.enabled.protocols=TLSv1.1":                               "leave nothing",
		ssl + "ssl.cipher.suites=TLS_DHE_DSS_WITH_AES_128_CBC_SHA":          "leave nothing",
		ssl + "ssl.truststore.location=absent.jks":                          "absent.jks: no such file",
		ssl + "ssl.truststore.location=profile.go":                          "not a JKS, PKCS12 or PEM file",
		ssl + "ssl.truststore.certificates=hunter2":                         "holds no certificate",
		ssl + "ssl.keystore.key=hunter2":                                    "holds no private key",
		plainFile + "sasl.client.callback.handler.class=com.example.Own":    "cannot honour sasl.client.callback.handler.class",
		plainFile + "sasl.password=hunter2":                                 "cannot honour sasl.password",
		plainHead + "\n  username=ann\n  password=hunter2;":                 "must end in a backslash",
		plainHead + `username=ann password="hunter2;`:                       "a quote is not closed",
		plainHead + `username=ann password=a hunter2;`:                      `key="value"`,
		plainHead + `username=ann password=“hunter2”;`:                      "curly quote",
		plainHead + `username=ann password=a;hunter2`:                       "one login module",
		plainHead + `username=ann password=hunter2 tokenauth=true;`:         "delegation tokens",
		plainHead + `username=ann password="${env:KOPS_TEST_UNSET}";`:       "KOPS_TEST_UNSET is not set",
		plainHead + "password=${v:a};\nconfig.providers.v.class=some.Vault": "config provider some.Vault",
		strings.Replace(plainFile, "plain.Plain", "Ldap", 1):                "cannot honour the login module",
		oauthHead + ";": "needs " + endpointKey,
		oauthHead + ";\n" + loginHandlerKey + "=com.example.Own": "cannot honour " + loginHandlerKey,
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(strings.ToLower(err.Error()), "hunter2") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestReloadNeverDowngrades(t *testing.T) {
	profile := mustLoad(t, plainFile)
	write(t, profile.path, strings.Replace(plainFile, "hunter2", "hunter3", 1))
	if fresh, ok := profile.Reload(); !ok || fresh.SASL.(plain.Mechanism).Password != "hunter3" {
		t.Error("the new password was not read")
	}
	write(t, profile.path, "")
	if fresh, ok := profile.Reload(); ok || fresh.Protocol() != "SASL_SSL" {
		t.Error("a file that was being rewritten turned security off")
	}
}

func TestTokensAreKeptRenewedEarlyAndOutlastTheirEndpoint(t *testing.T) {
	var issued atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token":"token%d","expires_in":600}`, issued.Add(1))
	}))
	defer server.Close()
	s := (&settings{secrets: &secrets{}}).with(nil)
	endpoint := s.tokenEndpoint(httptest.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/token?key=hunter2", nil).URL,
		map[string]string{"clientId": "a", "clientSecret": "b"})
	want := func(token string) {
		t.Helper()
		if got, err := endpoint.token(t.Context()); got != token {
			t.Fatalf("got %q and %v, want %s", got, err, token)
		}
	}
	want("token1")
	want("token1")
	if margin := endpoint.expiresAt.Sub(endpoint.renewAt); margin < 4*time.Minute {
		t.Errorf("it is renewed only %s before its end", margin)
	}
	endpoint.renewAt = time.Time{}
	want("token2")
	server.Close()
	endpoint.renewAt = time.Time{}
	want("token2")
	endpoint.renewAt, endpoint.expiresAt = time.Time{}, time.Time{}
	if _, err := endpoint.token(t.Context()); err == nil || !strings.Contains(err.Error(), "cannot reach the token endpoint") ||
		strings.Contains(err.Error(), "hunter2") {
		t.Error(err)
	}
}

func TestATokenFileIsSentWithItsExtensions(t *testing.T) {
	path := write(t, filepath.Join(t.TempDir(), "token"), "abc\n")
	profile := mustLoad(t, oauthHead+"extension_logicalCluster='lkc-1';\n"+endpointKey+"=file://"+path)
	if _, message, err := profile.SASL.Start(t.Context()); string(message) != "n,,\x01auth=Bearer abc\x01logicalCluster=lkc-1\x01\x01" {
		t.Errorf("%q, %v", message, err)
	}
	if got := profile.Redact("abc is bad"); got != "[hidden] is bad" {
		t.Error(got)
	}
}

func TestRegionComesFromTheBrokersName(t *testing.T) {
	for host, want := range map[string]string{
		"b-1.demo.abc.c2.kafka.eu-west-1.amazonaws.com":        "eu-west-1",
		"boot-abc.c1.kafka-serverless.us-east-2.amazonaws.com": "us-east-2",
		"kafka.internal": "",
	} {
		if got := regionOf(host); got != want {
			t.Errorf("%s is in %q", host, got)
		}
	}
}
