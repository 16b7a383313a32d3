package plans_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kops/plans"
)

func contextsFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestContextsAreReadAsPeopleSaveThem(t *testing.T) {
	const text = `---
version: 1
default: prod
contexts:
  prod:
    bootstrap_server: [a:9093, b:9093]
    command_config: prod.properties
    cluster_id: 0123
    throttle: 1000000
    read_only: yes
    hooks: {boot_id: cat id}
`
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), text + "---\n"} {
		path := contextsFile(t, saved)
		file, err := plans.ReadContexts(path)
		want := plans.Context{
			BootstrapServer: "a:9093,b:9093", CommandConfig: filepath.Join(filepath.Dir(path), "prod.properties"),
			ClusterID: "0123", Throttle: "1000000", ReadOnly: true, Hooks: plans.Hooks{BootID: "cat id"},
		}
		if got := file.Contexts[file.Default]; err != nil || got != want {
			t.Errorf("%q gives %+v, %v", saved, got, err)
		}
	}
}

func TestMistakesInContextsAreNamed(t *testing.T) {
	const head = "version: 1\ncontexts:\n  prod:\n    bootstrap_server: a:1\n"
	for text, want := range map[string]string{
		"":                                "is empty",
		"contexts: {}":                    "has no version",
		"version: 2\nclusters: {}":        "has version 2",
		head + "    readonly: true\n":     `:5: unknown key "readonly"`,
		head + "    read_only:\n":         ":5: read_only has no value",
		head + "    read_only: maybe\n":   ":5: the value must be true or false",
		head + "    throttle: 50Mb\n":     "context prod: throttle:",
		head + "  prod: {}\n":             `"prod" already defined`,
		head + "  test: {cluster_id: x}":  "context test: it needs bootstrap_server",
		head + "default: prud\n":          `did you mean "prod"`,
		head + "---\nversion: 1\n":        "a second document",
		"version: 1\ncontexts:\n\tprod:":  "indent with spaces",
		"version: 1\ncontexts:\n  - prod": `:3: "key: value" lines are expected`,
	} {
		if _, err := plans.ReadContexts(contextsFile(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}
