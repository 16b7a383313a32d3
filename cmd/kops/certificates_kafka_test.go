//go:build kafka

package main

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"
)

// planted is part of every password, key passphrase and client secret of the security tests.
const planted = "Pl4nted-s3cret"

// shell runs a script in the lab's directory.
func (l *lab) shell(script string) {
	l.Helper()
	command := exec.CommandContext(l.Context(), "sh", "-ec", script)
	command.Dir, command.Env = l.dir, append(command.Environ(), "PASS="+planted)
	if out, err := command.CombinedOutput(); err != nil {
		l.Fatalf("%v\n%s", err, out)
	}
}

// makeStores makes keys and stores as Kafka's documentation does.
func (l *lab) makeStores() {
	l.Helper()
	l.shell(`
key="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
keytool() { command keytool -J-XX:TieredStopAtLevel=1 -noprompt "$@"; }
sign() { openssl x509 -req -in $1.csr -CA $2.pem -CAkey $2.key -days 2 -out $1.pem $3; }
issue() { openssl req $key -subj /CN=$1 -keyout $1.key -out $1.csr; sign "$@"; }
for ca in ca other-ca; do openssl req -x509 $key -subj /CN=$ca -days 2 -keyout $ca.key -out $ca.pem; done
echo subjectAltName=IP:127.0.0.1 >names
issue broker ca "-extfile names"
issue elsewhere ca
issue stranger other-ca
issue admin ca
cat stranger.key stranger.pem >stranger-both.pem
for name in broker elsewhere; do openssl pkcs12 -export -in $name.pem -inkey $name.key -passout env:PASS -out $name.p12; done

openssl pkcs12 -export -in admin.pem -inkey admin.key -certfile ca.pem -passout env:PASS -out openssl.p12
openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES -in admin.key -passout env:PASS -out admin-des.key
openssl pkcs8 -topk8 -v2 aes-256-cbc -in admin.key -passout env:PASS -out admin-aes.key
for form in des aes; do cat admin-$form.key admin.pem >admin-$form.pem; done

for type in JKS PKCS12; do
  keytool -importcert -keystore trust.$type -storetype $type -storepass $PASS -alias ca -file ca.pem
  store="-keystore admin.$type -storetype $type -storepass $PASS"
  if [ $type = JKS ]; then store="$store -keypass key-$PASS"; fi
  keytool -importcert $store -alias a-root -file ca.pem
  keytool -genkeypair $store -alias admin -keyalg RSA -dname CN=admin
  keytool -certreq $store -alias admin -file $type.csr
  sign $type ca
  keytool -importcert $store -alias admin -file $type.pem
done`)
}

// continued writes a file's lines as one value of a properties file.
func (l *lab) continued(name string) string {
	return strings.ReplaceAll(strings.TrimSpace(l.read(name)), "\n", " \\\n    ")
}

// identityProvider is a token endpoint for the client credentials grant. It signs tokens that a broker can verify.
type identityProvider struct {
	*httptest.Server
	issued atomic.Int32
}

const tokenLifetime = 4 * time.Second

func (l *lab) startIdentityProvider() *identityProvider {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	l.must(err)
	encode := base64.RawURLEncoding.EncodeToString
	l.write("jwks.json", fmt.Sprintf(`{"keys":[{"kty":"RSA","kid":"one","alg":"RS256","e":"AQAB","n":%q}]}`, encode(key.N.Bytes())))
	provider := &identityProvider{}
	provider.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, secret, _ := r.BasicAuth()
		if secret != planted+"+/" || r.FormValue("grant_type") != "client_credentials" {
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = fmt.Fprintf(w, `{"error":"invalid_client","error_description":"%s is wrong"}`, secret)
			return
		}
		provider.issued.Add(1)
		now := time.Now()
		claims := fmt.Sprintf(`{"sub":%q,"iss":"lab","aud":%q,"iat":%d,"exp":%d}`, id, r.FormValue("scope"), now.Unix(), now.Add(tokenLifetime).Unix()+1)
		token := encode([]byte(`{"alg":"RS256","kid":"one"}`)) + "." + encode([]byte(claims))
		digest := sha256.Sum256([]byte(token))
		signature, _ := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:]) // the broker refuses a bad one
		_, _ = fmt.Fprintf(w, `{"access_token":"%s.%s","token_type":"Bearer"}`, token, encode(signature))
	}))
	l.Cleanup(provider.Close)
	return provider
}
