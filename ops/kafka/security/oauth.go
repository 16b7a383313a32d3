package security

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/segmentio/kafka-go/sasl"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const (
	oauthPackage = "org.apache.kafka.common.security.oauthbearer."
	endpointKey  = "sasl.oauthbearer.token.endpoint.url"
	// tokenTimeout bounds the wait for an identity provider.
	tokenTimeout = 8 * time.Second
	// unknownLifetime is how long a token that states no expiry is taken to last.
	unknownLifetime = 2 * time.Minute
)

func (s *settings) oauthMechanism() sasl.Mechanism {
	s.only(loginHandlerKey, oauthPackage+"OAuthBearerLoginCallbackHandler", oauthPackage+"secured.OAuthBearerLoginCallbackHandler")
	s.only("sasl.oauthbearer.jwt.retriever.class", oauthPackage+"DefaultJwtRetriever",
		oauthPackage+"ClientCredentialsJwtRetriever", oauthPackage+"FileJwtRetriever")
	// These say how a token is checked, which is the broker's work.
	s.ignore("sasl.oauthbearer.jwks.", "sasl.oauthbearer.expected.", "sasl.oauthbearer.clock.", "sasl.oauthbearer.sub.", "sasl.oauthbearer.scope.claim.")
	options := s.loginOptions(oauthModule)
	mechanism := bearerMechanism{secrets: s.secrets}
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if name, isExtension := strings.CutPrefix(key, "extension_"); isExtension {
			mechanism.extensions += name + "=" + options[key] + bearerSeparator
		}
	}
	switch endpoint, err := url.Parse(s.get(endpointKey)); {
	case err == nil && endpoint.Scheme == "file":
		mechanism.token = func(context.Context) (string, error) {
			text, err := s.read(cmp.Or(endpoint.Path, endpoint.Opaque))
			return strings.TrimSpace(string(text)), err
		}
	case err == nil && (endpoint.Scheme == "https" || endpoint.Scheme == "http"):
		mechanism.token = s.tokenEndpoint(endpoint, options).token
	default:
		s.failf("OAUTHBEARER needs %s, as an https, http or file URL", endpointKey)
	}
	return mechanism
}

// tokenEndpoint gets tokens by the client credentials grant.
type tokenEndpoint struct {
	// name is the URL without the parts that may hold a secret.
	name   string
	grant  clientcredentials.Config
	client *http.Client

	mutex              sync.Mutex
	current            string
	renewAt, expiresAt time.Time
}

func (s *settings) tokenEndpoint(endpoint *url.URL, options map[string]string) *tokenEndpoint {
	grant := clientcredentials.Config{
		ClientID:     cmp.Or(s.get("sasl.oauthbearer.client.credentials.client.id"), options["clientId"]),
		ClientSecret: s.secrets.add(cmp.Or(s.get("sasl.oauthbearer.client.credentials.client.secret"), options["clientSecret"])),
		Scopes:       strings.Fields(cmp.Or(s.get("sasl.oauthbearer.scope"), options["scope"])),
		TokenURL:     endpoint.String(), AuthStyle: oauth2.AuthStyleInHeader,
	}
	if grant.ClientID == "" || grant.ClientSecret == "" {
		s.failf("OAUTHBEARER needs clientId and clientSecret in sasl.jaas.config, or sasl.oauthbearer.client.credentials.client.id and .secret")
	}
	// As in Kafka, the endpoint's TLS settings are the login module's, and not the brokers'.
	own := s.with(options)
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: own.tls().Config(endpoint.Hostname(), nil), DisableKeepAlives: true}
	if own.refuseUnasked("ssl."); own.mistake != nil {
		s.failf("sasl.jaas.config: %w", own.mistake)
	}
	client := &http.Client{Transport: transport, Timeout: tokenTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if !strings.EqualFold(s.get("sasl.oauthbearer.header.urlencode"), "true") {
		client.Transport = unencodedLogin{transport, grant.ClientID, grant.ClientSecret}
	}
	return &tokenEndpoint{name: endpoint.Scheme + "://" + endpoint.Host + endpoint.Path, grant: grant, client: client}
}

// unencodedLogin sends the client's id and secret as Kafka does by default. The library would URL-encode them.
type unencodedLogin struct {
	next       http.RoundTripper
	id, secret string
}

func (u unencodedLogin) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.SetBasicAuth(u.id, u.secret)
	return u.next.RoundTrip(request)
}

// token renews at half of a token's life, because a broker's session ends when its token does.
func (e *tokenEndpoint) token(ctx context.Context) (string, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	now := time.Now().Round(0) // by the wall clock, which runs on while a laptop sleeps
	if now.Before(e.renewAt) {
		return e.current, nil
	}
	token, err := e.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, e.client))
	if err == nil {
		e.current, e.expiresAt = token.AccessToken, expiryOf(token, now)
	} else if !time.Now().Before(e.expiresAt) {
		return "", e.explain(err)
	}
	e.renewAt = now.Add(e.expiresAt.Sub(now) / 2)
	return e.current, nil
}

// expiryOf takes the endpoint's word, or else the token's own.
func expiryOf(token *oauth2.Token, now time.Time) time.Time {
	if !token.Expiry.IsZero() {
		return token.Expiry
	}
	var claims struct {
		Expiry float64 `json:"exp"`
	}
	if parts := strings.Split(token.AccessToken, "."); len(parts) == 3 {
		if payload, err := base64.RawURLEncoding.DecodeString(parts[1]); err == nil && json.Unmarshal(payload, &claims) == nil && claims.Expiry > 0 {
			return time.Unix(int64(claims.Expiry), 0)
		}
	}
	return now.Add(unknownLifetime)
}

// explain leaves out the reply's body and the whole URL, which the library's errors quote.
func (e *tokenEndpoint) explain(err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return fmt.Errorf("the token endpoint %s refused client %s: %s", e.name, e.grant.ClientID,
			strings.TrimSpace(refusal.Response.Status+" "+refusal.ErrorCode))
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach the token endpoint %s: %w", e.name, failure.Err)
	}
	return fmt.Errorf("the reply of the token endpoint %s holds no token", e.name)
}
