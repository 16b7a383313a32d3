package security

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/xdg-go/scram"
)

const (
	plainModule = "org.apache.kafka.common.security.plain.PlainLoginModule"
	scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule"
	oauthModule = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
	iamModule   = "software.amazon.msk.auth.iam.IAMLoginModule"

	loginHandlerKey  = "sasl.login.callback.handler.class"
	clientHandlerKey = "sasl.client.callback.handler.class"

	supportedMechanisms = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER and AWS_MSK_IAM"
)

func (s *settings) mechanism() sasl.Mechanism {
	switch name := strings.ToUpper(s.plain("sasl.mechanism")); name {
	case "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512":
		return s.passwordMechanism(name)
	case "OAUTHBEARER":
		if s.plain(loginHandlerKey) == iamBearerHandler {
			return s.iamMechanism(oauthModule)
		}
		return s.oauthMechanism()
	case "AWS_MSK_IAM":
		return s.iamMechanism(iamModule)
	case "":
		s.failf("sasl.mechanism is not set, which to Kafka means GSSAPI (Kerberos); kops has only %s", supportedMechanisms)
	default:
		s.failf("kops cannot honour sasl.mechanism=%s; it has %s", name, supportedMechanisms)
	}
	return nil
}

// loginOptions returns the options in sasl.jaas.config, which must name one of these modules.
func (s *settings) loginOptions(modules ...string) map[string]string {
	text := s.get("sasl.jaas.config")
	if text == "" {
		s.failf("sasl.jaas.config is not set; kops does not read a JAAS file that is given to the JVM")
		return nil
	}
	module, err := parseJAAS(text)
	if err != nil {
		s.failf("sasl.jaas.config: %w", err)
		return nil
	}
	for _, known := range modules {
		// Some platforms shade Kafka's classes under a prefix of their own.
		if strings.HasSuffix(module.class, known) {
			return module.options
		}
	}
	s.failf("kops cannot honour the login module %s; this mechanism takes %s", module.class, modules[0])
	return nil
}

func (s *settings) passwordMechanism(name string) sasl.Mechanism {
	// To Kafka the two modules are alike: each only hands over a name and a password.
	modules := []string{scramModule, plainModule}
	if name == "PLAIN" {
		modules = []string{plainModule, scramModule}
	}
	options := s.loginOptions(modules...)
	user, password := options["username"], s.secrets.add(options["password"])
	switch {
	case user == "" || password == "":
		s.failf("sasl.jaas.config needs a username and a password; if it goes on over several lines, " +
			"each but the last must end in a backslash, with no space after it")
	case strings.EqualFold(options["tokenauth"], "true"):
		s.failf("kops cannot honour tokenauth=true: it does not log in with delegation tokens")
	}
	if name == "PLAIN" {
		return plain.Mechanism{Username: user, Password: password}
	}
	hash := scram.SHA256
	if name == "SCRAM-SHA-512" {
		hash = scram.SHA512
	}
	// Kafka hashes a password as it is, without the SASLprep that the standard asks for.
	client, err := hash.NewClientUnprepped(user, password, "")
	s.mistake = cmp.Or(s.mistake, err)
	return scramMechanism{name, client}
}

type scramMechanism struct {
	name   string
	client *scram.Client
}

func (m scramMechanism) Name() string { return m.name }

func (m scramMechanism) Start(context.Context) (sasl.StateMachine, []byte, error) {
	conversation := m.client.NewConversation()
	first, err := conversation.Step("")
	return scramSession{conversation}, []byte(first), err
}

type scramSession struct{ *scram.ClientConversation }

func (s scramSession) Next(_ context.Context, challenge []byte) (bool, []byte, error) {
	response, err := s.Step(string(challenge))
	return s.Done(), []byte(response), err
}

// bearerMechanism is OAUTHBEARER, as in RFC 7628.
type bearerMechanism struct {
	token func(context.Context) (string, error)
	// extensions holds "key=value" pairs, each ending in the separator.
	extensions string
	secrets    *secrets
}

const bearerSeparator = "\x01"

func (bearerMechanism) Name() string { return "OAUTHBEARER" }

func (m bearerMechanism) Start(ctx context.Context) (sasl.StateMachine, []byte, error) {
	token, err := m.token(ctx)
	if err != nil {
		return nil, nil, err
	}
	return m, []byte("n,," + bearerSeparator + "auth=Bearer " + m.secrets.add(token) + bearerSeparator + m.extensions + bearerSeparator), nil
}

// Next has nothing to add: a broker that accepts the token says nothing.
func (bearerMechanism) Next(_ context.Context, challenge []byte) (bool, []byte, error) {
	if len(challenge) > 0 {
		return false, nil, fmt.Errorf("the token was not accepted: %s", challenge)
	}
	return true, nil, nil
}
