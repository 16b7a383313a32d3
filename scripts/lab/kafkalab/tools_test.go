package kafkalab

import (
	"strings"
	"testing"
)

func TestToolsGetTheAddress(t *testing.T) {
	for _, test := range []struct{ tool, version, args, want string }{
		{"topics", "4.3.1", "--list", "--bootstrap-server B --list"},
		{"topics", "4.3.1", "--list --bootstrap-server=X", "--list --bootstrap-server=X"},
		{"features", "4.3.1", "describe", "--bootstrap-server B describe"},
		{"reassign-partitions", "4.3.1", "--broker-list 1,2", "--bootstrap-server B --broker-list 1,2"},
		{"features", "4.3.1", "--bootstrap-controller X describe", "--bootstrap-controller X describe"},
		{"cluster", "4.3.1", "unregister --id 4", "unregister --bootstrap-server B --id 4"},
		{"cluster", "4.3.1", "--help", "--help"},
		{"storage", "4.3.1", "random-uuid", "random-uuid"},
		{"producer-perf-test", "4.3.1", "--topic a", "--bootstrap-server B --topic a"},
		{"producer-perf-test", "4.0.2", "--topic a", "--topic a --producer-props bootstrap.servers=B"},
		{"producer-perf-test", "4.0.2", "--producer-props acks=1", "--producer-props bootstrap.servers=B acks=1"},
		{"producer-perf-test", "4.0.2", "--producer-props bootstrap.servers=X", "--producer-props bootstrap.servers=X"},
	} {
		if got := strings.Join(tools[test.tool].withAddress(strings.Fields(test.args), "B", test.version), " "); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
