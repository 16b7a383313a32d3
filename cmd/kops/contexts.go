package main

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
)

// A context's guards are inherited under names that no flag has, so that nothing overrides them.
const (
	contextClusterID = "context cluster_id"
	contextReadOnly  = "context read_only"
)

func init() {
	register(command{
		path: "contexts", summary: "List the clusters in the contexts file", example: "contexts",
		flags: []flagSpec{configFlag}, offline: true, run: listContexts,
	})
}

// readContexts returns the contexts file and its path. Only one that was named must exist.
func (s *session) readContexts() (plans.Contexts, string, error) {
	if path := s.text("config"); path != "" {
		file, err := plans.ReadContexts(path)
		return file, path, err
	}
	base := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return plans.Contexts{}, "$XDG_CONFIG_HOME/kops/config.yaml", nil
		}
		base = filepath.Join(home, ".config")
	}
	path := filepath.Join(base, "kops", "config.yaml")
	file, err := plans.ReadContexts(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return file, path, err
}

// inheritDefaults fills in, from a context, the options that neither the command line nor the environment gave.
func (s *session) inheritDefaults(c *command) error {
	if c.offline {
		return nil
	}
	s.reach = s.reachOf(c)
	s.inheritEnvironment()
	s.dropOutrankedControllers()
	s.dropOutrankedTargets()
	name := s.text("context")
	if name == "" && s.namesCluster() {
		return nil // the default context belongs to another cluster
	}
	file, path, err := s.readContexts()
	if name = cmp.Or(name, file.Default); err != nil || name == "" {
		return err
	}
	context, known := file.Contexts[name]
	if !known {
		return plans.Invalid("there is no context %q in %s%s", name, path, ops.DidYouMean(name, file.Names()))
	}
	if err := s.checkSameCluster(name, context); err != nil {
		return err
	}
	s.inheritControllers(context)
	for flag, value := range inheritance(name, context, c) {
		if _, fromEnvironment := s.inherited[flag]; value != "" && !fromEnvironment {
			s.inherited[flag] = value
		}
	}
	return nil
}

// inheritEnvironment reads the variables of every command, since any of them may be a step of a window.
func (s *session) inheritEnvironment() {
	for _, c := range commands {
		for _, flag := range c.flags {
			if value := os.Getenv(flag.env); flag.env != "" && value != "" {
				s.inherited[flag.name] = value
			}
		}
	}
}

// dropOutrankedTargets forgets the environment's cluster, whole, when a flag names one.
func (s *session) dropOutrankedTargets() {
	if s.has("context") {
		// Hooks that stand beside a cluster in the environment were written for that cluster.
		other := s.inherited["bootstrap-server"] != "" || cmp.Or(os.Getenv("KOPS_CONTEXT"), s.text("context")) != s.text("context")
		maps.DeleteFunc(s.inherited, func(flag, _ string) bool {
			return slices.Contains([]string{"bootstrap-server", "command-config", "sim"}, flag) || (other && strings.HasSuffix(flag, "-cmd"))
		})
	} else if s.has("bootstrap-server") || s.has("sim") {
		delete(s.inherited, "context")
	}
}

// dropOutrankedControllers forgets the environment's controller settings when a flag names another cluster, or other controllers.
func (s *session) dropOutrankedControllers() {
	otherContext := s.has("context") && s.text("context") != os.Getenv("KOPS_CONTEXT")
	environmentNamesCluster := cmp.Or(os.Getenv("KOPS_BOOTSTRAP_SERVER"), os.Getenv("KOPS_CONTEXT")) != ""
	otherBrokers := s.has("bootstrap-server") && environmentNamesCluster && !isAmong(s.text("bootstrap-server"), os.Getenv("KOPS_BOOTSTRAP_SERVER"))
	controllers := os.Getenv("KOPS_BOOTSTRAP_CONTROLLER")
	otherControllers := controllers != "" && !isAmong(s.text("bootstrap-controller"), controllers)
	if otherContext || otherBrokers || otherControllers {
		delete(s.inherited, "bootstrap-controller")
		delete(s.inherited, "controller-config")
	}
}

// inheritControllers gives a context's controller credentials only to the context's own controllers.
func (s *session) inheritControllers(context plans.Context) {
	own := string(context.BootstrapController)
	if s.text("bootstrap-controller") == "" && own != "" {
		s.inherited["bootstrap-controller"] = own
	}
	if s.text("controller-config") == "" && context.ControllerConfig != "" && isAmong(s.text("bootstrap-controller"), own) {
		s.inherited["controller-config"] = context.ControllerConfig
	}
}

// isAmong reports whether every address of a list is in another.
func isAmong(list, others string) bool {
	addresses, _ := parseAddresses(list) // connecting reports a list that cannot be read
	return !slices.ContainsFunc(addresses, func(address string) bool { return !overlap(others, []string{address}) })
}

// checkSameCluster keeps a context's credentials and hooks from another cluster that is named beside it.
func (s *session) checkSameCluster(name string, context plans.Context) error {
	if file := s.text("sim"); file != "" {
		return plans.Invalid("both context %s and a simulated cluster (%s) are named; keep one", name, file)
	}
	if context.BootstrapServer == "" && context.ClusterID == "" && s.text("command-config") != "" {
		return plans.Invalid("context %s takes its address from its own properties, so %s may be another cluster's; give the context a bootstrap_server or a cluster_id", name, s.text("command-config"))
	}
	addresses, err := parseAddresses(s.text("bootstrap-server"))
	foreign := slices.ContainsFunc(addresses, func(address string) bool { return !overlap(string(context.BootstrapServer), []string{address}) })
	switch {
	case err != nil || !foreign:
		return err
	case !s.has("context"):
		return plans.Invalid("the environment names both context %s and the cluster at %s; unset one, or choose with a flag", name, addresses[0])
	case context.ClusterID == "":
		return plans.Invalid("%s is not an address of context %s; keep one, or give the context a cluster_id so that kops can tell them to be the same cluster", addresses[0], name)
	}
	return nil
}

// inheritance returns what a context gives to a command, by flag.
func inheritance(name string, context plans.Context, c *command) map[string]string {
	hooks := context.Hooks
	values := map[string]string{
		"context": name, "bootstrap-server": string(context.BootstrapServer), "command-config": context.CommandConfig, contextClusterID: context.ClusterID,
		"stop-cmd": hooks.Stop, "start-cmd": hooks.Start, "restart-cmd": hooks.Restart, "install-cmd": hooks.Install,
		"protocol-cmd": hooks.Protocol, "boot-id-cmd": hooks.BootID, "gate-cmd": hooks.Gate, "notify-cmd": hooks.Notify,
	}
	if context.ReadOnly {
		values[contextReadOnly] = "context " + name + " is read-only"
	}
	// A run that exists has its own pace, which its undo keeps. A resumed window still has steps to plan.
	if c.path != "runs undo" {
		values["throttle"] = context.Throttle
	}
	return values
}

// contextRow leaves out the hooks, whose commands may hold secrets.
type contextRow struct {
	Name            string `json:"name"`
	Default         bool   `json:"default"`
	BootstrapServer string `json:"bootstrap_server,omitempty"`
	CommandConfig   string `json:"command_config,omitempty"`
	ClusterID       string `json:"cluster_id,omitempty"`
	ReadOnly        bool   `json:"read_only"`

	BootstrapController string `json:"bootstrap_controller,omitempty"`
	ControllerConfig    string `json:"controller_config,omitempty"`
}

type contextsDocument struct {
	File     string       `json:"file"`
	Contexts []contextRow `json:"contexts"`
}

func listContexts(s *session) error {
	file, path, err := s.readContexts()
	if err != nil {
		return err
	}
	listing, table := contextsDocument{File: path}, screen.NewTable("CONTEXT", "CHANGES", "ADDRESS")
	for _, name := range file.Names() {
		context := file.Contexts[name]
		row := contextRow{
			Name: name, Default: name == file.Default, ClusterID: context.ClusterID, ReadOnly: context.ReadOnly,
			BootstrapServer: string(context.BootstrapServer), CommandConfig: context.CommandConfig,
			BootstrapController: string(context.BootstrapController), ControllerConfig: context.ControllerConfig,
		}
		listing.Contexts = append(listing.Contexts, row)
		changes := "allowed"
		if row.ReadOnly {
			changes = "read-only"
		}
		if row.Default {
			name += " (default)"
		}
		address, _, _ := strings.Cut(cmp.Or(row.BootstrapServer, "in "+filepath.Base(row.CommandConfig)), ",")
		table.Row(name, changes, address)
	}
	return show(s, listing, func() {
		if len(listing.Contexts) == 0 {
			s.out.Wrapf("There are no contexts in %s.", path)
		} else {
			s.out.Table(table)
		}
	})
}
