package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/target"
	"kops/ops"
	"kops/runbooks"
)

// resolve says which cluster, credentials and defaults a command line comes to. It connects to nothing.
// What follows " > " is a step of the window that the line runs.
func resolve(t *testing.T, environment, line string) string {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"config.yaml": `version: 1
default: prod
contexts:
  prod: {bootstrap_server: "prod:1,prod:2", command_config: prod.properties, cluster_id: P, throttle: 7MB/s, hooks: {stop: halt}}
  test: {bootstrap_server: "test:1", read_only: true}
  quorum: {bootstrap_server: "quorum:1", bootstrap_controller: "voter:1,voter:2", controller_config: prod.properties}
  file: {command_config: other.properties}`,
		"prod.properties": "", "login.properties": "", "other.properties": "bootstrap.servers=other:1",
		"sim.json": `{"version":1,"cluster_id":"S","brokers":[{"id":1}]}`,
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "KOPS_") {
			t.Setenv(name, "")
		}
	}
	for _, setting := range strings.Fields("KOPS_CONFIG=config.yaml " + environment) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	s := newSession(t.Context(), []string{"kops"}, streams{out: io.Discard, err: io.Discard})
	line, step, inWindow := strings.Cut(line, " > ")
	connect := func() error { _, err := s.connect(); return err }
	err := s.dispatch(strings.Fields(line), connect)
	if err == nil && inWindow {
		s = s.stepSession(t.Context(), s.operator, runbooks.StepState{}, silence)
		err = s.dispatch(strings.Fields(step), connect)
	}
	if err != nil {
		return err.Error()
	}
	settings, operator := s.target, s.operator
	if settings.BootstrapController != "" {
		return fmt.Sprintf("%s | controllers %s with %q", operator.Place, settings.BootstrapController, settings.ControllerConfig)
	}
	expected := operator.Target.ClusterID
	if operator.IsSimulated() {
		expected = ""
	}
	described := fmt.Sprintln(operator.Place, "|", settings.CommandConfig, expected, settings.Throttle(), settings.Hooks[ops.HookStop], operator.ReadOnly, "|")
	return strings.Join(strings.Fields(described), " ")
}

func TestClustersAreNeverMixed(t *testing.T) {
	const prod = "context prod, prod:1 | prod.properties P 7MB/s halt |"
	const withControllers = "KOPS_BOOTSTRAP_SERVER=env:1 KOPS_BOOTSTRAP_CONTROLLER=env:9 KOPS_CONTROLLER_CONFIG=login.properties"
	for _, c := range []struct{ environment, line, want string }{
		{"", "check", prod},
		{"", "check --context quorum", `controllers voter:1,voter:2 with "prod.properties"`},
		{"", "check --context quorum --bootstrap-controller voter:2", `controllers voter:2 with "prod.properties"`},
		{"", "check --context quorum --bootstrap-controller other:9", `controllers other:9 with ""`},
		{"KOPS_CONTEXT=quorum KOPS_BOOTSTRAP_CONTROLLER=other:9", "check", `controllers other:9 with ""`},
		{"KOPS_CONTEXT=quorum", "check --bootstrap-server other:1", "other:1 | |"},
		{"", "check --bootstrap-controller voter:1", `context prod, prod:1 | controllers voter:1 with ""`},
		{withControllers, "check", `controllers env:9 with "login.properties"`},
		{withControllers, "check --bootstrap-server env:1", `controllers env:9 with "login.properties"`},
		{withControllers, "check --bootstrap-server other:1", "other:1 | |"},
		{withControllers, "check --bootstrap-controller other:9", `controllers other:9 with ""`},
		{withControllers, "check --context prod", prod},
		{withControllers, "window run w.yaml --context prod > check", prod},
		{"KOPS_CONTEXT=test", "check", "context test, test:1 | context test is read-only |"},
		{"KOPS_CONTEXT=test", "check --context prod", prod},
		{"", "check --context file", "context file, other:1 | other.properties |"},
		{"", "check --context prud", `did you mean "prod"`},
		{"", "check --config absent.yaml", "cannot read absent.yaml"},

		{"", "check --bootstrap-server other:1", "other:1 | |"},
		{"KOPS_BOOTSTRAP_SERVER=other:1", "check", "other:1 | |"},
		{"KOPS_CONTEXT=prod", "check --bootstrap-server other:1", "other:1 | |"},
		{"KOPS_CONTEXT=prod", "check --sim sim.json", "simulated in sim.json | |"},
		{"", "check --command-config other.properties", "other:1 | other.properties |"},
		{"", "check --command-config login.properties", "no cluster is named"},
		{"", "check --command-config other.properties --bootstrap-server near:1", "near:1 | other.properties |"},
		{"KOPS_BOOTSTRAP_SERVER=other:1 KOPS_COMMAND_CONFIG=login.properties KOPS_SIM=sim.json", "check --context prod", prod},

		{"KOPS_CONTEXT=prod KOPS_BOOTSTRAP_SERVER=other:1", "check", "the environment names both"},
		{"KOPS_CONTEXT=prod KOPS_SIM=sim.json", "check", "both context prod and a simulated cluster"},
		{"KOPS_CONTEXT=prod", "check --command-config other.properties", "choose with --bootstrap-server or --context"},
		{"KOPS_BOOTSTRAP_SERVER=near:1", "check --command-config other.properties", "choose with --bootstrap-server or --context"},
		{"KOPS_CONTEXT=file", "check --command-config other.properties", "may be another cluster's"},
		{"", "check --context test --bootstrap-server other:1", "other:1 is not an address of context test"},
		{"", "check --context prod --bootstrap-server tunnel:1", "context prod, tunnel:1 | prod.properties P"},
		{"KOPS_CONTEXT=prod KOPS_BOOTSTRAP_SERVER=prod:2", "check", "context prod, prod:2 | prod.properties P"},
		{"KOPS_CONTEXT=prod", "check --command-config login.properties", "context prod, prod:1 | login.properties P"},
		{"", "check --bootstrap-server ann:hunter2@other:1", "cannot hold a login"},

		{"KOPS_THROTTLE=8MB/s", "reassign execute", "P 8MB/s halt"},
		{"KOPS_STOP_CMD=mine", "restart --context prod", "P 7MB/s mine"},
		{"KOPS_STOP_CMD=theirs KOPS_CONTEXT=test", "restart --context prod", prod},
		{"KOPS_STOP_CMD=theirs KOPS_BOOTSTRAP_SERVER=other:1", "restart --context prod", prod},

		{"KOPS_STOP_CMD=mine KOPS_THROTTLE=8MB/s", "window run w --context prod > restart", "P 8MB/s mine"},
		{"", "runs resume > decommission", prod},
		{"KOPS_STOP_CMD=theirs KOPS_CONTEXT=test", "window run w --context prod > restart", prod},
		{"KOPS_STOP_CMD=theirs KOPS_BOOTSTRAP_SERVER=other:1", "window run w --context prod > restart", prod},
	} {
		t.Run(c.environment+" "+c.line, func(t *testing.T) {
			if got := resolve(t, c.environment, c.line); !strings.Contains(got, c.want) || (strings.HasSuffix(c.want, "|") && got != c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWhichThrottleARunTakes(t *testing.T) {
	s := &session{target: target.Settings{EnvironmentThrottle: "8MB/s", ContextThrottle: "7MB/s"}}
	o := declarePaceOptions(&cmdline.Set{})
	want := func(rate ops.Rate) {
		t.Helper()
		if pace, err := o.forNewRun(s); err != nil || pace.Throttle != rate {
			t.Errorf("got %s and %v, want %s", pace.Throttle, err, rate)
		}
	}
	want(8e6)
	s.target.EnvironmentThrottle = ""
	want(7e6)
	if err := o.throttle.Set("9MB/s"); err != nil {
		t.Fatal(err)
	}
	want(9e6)
}
