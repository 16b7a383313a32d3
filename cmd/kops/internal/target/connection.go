package target

import (
	"cmp"
	"os"
	"strings"

	"kops/ops"
	"kops/ops/hooks"
	"kops/ops/kafka"
	"kops/ops/kafka/security"
	"kops/plans"
	"kops/runbooks/engine"
)

// Connection is a cluster, real or simulated, that is ready for use.
type Connection struct {
	Cluster ops.Cluster
	// Target has a ClusterID only if that is known without reading the cluster.
	Target engine.Target
	// Place says where the cluster is, for people.
	Place string
	Close func()

	// loaded is the simulation's file as it was read.
	loaded os.FileInfo
}

// Connect chooses the adapter. A flag beats the environment, and kops never guesses between two clusters.
// A read fails if one of the named topics is hidden from the principal, since it would look deleted.
func (s Settings) Connect(namedTopics []string) (*Connection, error) {
	addressGiven, fileGiven := s.given.BootstrapServer != "", s.given.Sim != ""
	switch {
	case s.BootstrapServer != "" && s.Sim != "" && addressGiven == fileGiven:
		return nil, plans.Invalid("both a real cluster (%s) and a simulated one (%s) are named; keep one", s.BootstrapServer, s.Sim)
	case s.Sim != "" && !addressGiven:
		return openSimulation(s.Sim)
	}
	profile, err := loadProfile(s.CommandConfig)
	if err != nil {
		return nil, err
	}
	addresses, err := s.bootstrapAddresses(profile)
	if err != nil {
		return nil, err
	}
	config := kafka.Config{Bootstrap: addresses, Security: profile, NamedTopics: namedTopics}
	config.Controllers, config.ControllerSecurity, err = s.controllerAccess()
	if err != nil {
		return nil, err
	}
	cluster, err := kafka.New(config)
	if err != nil {
		return nil, plans.Invalid("%w", err)
	}
	c := &Connection{Cluster: cluster, Target: engine.Target{ClusterID: s.ClusterID}, Place: addresses[0], Close: cluster.Close}
	if s.Context != "" {
		c.Place = "context " + s.Context + ", " + c.Place
	}
	return c, nil
}

// controllerAccess never falls back on the brokers' properties: with no file of its own, it is plain text with no login.
func (s Settings) controllerAccess() ([]string, security.Profile, error) {
	list := s.BootstrapController
	if strings.Contains(list, "@") {
		return nil, security.Profile{}, plans.Invalid("write --bootstrap-controller as HOST:PORT, with no node id or login before it")
	}
	addresses, err := ParseAddresses(list)
	if err != nil {
		return nil, security.Profile{}, plans.Invalid("--bootstrap-controller takes addresses as HOST:PORT, not %q", list)
	}
	// The named controller is what ties these credentials to one cluster.
	if len(addresses) == 0 && s.ControllerConfig != "" {
		return nil, security.Profile{}, plans.Invalid("--controller-config needs --bootstrap-controller")
	}
	profile, err := loadProfile(s.ControllerConfig)
	return addresses, profile, err
}

func loadProfile(path string) (security.Profile, error) {
	if path == "" {
		return security.Profile{}, nil
	}
	profile, err := security.Load(path, func(path string) ([]byte, error) { return plans.ReadText(path, plans.MaxTextBytes) })
	if err != nil {
		return profile, plans.Invalid("%w", err)
	}
	return profile, nil
}

// bootstrapAddresses lets an address beat the one in the properties, as Kafka's
// tools do, but for properties that were named more deliberately than the address.
func (s Settings) bootstrapAddresses(profile security.Profile) ([]string, error) {
	named, path := s.BootstrapServer, s.CommandConfig
	addresses, err := ParseAddresses(cmp.Or(named, profile.Bootstrap))
	switch {
	case err != nil:
		return nil, err
	case len(addresses) == 0 && path != "":
		return nil, plans.Invalid("no cluster is named, and %s has no bootstrap.servers; pass --bootstrap-server HOST:PORT or --context NAME", path)
	case len(addresses) == 0:
		return nil, plans.Invalid("no cluster is named; pass --bootstrap-server HOST:PORT or --context NAME, or --sim FILE to practise")
	}
	addressFromEnvironment := s.given.BootstrapServer == "" && s.given.Context == ""
	if addressFromEnvironment && s.given.CommandConfig != "" && profile.Bootstrap != "" && !overlap(profile.Bootstrap, addresses) {
		return nil, plans.Invalid("%s names the cluster at %s, and the environment the one at %s; choose with --bootstrap-server or --context", path,
			profile.Bootstrap, named)
	}
	return addresses, nil
}

// Hooks returns the cluster with the means to run hooks, which get these variables and keep their output in dir.
// A simulated cluster runs none: its own only pretend.
func (c *Connection) Hooks(dir string, env []string) ops.HookRunner {
	if simulation, isSimulated := c.Cluster.(ops.Simulation); isSimulated {
		return simulation
	}
	return &hooks.Runner{Cluster: c.Cluster, Dir: dir, Env: env}
}
