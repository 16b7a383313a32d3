// Package target works out which cluster a command is for, from its flags, the environment and the contexts file, and connects to it.
package target

import (
	"cmp"
	"os"
	"strings"

	"kops/cmd/kops/internal/cmdline"
	"kops/ops"
)

// Flags are those that name a cluster and a state directory.
type Flags struct {
	BootstrapServer, CommandConfig        *cmdline.Value[string]
	BootstrapController, ControllerConfig *cmdline.Value[string]
	Context, Config, Sim, StateDir        *cmdline.Value[string]
}

// DeclareFlags adds the flags to a command's.
func DeclareFlags(set *cmdline.Set) *Flags {
	return &Flags{
		BootstrapServer:     declare(set, "bootstrap-server", "reach the cluster at `HOST:PORT[,...]`"),
		CommandConfig:       declare(set, "command-config", "take TLS and SASL settings from the properties in `FILE`"),
		BootstrapController: declare(set, "bootstrap-controller", "ask the controllers for their release at `HOST:PORT[,...]`"),
		ControllerConfig:    declare(set, "controller-config", "take the controllers' TLS and SASL settings from `FILE`"),
		Context:             declare(set, "context", "use the cluster called `NAME` in the contexts file"),
		Config:              DeclareConfigFlag(set),
		Sim:                 declare(set, "sim", "use the simulated cluster in snapshot `FILE`"),
		StateDir:            declare(set, "state-dir", "keep journals in `DIR`"),
	}
}

// DeclareConfigFlag adds only the flag that names the contexts file.
func DeclareConfigFlag(set *cmdline.Set) *cmdline.Value[string] {
	return declare(set, "config", "read contexts from `FILE`, not kops/config.yaml in the XDG config folder")
}

func declare(set *cmdline.Set, name, usage string) *cmdline.Value[string] {
	return set.Text(name, usage, cmdline.Env(Variable(name)), cmdline.Is(cmdline.NamesCluster|cmdline.ForWholeWindow))
}

// Variable returns the name of the environment variable that stands for a flag.
func Variable(flag string) string {
	return "KOPS_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// HookFlag returns the name of a hook's flag.
func HookFlag(name ops.HookName) string { return string(name) + "-cmd" }

// Names holds a value for each of the Flags, or "" for none.
type Names struct {
	BootstrapServer, CommandConfig        string
	BootstrapController, ControllerConfig string
	Context, Config, Sim, StateDir        string
}

func (f *Flags) names(valueOf func(*cmdline.Value[string]) string) Names {
	return Names{
		BootstrapServer: valueOf(f.BootstrapServer), CommandConfig: valueOf(f.CommandConfig),
		BootstrapController: valueOf(f.BootstrapController), ControllerConfig: valueOf(f.ControllerConfig),
		Context: valueOf(f.Context), Config: valueOf(f.Config), Sim: valueOf(f.Sim), StateDir: valueOf(f.StateDir),
	}
}

func fromEnvironment(flag *cmdline.Value[string]) string { return os.Getenv(Variable(flag.Name())) }

// or fills in what is missing from other names.
func (n Names) or(other Names) Names {
	return Names{
		BootstrapServer: cmp.Or(n.BootstrapServer, other.BootstrapServer), CommandConfig: cmp.Or(n.CommandConfig, other.CommandConfig),
		BootstrapController: cmp.Or(n.BootstrapController, other.BootstrapController),
		ControllerConfig:    cmp.Or(n.ControllerConfig, other.ControllerConfig),
		Context:             cmp.Or(n.Context, other.Context), Config: cmp.Or(n.Config, other.Config),
		Sim: cmp.Or(n.Sim, other.Sim), StateDir: cmp.Or(n.StateDir, other.StateDir),
	}
}

// NamesCluster reports whether the names point at a cluster.
func (n Names) NamesCluster() bool { return cmp.Or(n.BootstrapServer, n.CommandConfig, n.Sim) != "" }

// Words returns the flags that were given, as a command line would give them.
func (f *Flags) Words() []string {
	var words []string
	for _, flag := range []*cmdline.Value[string]{
		f.BootstrapServer, f.CommandConfig, f.BootstrapController, f.ControllerConfig, f.Context, f.Config, f.Sim, f.StateDir,
	} {
		if flag.IsSet() {
			words = append(words, "--"+flag.Name(), flag.Get())
		}
	}
	return words
}
