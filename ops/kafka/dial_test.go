package kafka_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
	"kops/ops/kafka"
)

const plainLogin = `security.protocol=SASL_PLAINTEXT
sasl.mechanism=PLAIN
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="ann" password="hunter2";`

func wantFailure(t *testing.T, cluster *kafka.Cluster, want string) {
	t.Helper()
	if _, err := cluster.Observe(t.Context(), ops.Scope{}); err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %q", err, want)
	}
}

func TestServersOfOtherKindsAreNamed(t *testing.T) {
	says := func(text string) func(net.Conn) {
		return func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 4096))
			_, _ = io.WriteString(conn, text)
		}
	}
	for _, c := range []struct {
		name, properties, want string
		handle                 func(net.Conn)
	}{
		{"web", "", "is not a Kafka broker: its reply is in another protocol", says("HTTP/1.1 400 Bad Request\r\n\r\n")},
		{"web for TLS", "security.protocol=SSL", "is not a Kafka broker", says("HTTP/1.1 400 Bad Request\r\n\r\n")},
		{"ssh", plainLogin, "is not a Kafka broker", says("SSH-2.0-OpenSSH_9.6\r\n")},
		{"hangs up", "", "without a reply: it is not a Kafka broker", says("")},
		{"silent", "", "accepts connections but does not reply", func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			wantFailure(t, connect(t, c.properties, serve(t, c.handle)), c.want)
		})
	}
}

func TestARefusedLoginIsNotRepeatedOrQuoted(t *testing.T) {
	var logins atomic.Int32
	broker := standIn{logIn: func(message []byte, answer *kmsg.SASLAuthenticateResponse) {
		logins.Add(1)
		answer.ErrorCode, answer.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("bad "+strings.ReplaceAll(string(message), "\x00", "/"))
	}}
	dead := serve(t, func(net.Conn) {})
	wantFailure(t, connect(t, plainLogin, dead, serve(t, broker.handle)), "password is wrong for PLAIN (it says: bad /ann/[hidden])")
	if logins.Load() != 1 {
		t.Errorf("the password was tried %d times", logins.Load())
	}
}

func TestAConnectionIsReplacedBeforeItsSessionEnds(t *testing.T) {
	var logins atomic.Int32
	broker := standIn{logIn: func(_ []byte, answer *kmsg.SASLAuthenticateResponse) {
		logins.Add(1)
		answer.SessionLifetimeMillis = 1000
	}}
	cluster := connect(t, plainLogin, serve(t, broker.handle))
	observe(t, cluster, ops.Scope{})
	before := logins.Load()
	time.Sleep(time.Second)
	if observe(t, cluster, ops.Scope{}); logins.Load() == before {
		t.Error("a request was sent in a session that had ended")
	}
}

func TestMissingRequestsAreNamedAndHideNoTopics(t *testing.T) {
	health := func(namedTopicError *kerr.Error) []ops.Finding {
		cluster := connect(t, "", serve(t, standIn{namedTopicError: namedTopicError.Code}.handle))
		return ops.Health(observe(t, cluster, ops.Scope{Parts: ops.PartHealth}))
	}
	says := func(findings []ops.Finding, text string) bool {
		return slices.ContainsFunc(findings, func(f ops.Finding) bool { return strings.Contains(f.Detail, text) })
	}
	if all := health(kerr.UnknownTopicOrPartition); ops.AnyBlocks(all) ||
		!says(all, "disks of broker 1: this Kafka does not support the request DescribeLogDirs") {
		t.Errorf("with all topics in sight: %v", all)
	}
	if some := health(kerr.TopicAuthorizationFailed); !ops.AnyBlocks(some) || !says(some, "needs Describe on topic *") {
		t.Errorf("with some topics in sight: %v", some)
	}
}

func TestADeniedTopicDoesNotLookDeleted(t *testing.T) {
	cluster := connect(t, "", serve(t, standIn{namedTopicError: kerr.TopicAuthorizationFailed.Code}.handle))
	if _, err := cluster.Observe(t.Context(), ops.Scope{Topics: []string{"orders"}}); err == nil ||
		!strings.Contains(err.Error(), "needs Describe on topic orders") {
		t.Fatal(err)
	}
}

func TestPermissionsThatKafkaDoesNotTellAreNotTakenAsHeld(t *testing.T) {
	wanted := ops.AccessRequest{Actions: []ops.Action{ops.Move{}, ops.SetConfig{Resource: ops.OfTopic("orders")}}}
	access, err := connect(t, "", serve(t, standIn{}.handle)).CheckAccess(t.Context(), wanted)
	if err != nil || len(access.Untold) != 2 || access.Untold[0].Name != "Alter on the cluster" || access.Untold[1].Name != "AlterConfigs on topic orders" {
		t.Fatal(access, err)
	}
}

// isolateAWS gives the credential chain static keys, and nowhere to look but a local STS.
func isolateAWS(t *testing.T, sts string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "STATIC", "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_REGION": "eu-west-1",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_ENDPOINT_URL": sts,
	} {
		t.Setenv(name, value)
	}
}

func TestIAMAgainstAStandIn(t *testing.T) {
	var assumed atomic.Int32
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Each key is still good, but too near its end for MSK.
		_, _ = fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s%d</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
<SessionToken>t</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			r.FormValue("RoleSessionName"), assumed.Add(1), time.Now().Add(4*time.Minute).UTC().Format(time.RFC3339))
	}))
	defer sts.Close()
	isolateAWS(t, sts.URL)
	var credential atomic.Value
	broker := standIn{logIn: func(message []byte, answer *kmsg.SASLAuthenticateResponse) {
		text, _ := base64.RawURLEncoding.DecodeString(strings.TrimSuffix(strings.TrimPrefix(string(message), "n,,\x01auth=Bearer "), "\x01\x01"))
		signed, err := url.Parse(string(text))
		if err != nil || signed.Query().Get("Action") != "kafka-cluster:Connect" || signed.Query().Get("X-Amz-Signature") == "" {
			answer.ErrorCode = kerr.SaslAuthenticationFailed.Code
			return
		}
		credential.Store(signed.Query().Get("X-Amz-Credential"))
	}}
	address := serve(t, broker.handle)
	logsInAs := func(cluster *kafka.Cluster, key string) {
		t.Helper()
		observe(t, cluster, ops.Scope{})
		if got := credential.Load().(string); !strings.HasPrefix(got, key) || !strings.HasSuffix(got, "/eu-west-1/kafka-cluster/aws4_request") {
			t.Errorf("signed as %s, want %s", got, key)
		}
		cluster.Close()
	}
	const iam = `security.protocol=SASL_PLAINTEXT
sasl.mechanism=AWS_MSK_IAM
sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler
sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required`
	logsInAs(connect(t, iam+";", address), "STATIC/")
	logsInAs(connect(t, `security.protocol=SASL_PLAINTEXT
sasl.mechanism=OAUTHBEARER
sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler
sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;`, address), "STATIC/")
	role := connect(t, iam+` awsRoleArn="arn:aws:iam::000000000000:role/ops";`, address)
	logsInAs(role, "kops")
	first := credential.Load()
	if logsInAs(role, "kops"); credential.Load() == first {
		t.Error("a key near its end was used again")
	}
}
