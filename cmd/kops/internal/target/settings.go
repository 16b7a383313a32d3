package target

import (
	"cmp"
	"os"

	"kops/cmd/kops/internal/cmdline"
	"kops/ops"
	"kops/plans"
)

// Settings is what the flags, the environment and a context come to, in that order of rank.
type Settings struct {
	Names
	// ClusterID and ReadOnly are a context's guards. No flag overrides them.
	ClusterID, ReadOnly string
	// Hooks holds the commands of the environment and the context, which stand in for flags that are not given.
	Hooks map[ops.HookName]string
	// EnvironmentThrottle and ContextThrottle are as they were written.
	EnvironmentThrottle, ContextThrottle string

	// given holds only what the flags said.
	given Names
}

// Throttle returns the rate that stands in for --throttle, or "".
func (s Settings) Throttle() string { return cmp.Or(s.EnvironmentThrottle, s.ContextThrottle) }

// Resolve works out the settings. It connects to nothing.
func Resolve(flags *Flags) (Settings, error) {
	given, environment := flags.names((*cmdline.Value[string]).Get), flags.names(fromEnvironment)
	s := Settings{
		Names: given.or(withoutOutranked(environment, given)), given: given,
		Hooks: hooksOfEnvironment(environment, given), EnvironmentThrottle: os.Getenv(Variable("throttle")),
	}
	if s.Context == "" && s.NamesCluster() {
		return s, nil // the default context belongs to another cluster
	}
	file, path, err := ReadContexts(s.Config)
	name := cmp.Or(s.Context, file.Default)
	if err != nil || name == "" {
		return s, err
	}
	context, known := file.Contexts[name]
	if !known {
		return s, plans.Invalid("there is no context %q in %s%s", name, path, ops.DidYouMean(name, file.Names()))
	}
	if err := s.checkSameCluster(name, context); err != nil {
		return s, err
	}
	s.inherit(name, context)
	return s, nil
}

// withoutOutranked forgets the environment's cluster, whole, when a flag names one. It forgets
// the environment's controllers when a flag names another cluster, or other controllers.
func withoutOutranked(environment, given Names) Names {
	otherContext := given.Context != "" && given.Context != environment.Context
	environmentNamesCluster := cmp.Or(environment.BootstrapServer, environment.Context) != ""
	otherBrokers := environmentNamesCluster && !isAmong(given.BootstrapServer, environment.BootstrapServer)
	otherControllers := environment.BootstrapController != "" && !isAmong(given.BootstrapController, environment.BootstrapController)
	if otherContext || otherBrokers || otherControllers {
		environment.BootstrapController, environment.ControllerConfig = "", ""
	}
	switch {
	case given.Context != "":
		environment.BootstrapServer, environment.CommandConfig, environment.Sim = "", "", ""
	case given.BootstrapServer != "" || given.Sim != "":
		environment.Context = ""
	}
	return environment
}

func hooksOf(context plans.Context) map[ops.HookName]string {
	hooks := context.Hooks
	return map[ops.HookName]string{
		ops.HookStop: hooks.Stop, ops.HookStart: hooks.Start, ops.HookRestart: hooks.Restart, ops.HookInstall: hooks.Install,
		ops.HookProtocol: hooks.Protocol, ops.HookBootID: hooks.BootID, ops.HookGate: hooks.Gate, ops.HookNotify: hooks.Notify,
	}
}

// hooksOfEnvironment leaves out hooks that stand beside another cluster in the environment, since they were written for that one.
func hooksOfEnvironment(environment, given Names) map[ops.HookName]string {
	hooks := hooksOf(plans.Context{})
	namesOtherContext := environment.Context != "" && environment.Context != given.Context
	if given.Context != "" && (environment.BootstrapServer != "" || namesOtherContext) {
		return hooks
	}
	for name := range hooks {
		hooks[name] = os.Getenv(Variable(HookFlag(name)))
	}
	return hooks
}

// checkSameCluster keeps a context's credentials and hooks from another cluster that is named beside it.
func (s Settings) checkSameCluster(name string, context plans.Context) error {
	if s.Sim != "" {
		return plans.Invalid("both context %s and a simulated cluster (%s) are named; keep one", name, s.Sim)
	}
	if context.BootstrapServer == "" && context.ClusterID == "" && s.CommandConfig != "" {
		return plans.Invalid("context %s takes its address from its own properties, so %s may be another cluster's; "+
			"give the context a bootstrap_server or a cluster_id", name, s.CommandConfig)
	}
	addresses, err := ParseAddresses(s.BootstrapServer)
	switch {
	case err != nil || isAmong(s.BootstrapServer, string(context.BootstrapServer)):
		return err
	case s.given.Context == "":
		return plans.Invalid("the environment names both context %s and the cluster at %s; unset one, or choose with a flag", name, addresses[0])
	case context.ClusterID == "":
		return plans.Invalid("%s is not an address of context %s; keep one, "+
			"or give the context a cluster_id so that kops can tell them to be the same cluster", addresses[0], name)
	}
	return nil
}

// inherit fills in, from a context, what neither the flags nor the environment gave.
func (s *Settings) inherit(name string, context plans.Context) {
	controllers := string(context.BootstrapController)
	s.Names = s.or(Names{
		Context: name, BootstrapServer: string(context.BootstrapServer), CommandConfig: context.CommandConfig, BootstrapController: controllers,
	})
	// A context's controller credentials go only to its own controllers.
	if isAmong(s.BootstrapController, controllers) {
		s.ControllerConfig = cmp.Or(s.ControllerConfig, context.ControllerConfig)
	}
	s.ClusterID, s.ContextThrottle = context.ClusterID, context.Throttle
	if context.ReadOnly {
		s.ReadOnly = "context " + name + " is read-only"
	}
	for hook, command := range hooksOf(context) {
		s.Hooks[hook] = cmp.Or(s.Hooks[hook], command)
	}
}
