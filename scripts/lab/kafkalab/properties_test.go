package kafkalab

import "testing"

func TestNodeProperties(t *testing.T) {
	s, err := newState(t.Context(), Options{
		Brokers: 4, Racks: 3, LogDirs: 2, Controllers: 3, Combined: true,
		Listeners:  []Listener{{Name: "TLS", Protocol: "SSL"}},
		Properties: map[string]string{"num.io.threads": "9"},
	}.WithDefaults())
	must(t, err)
	fourth := s.Nodes[3]

	for _, test := range []struct {
		node      node
		key, want string
	}{
		{s.Nodes[2], "process.roles", "broker,controller"},
		{s.Nodes[2], "broker.rack", "rack-3"},
		{fourth, "process.roles", "broker"},
		{fourth, "broker.rack", "rack-1"},
		{fourth, "log.dirs", "/n/data-1,/n/data-2"},
		{fourth, "num.io.threads", "9"},
		{fourth, "offsets.topic.replication.factor", "3"},
		{fourth, "listeners", "PLAINTEXT://" + fourth.address() + ",TLS://" + address(fourth.Ports["TLS"])},
	} {
		if got := s.propertiesOf(test.node, "/n")[test.key]; got != test.want {
			t.Errorf("node %d has %s=%s, want %s", test.node.ID, test.key, got, test.want)
		}
	}
}

func TestPropertiesAreEscapedForJava(t *testing.T) {
	got := string(properties{"b": "é\\\n", "a": "x=y"}.encode())
	if want := "a=x=y\nb=\\u00e9\\u005c\\u000a\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
