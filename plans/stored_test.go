package plans

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

// A failure here means that operators' files would no longer open. Mend the code, never a file in testdata/v1.

func version1(t testing.TB, name string) []byte {
	t.Helper()
	return valueOf(os.ReadFile(filepath.Join("testdata", "v1", name)))(t)
}

// valueOf takes the results of a call that must succeed.
func valueOf[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got\n%+v\nwant\n%+v", got, want)
	}
}

func TestVersion1SnapshotsOpenWhole(t *testing.T) {
	for _, name := range []string{"snapshot.json", "snapshot-zookeeper.json"} {
		text := version1(t, name)
		var file snapshotFile
		s := valueOf(ParseSnapshot(name, text))(t)
		if err := json.Unmarshal(text, &file); err != nil {
			t.Fatal(err)
		}
		s.Time = file.TakenAt // a simulation keeps its own time
		wantEqual(t, string(valueOf(EncodeSnapshot(s))(t)), string(text))
	}
}

func TestVersion1ReassignmentOpensWhole(t *testing.T) {
	text := version1(t, "reassignment.json")
	plan := valueOf(ParseReassignment("reassignment.json", text))(t)
	wantEqual(t, string(valueOf(plan.Encode())(t)), string(text))
}

func TestVersion1WindowOpensWhole(t *testing.T) {
	window := valueOf(ReadWindow("testdata/v1/window.yaml"))(t)
	window.Start, window.End = window.Start.UTC(), window.End.UTC()
	start := time.Date(2027, 1, 9, 21, 0, 0, 0, time.UTC)
	wantEqual(t, window, Window{
		Name: "Retire broker 4", File: valueOf(filepath.Abs("testdata/v1/window.yaml"))(t), ClusterID: "prod", Start: start, End: start.Add(4 * time.Hour),
		Steps: []WindowStep{
			{Run: []string{"check", "--wait", "10m"}, Line: 7},
			{Name: "Stop the billing consumers", Exec: `./stop-billing.sh "for good"`, TimeoutSeconds: 300, Line: 9},
			{Run: []string{"decommission", "--broker", "4", "--stop-cmd", "stop it"}, Line: 11},
		},
	})
}

func TestVersion1ContextsOpenWhole(t *testing.T) {
	hooks := Hooks{Stop: "./stop", Start: "./start", Restart: "./restart", Install: "./install",
		Protocol: "./protocol", BootID: "./boot-id", Gate: "./gate", Notify: "./notify"}
	wantEqual(t, valueOf(ReadContexts("testdata/v1/contexts.yaml"))(t), Contexts{Version: "1", Default: "prod-view", Contexts: map[string]Context{
		"prod": {
			BootstrapServer: "kafka-1.example.com:9093,kafka-2.example.com:9093", CommandConfig: "/etc/kafka/prod.properties",
			ClusterID: "prod", Throttle: "80MB/s", Hooks: hooks,
		},
		"prod-view": {BootstrapServer: "kafka-1.example.com:9093", ReadOnly: true},
	}})
}
