//go:build kafka

package main

import (
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kops/scripts/lab/kafkalab"
)

const (
	plainLogin = "org.apache.kafka.common.security.plain.PlainLoginModule required"
	scramLogin = "org.apache.kafka.common.security.scram.ScramLoginModule required"
	oauthLogin = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"
)

// Older brokers and tools lack the token handlers, under these names, and the provider of variables.
var hasOAuth = testsAtLeast("3.5")

// secureLab has a listener of each kind, and keeps all that kops prints.
type secureLab struct {
	*lab
	provider *identityProvider
	printed  *strings.Builder
}

func newSecureLab(t *testing.T) secureLab {
	files := &lab{TB: t, dir: t.TempDir()}
	files.makeStores()
	provider := files.startIdentityProvider()
	keys := "file:" + files.path("jwks.json")
	t.Setenv("JAVA_TOOL_OPTIONS", "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="+keys+","+provider.URL)
	t.Setenv("KAFKA_PASSWORD", planted)
	users := fmt.Sprintf(`%s user_admin="%s" user_quoted="%[2]s \"\\;=#";`, plainLogin, planted)
	options := kafkalab.Options{Brokers: 2, Listeners: []kafkalab.Listener{
		{Name: "TLS", Protocol: "SSL"}, {Name: "MUTUAL", Protocol: "SSL"}, {Name: "MISNAMED", Protocol: "SSL"},
		{Name: "LOGIN", Protocol: "SASL_SSL"}, {Name: "BRIEF", Protocol: "SASL_PLAINTEXT"},
	}, Properties: map[string]string{
		"replication.quota.window.num": "2",
		"ssl.keystore.type":            "PKCS12", "ssl.keystore.location": files.path("broker.p12"), "ssl.keystore.password": planted,
		"ssl.truststore.type": "PEM", "ssl.truststore.location": files.path("ca.pem"),
		"listener.name.mutual.ssl.client.auth":         "required",
		"listener.name.misnamed.ssl.keystore.location": files.path("elsewhere.p12"),

		"listener.name.login.sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		"listener.name.login.plain.sasl.jaas.config":         users,
		"listener.name.login.scram-sha-256.sasl.jaas.config": scramLogin + ";",
		"listener.name.login.scram-sha-512.sasl.jaas.config": scramLogin + ";",
		"listener.name.login.oauthbearer.sasl.jaas.config":   oauthLogin + ` unsecuredLoginStringClaim_sub="broker";`,
		"listener.name.login.oauthbearer.sasl.server.callback.handler.class": "org.apache.kafka.common.security.oauthbearer." +
			"OAuthBearerValidatorCallbackHandler",
		"listener.name.login.oauthbearer.connections.max.reauth.ms": "3600000",
		"sasl.oauthbearer.jwks.endpoint.url":                        keys,
		"sasl.oauthbearer.expected.audience":                        "kafka",
		"sasl.oauthbearer.expected.issuer":                          "lab",

		"listener.name.brief.sasl.enabled.mechanisms":                 "SCRAM-SHA-512",
		"listener.name.brief.scram-sha-512.sasl.jaas.config":          scramLogin + ";",
		"listener.name.brief.scram-sha-512.connections.max.reauth.ms": "1500",
	}}
	if !hasOAuth {
		options.Properties["listener.name.login.sasl.enabled.mechanisms"] = "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512"
		delete(options.Properties, "listener.name.login.oauthbearer.sasl.server.callback.handler.class")
	}
	l := newLab(t, options)
	l.dir = files.dir
	s := secureLab{l, provider, &strings.Builder{}}
	s.setPassword("SCRAM-SHA-256", planted)
	s.setPassword("SCRAM-SHA-512", planted)
	return s
}

func (s secureLab) in(t *testing.T) secureLab { return secureLab{s.lab.in(t), s.provider, s.printed} }

func (s secureLab) skipIfTooOldFor(properties string) {
	if !hasOAuth && (strings.Contains(properties, "OAUTHBEARER") || strings.Contains(properties, "EnvVarConfigProvider")) {
		s.Skipf("Kafka %s cannot read this file", underTest.Version)
	}
}

func (s secureLab) setPassword(mechanism, password string) {
	s.tool("configs", "--alter", "--entity-type", "users", "--entity-name", "admin", "--add-config", mechanism+"=[password="+password+"]")
}

// target writes a properties file, and returns the flags that kops and Kafka's tools share.
func (s secureLab) target(listener, properties string) []string {
	s.write("client.properties", strings.ReplaceAll(properties, "@/", s.dir+"/"))
	return []string{"--bootstrap-server", s.ListenerAddress(1, listener), "--command-config", s.path("client.properties")}
}

func (s secureLab) run(want int, target []string, args ...string) string {
	s.Helper()
	return s.keep(s.kops(want, append(args, target...)...))
}

// keep returns output with its lines joined, so that patterns need not know where they wrap.
func (s secureLab) keep(output string) string {
	s.printed.WriteString(output)
	return strings.Join(strings.Fields(output), " ")
}

const (
	trustPEM = "ssl.truststore.type=PEM\nssl.truststore.location=@/ca.pem\n"
	overTLS  = "security.protocol=SSL\n" + trustPEM
	withSASL = "security.protocol=SASL_SSL\n" + trustPEM
)

func passwordLogin(mechanism, module, password string) string {
	return fmt.Sprintf("sasl.mechanism=%s\nsasl.jaas.config=%s \\\n  username=\"admin\" \\\n  password=\"%s\";\n", mechanism, module, password)
}

func (s secureLab) tokenLogin(secret, scope string) string {
	return withSASL + "sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=" + s.provider.URL +
		"\nsasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler\n" +
		fmt.Sprintf("sasl.jaas.config=%s clientId='admin' clientSecret='%s' scope='%s';\n", oauthLogin, secret, scope)
}

func TestConnectOnKafka(t *testing.T) {
	s := newSecureLab(t)
	s.tool("topics", "--create", "--topic", "orders", "--replica-assignment", "1")
	s.must(s.Fill(t.Context(), "orders", 12))
	s.sharesFilesWithKafka(t)
	s.diagnosesFailures(t)
	t.Run("a run outlasts its sessions and its password", func(t *testing.T) { s.in(t).outlastsSessions() })
	t.Run("a run outlasts its tokens", func(t *testing.T) { s.in(t).outlastsTokens() })
	t.Run("a run that loses its login stops and can be taken up", func(t *testing.T) { s.in(t).losesItsLogin() })
	t.Run("a context guards its cluster", func(t *testing.T) { s.in(t).usesContexts() })
	t.Run("the advertised address does not answer", func(t *testing.T) { s.in(t).advertisesWrongly() })
	t.Run("no secret is printed or stored", func(t *testing.T) { s.in(t).leaksNothing() })
}

func (s secureLab) sharesFilesWithKafka(t *testing.T) {
	stores := func(kind, file string) string {
		return fmt.Sprintf("security.protocol=SSL\nssl.truststore.type=%[1]s\nssl.truststore.location=@/trust.%[1]s\nssl.truststore.password=%[3]s\n"+
			"ssl.keystore.type=%[1]s\nssl.keystore.location=@/%[2]s\nssl.keystore.password=%[3]s\n", kind, file, planted)
	}
	const providers = "config.providers=env,file\nconfig.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider\n" +
		"config.providers.file.class=org.apache.kafka.common.config.provider.FileConfigProvider\n"
	s.write("secrets.properties", "kafka="+planted+"\n")
	pem := overTLS + "ssl.keystore.type=PEM\nssl.key.password=" + planted + "\n"
	for _, c := range []struct{ name, listener, properties string }{
		{"TLS with PEM", "TLS", overTLS + "acks=all\ngroup.id=billing\nproducer.ssl.provider=other\n"},
		{"TLS with JKS and no password", "TLS", "security.protocol=ssl\nssl.truststore.location=@/trust.JKS\nssl.enabled.protocols=TLSv1.2,TLSv1.1\n"},
		{"TLS with PKCS12 called JKS", "TLS", "security.protocol=SSL\nssl.truststore.location=@/trust.PKCS12\nssl.truststore.password=" + planted},
		{"TLS with any host name", "MISNAMED", overTLS + "ssl.endpoint.identification.algorithm=\n"},
		{"mutual with JKS", "MUTUAL", stores("JKS", "admin.JKS") + "ssl.key.password=key-" + planted},
		{"mutual with PKCS12 of keytool", "MUTUAL", stores("PKCS12", "admin.PKCS12")},
		{"mutual with PKCS12 of openssl", "MUTUAL", stores("PKCS12", "openssl.p12")},
		{"mutual with one store as both", "MUTUAL", strings.Replace(stores("PKCS12", "admin.PKCS12"), "trust.PKCS12", "admin.PKCS12", 1)},
		{"mutual with an encrypted PEM file", "MUTUAL", pem + "ssl.keystore.location=@/admin-des.pem"},
		{"mutual with inline PEM", "MUTUAL",
			"security.protocol=SSL\nssl.truststore.type=PEM\nssl.keystore.type=PEM\nssl.truststore.certificates=" + s.continued("ca.pem") +
				"\nssl.keystore.certificate.chain=" + s.continued("admin.pem") + "\nssl.keystore.key=" +
				s.continued("admin-des.key") + "\nssl.key.password=" + planted},
		{"PLAIN saved on Windows", "LOGIN", strings.ReplaceAll(withSASL+passwordLogin("PLAIN", plainLogin, planted), "\n", "\r\n")},
		{"PLAIN with escapes", "LOGIN", withSASL + strings.Replace(passwordLogin("PLAIN", plainLogin, planted+` \\"\\\\;=#`), "admin", "quoted", 1)},
		{"SCRAM-SHA-256 from a variable", "LOGIN", withSASL + providers + passwordLogin("SCRAM-SHA-256", scramLogin, "${env:KAFKA_PASSWORD}")},
		{"SCRAM-SHA-512 from a file", "LOGIN", withSASL + providers + passwordLogin("SCRAM-SHA-512", scramLogin, "${file:@/secrets.properties:kafka}")},
		{"OAUTHBEARER", "LOGIN", s.tokenLogin(planted+"+/", "kafka")},
	} {
		t.Run("one file serves both: "+c.name, func(t *testing.T) {
			s := s.in(t)
			s.skipIfTooOldFor(c.properties)
			target := s.target(c.listener, c.properties)
			s.wantText(s.run(0, target, "check"), "Healthy")
			s.wantText(s.tool("topics", append(target, "--list")...), "orders")
		})
	}
	t.Run("a key that only newer Java can open", func(t *testing.T) {
		s.in(t).run(0, s.target("MUTUAL", pem+"ssl.keystore.location=@/admin-aes.pem"), "check")
	})
}

func (s secureLab) diagnosesFailures(t *testing.T) {
	login := passwordLogin("SCRAM-SHA-512", scramLogin, planted)
	for _, c := range []struct {
		listener, properties string
		code                 int
		want                 string
	}{
		{"TLS", "", 1, "expects TLS; set security.protocol=SSL"},
		{"LOGIN", "security.protocol=SASL_PLAINTEXT\n" + login, 1, "expects TLS; set security.protocol=SASL_SSL"},
		{"PLAINTEXT", overTLS, 1, "does not use TLS; set security.protocol=PLAINTEXT"},
		{"BRIEF", withSASL + login, 1, "does not use TLS; set security.protocol=SASL_PLAINTEXT"},
		{"TLS", "security.protocol=SSL", 1, "unknown CA, CN=ca; name a store"},
		{"TLS", strings.Replace(overTLS, "ca.pem", "other-ca.pem", 1) + "ssl.endpoint.identification.algorithm=", 1, "unknown CA, CN=ca; add that CA"},
		{"MISNAMED", overTLS, 1, "is for elsewhere, and not for the host name 127.0.0.1"},
		{"MUTUAL", overTLS, 1, "requires a client certificate"},
		{"MUTUAL", overTLS + "ssl.protocol=TLSv1.2", 1, "requires a client certificate"},
		{"MUTUAL", overTLS + "ssl.keystore.location=@/stranger-both.pem", 1, "does not accept client certificates from CN=other-ca"},
		{"LOGIN", overTLS, 1, "expects a SASL login; set security.protocol=SASL_SSL.*SCRAM-SHA-512"},
		{"BRIEF", "", 1, "expects a SASL login; set security.protocol=SASL_PLAINTEXT"},
		{"TLS", withSASL + login, 1, "does not use SASL; set security.protocol=SSL"},
		{"LOGIN", withSASL + passwordLogin("PLAIN", plainLogin, planted+"x"), 1, "password is wrong for PLAIN"},
		{"LOGIN", withSASL + passwordLogin("SCRAM-SHA-256", scramLogin, planted+"x"), 1, "password is wrong for SCRAM-SHA-256"},
		{"BRIEF", "security.protocol=SASL_PLAINTEXT\n" + passwordLogin("PLAIN", plainLogin, planted),
			1, "mechanism PLAIN enabled; set sasl.mechanism to one of: SCRAM-SHA-512"},
		{"LOGIN", s.tokenLogin(planted, "kafka"), 1, "token endpoint .* refused client admin: 401 Unauthorized invalid_client"},
		{"LOGIN", s.tokenLogin(planted+"+/", "billing"), 1, "the token was not accepted.*invalid_token"},
		{"TLS", "security.protocol=SSL\nssl.truststore.location=@/trust.JKS\nssl.truststore.password=x" + planted, 2, "ssl.truststore.password is wrong"},
		{"MUTUAL", overTLS + "ssl.keystore.location=@/openssl.p12", 2, "it needs ssl.keystore.password"},
		{"MUTUAL", overTLS + "ssl.keystore.location=@/admin.JKS\nssl.keystore.password=" + planted, 2, "ssl.key.password does not open the key"},
		{"MUTUAL", overTLS + "ssl.keystore.location=@/admin-des.pem\nssl.key.password=x" + planted, 2, "ssl.key.password does not open"},
		{"MUTUAL", overTLS + "ssl.keystore.location=@/admin-aes.pem\nssl.key.password=x" + planted, 2, "ssl.key.password does not open"},
	} {
		t.Run(c.want, func(t *testing.T) {
			s := s.in(t)
			s.skipIfTooOldFor(c.properties)
			s.wantText(s.run(c.code, s.target(c.listener, c.properties), "check"), c.want)
			s.run(c.code, s.target(c.listener, c.properties), "check", "--output", "json")
		})
	}
}

// moveSlowly begins a move that lasts several sessions.
func (s secureLab) moveSlowly(target []string, broker int, more ...string) *process {
	s.write("plan.json", fmt.Sprintf(`{"version":1,"partitions":[{"topic":"orders","partition":0,"replicas":[%d]}]}`, broker))
	s.run(0, target, "reassign", "execute", "--plan", "plan.json", "--dry-run", "--out", "saved.json")
	return s.begin(slices.Concat([]string{"reassign", "execute", "--plan", "plan.json", "--throttle", "1.5MB/s", "--yes"}, target, more)...)
}

func (s secureLab) wantMoved(run *process, broker string) {
	s.Helper()
	s.keep(run.exits(0))
	if got, left := s.placement()["orders-0"], s.configs("orders"); got != broker || strings.Contains(left, "throttled") {
		s.Fatalf("orders-0 is on %s, with these overrides:\n%s", got, left)
	}
}

func (s secureLab) outlastsSessions() {
	s.write("password", planted+"\n")
	target := s.target("BRIEF", "security.protocol=SASL_PLAINTEXT\n"+passwordLogin("SCRAM-SHA-512", scramLogin, "${dir:@/:password}"))
	run := s.moveSlowly(target, 2)
	s.awaitMoves()
	// No session outlives 1.5 s, so the run can end only with the new password.
	s.write("password", "new-"+planted+"\n")
	s.setPassword("SCRAM-SHA-512", "new-"+planted)
	s.wantMoved(run, "2")
	s.setPassword("SCRAM-SHA-512", planted)
}

func (s secureLab) outlastsTokens() {
	login := s.tokenLogin(planted+"+/", "kafka")
	if !hasOAuth {
		login = withSASL + passwordLogin("PLAIN", plainLogin, planted) // the next test needs the move
	}
	run := s.moveSlowly(s.target("LOGIN", login), 1)
	before := s.provider.issued.Load()
	s.wantMoved(run, "1")
	if issued := s.provider.issued.Load() - before; issued < 2 && hasOAuth {
		s.Fatalf("the run took %d tokens", issued)
	}
}

func (s secureLab) losesItsLogin() {
	target := s.target("BRIEF", "security.protocol=SASL_PLAINTEXT\n"+passwordLogin("SCRAM-SHA-512", scramLogin, planted))
	run := s.moveSlowly(target, 2, "--stall-timeout", "5s")
	s.awaitMoves()
	s.setPassword("SCRAM-SHA-512", "revoked")
	said := s.keep(run.exits(4))
	s.wantText(said, "password is wrong", "Left behind: a throttle", "runs resume")
	s.setPassword("SCRAM-SHA-512", planted)
	s.wantMoved(s.begin(append(target, "runs", "resume", "--yes")...), "2")
}

func (s secureLab) usesContexts() {
	id := regexp.MustCompile(`Cluster ID: (\S+)`).FindStringSubmatch(s.tool("cluster", "cluster-id"))[1]
	address := s.target("LOGIN", withSASL+passwordLogin("PLAIN", plainLogin, planted))[1]
	s.write("contexts.yaml", fmt.Sprintf(`version: 1
default: prod
contexts:
  prod: {bootstrap_server: %[1]q, command_config: client.properties, cluster_id: %[2]q, throttle: 7MB/s}
  viewer: {bootstrap_server: %[1]q, command_config: client.properties, read_only: true}
  moved: {bootstrap_server: %[1]q, command_config: client.properties, cluster_id: another}
`, address, id))
	s.env = append(s.env, "KOPS_BOOTSTRAP_SERVER=", "KOPS_CONFIG=contexts.yaml")
	s.write("plan.json", `{"version":1,"partitions":[{"topic":"orders","partition":0,"replicas":[1]}]}`)
	move := []string{"reassign", "execute", "--plan", "plan.json"}
	before := s.placement()["orders-0"]
	s.wantText(s.run(0, move, "--dry-run"), "cluster "+id+` \(context prod, `+address, `7(\.0)? MB/s`)
	s.wantText(s.run(3, move, "--yes", "--context", "viewer"), "context viewer is read-only")
	s.wantText(s.run(3, move, "--yes", "--context", "moved"), "is cluster "+id+", and cluster another is expected")
	s.run(3, nil, "check", "--context", "moved")
	// The default context's credentials stay away from a cluster that a flag names.
	s.wantText(s.run(1, nil, "check", "--bootstrap-server", address), "expects TLS")
	s.run(0, nil, "snapshot", "--out", "snapshot.json")
	s.run(0, nil, "runs", "show", "--verbose")
	if after := s.placement()["orders-0"]; after != before {
		s.Fatalf("a refused run moved orders-0 from %s to %s", before, after)
	}
}

func (s secureLab) advertisesWrongly() {
	free, err := new(net.ListenConfig).Listen(s.Context(), "tcp", "127.0.0.1:0")
	s.must(err)
	advertised := "TLS://" + free.Addr().String()
	s.must(free.Close())
	for _, name := range []string{"PLAINTEXT", "MUTUAL", "MISNAMED", "LOGIN", "BRIEF"} {
		advertised += "," + name + "://" + s.ListenerAddress(2, name)
	}
	s.must(s.Configure(s.Context(), 2, kafkalab.Change{Properties: map[string]string{"advertised.listeners": advertised}}))
	s.must(s.Stop(s.Context(), 2))
	s.must(s.Start(s.Context(), 2))
	target := s.target("TLS", overTLS)
	want := fmt.Sprintf(`broker 2\b.*nothing is listening at %s \(the bootstrap address %s answers`, free.Addr(), target[1])
	s.wantText(s.run(3, target, "check"), want)
	s.wantText(s.run(3, target, "reassign", "execute", "--plan", "plan.json", "--yes"), want)
}

func (s secureLab) leaksNothing() {
	written := s.read("saved.json") + s.read("snapshot.json")
	s.must(filepath.WalkDir(s.path("state"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			written += s.read(strings.TrimPrefix(path, s.dir))
		}
		return err
	}))
	s.wantText(written, "--command-config")
	// Every token begins with the same encoded header.
	if leak := regexp.MustCompile(`.*(` + planted + `|eyJhbGci|PRIVATE KEY).*`).FindString(written + s.printed.String()); leak != "" {
		s.Fatalf("a secret shows in: %s", leak)
	}
}
