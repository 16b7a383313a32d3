package kafka_test

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
	"kops/ops/kafka"
	"kops/ops/kafka/security"
)

// serve handles each connection to a new port on loopback, and returns the address.
func serve(t *testing.T, handle func(net.Conn)) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				handle(conn)
				_ = conn.Close()
			}()
		}
	}()
	return listener.Addr().String()
}

// standIn is a broker for what the lab cannot stage: a service with little more than Metadata, and logins of its own.
type standIn struct {
	// logIn answers a login. With none, the port has no SASL.
	logIn func(message []byte, answer *kmsg.SASLAuthenticateResponse)
	// namedTopicError answers a question about any topic by name.
	namedTopicError int16
}

// standInVersions stop short of flexible headers.
var standInVersions = []kmsg.ApiVersionsResponseApiKey{
	{ApiKey: int16(kmsg.Metadata), MaxVersion: 7}, {ApiKey: int16(kmsg.ApiVersions)},
}

func (b standIn) handle(conn net.Conn) { answerRequests(conn, b.answer) }

// answerRequests serves a connection until it closes. Of a flexible request it reads only the kind and the version.
func answerRequests(conn net.Conn, answer func(kmsg.Request, *net.TCPAddr) kmsg.Response) {
	for {
		var size uint32
		if binary.Read(conn, binary.BigEndian, &size) != nil || size > 1<<20 {
			return
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(conn, frame); err != nil {
			return
		}
		request := kmsg.RequestForKey(int16(binary.BigEndian.Uint16(frame)))
		request.SetVersion(int16(binary.BigEndian.Uint16(frame[2:])))
		if !request.IsFlexible() && request.ReadFrom(frame[10+binary.BigEndian.Uint16(frame[8:]):]) != nil {
			return
		}
		header := frame[4:8:8]
		if request.IsFlexible() && request.Key() != int16(kmsg.ApiVersions) {
			header = append(header, 0)
		}
		reply := answer(request, conn.LocalAddr().(*net.TCPAddr)).AppendTo(header)
		_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...))
	}
}

func (b standIn) answer(request kmsg.Request, self *net.TCPAddr) kmsg.Response {
	response := request.ResponseKind()
	switch response := response.(type) {
	case *kmsg.ApiVersionsResponse:
		response.ApiKeys = standInVersions
	case *kmsg.SASLAuthenticateResponse:
		b.logIn(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes, response)
	case *kmsg.MetadataResponse:
		response.ClusterID, response.Brokers = new("stand-in"), []kmsg.MetadataResponseBroker{{NodeID: 1, Host: self.IP.String(), Port: int32(self.Port)}}
		for _, topic := range request.(*kmsg.MetadataRequest).Topics {
			response.Topics = append(response.Topics, kmsg.MetadataResponseTopic{Topic: topic.Topic, ErrorCode: b.namedTopicError})
		}
	}
	return response
}

func connect(t *testing.T, properties string, addresses ...string) *kafka.Cluster {
	t.Helper()
	path := filepath.Join(t.TempDir(), "client.properties")
	if err := os.WriteFile(path, []byte(properties), 0o600); err != nil {
		t.Fatal(err)
	}
	profile, err := security.Load(path, os.ReadFile)
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := kafka.New(kafka.Config{Bootstrap: addresses, Security: profile})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return cluster
}

func observe(t *testing.T, cluster *kafka.Cluster, scope ops.Scope) *ops.Snapshot {
	t.Helper()
	snapshot, err := cluster.Observe(t.Context(), scope)
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}
