package kafkalab

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestImpossibleOptionsAreRefused(t *testing.T) {
	for want, options := range map[string]Options{
		"the range is 1 to 99":  {Brokers: 100},
		"negative":              {Racks: -1},
		"not a Kafka release":   {Version: "../4.3"},
		"no ZooKeeper mode":     {ZooKeeper: true, Version: "4.0.2"},
		"no controller quorum":  {ZooKeeper: true, Combined: true},
		"3.9 or later":          {DynamicQuorum: true, Version: "3.8.1"},
		"need as many brokers":  {Combined: true, Controllers: 5},
		"already taken":         {Listeners: []Listener{{Name: "PLAINTEXT", Protocol: "SSL"}}},
		`has protocol "SECURE"`: {Listeners: []Listener{{Name: "TLS", Protocol: "SECURE"}}},
	} {
		wantError(t, options.WithDefaults().validate(), want)
	}
}

func TestChoiceOfVersion(t *testing.T) {
	for _, test := range []struct {
		environment string
		options     Options
		want        string
	}{
		{"", Options{}, DefaultVersion},
		{"4.0.2", Options{}, "4.0.2"},
		{"4.0.2", Options{Version: "4.4.0"}, "4.4.0"},
		{"4.0.2", Options{ZooKeeper: true}, DefaultZooKeeperVersion},
		{"3.8.1", Options{ZooKeeper: true}, "3.8.1"},
	} {
		t.Setenv("KOPS_LAB_VERSION", test.environment)
		if got := test.options.WithDefaults().Version; got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestForeignDirectoryIsRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, logsDir), 0o755))
	_, err := claimDir(dir)
	wantError(t, err, "not the lab's")
}

func TestMissingProgramsAreNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("JAVA_HOME", "")
	_, err := findJava()
	wantError(t, err, "needs Java 17")
	wantError(t, release{version: DefaultVersion}.resolve(t.Context()), "needs Maven")
}
