package main

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	"kops/ops/kafka"
	"kops/ops/kafka/security"
	"kops/plans"
)

var (
	configFlag  = flagSpec{name: "config", usage: "read contexts from `FILE`, not kops/config.yaml in the XDG config folder", env: "KOPS_CONFIG"}
	targetFlags = []flagSpec{
		{name: "bootstrap-server", usage: "reach the cluster at `HOST:PORT[,...]`", env: "KOPS_BOOTSTRAP_SERVER"},
		{name: "command-config", usage: "take TLS and SASL settings from the properties in `FILE`", env: "KOPS_COMMAND_CONFIG"},
		{name: "bootstrap-controller", usage: "ask the controllers for their release at `HOST:PORT[,...]`", env: "KOPS_BOOTSTRAP_CONTROLLER"},
		{name: "controller-config", usage: "take the controllers' TLS and SASL settings from `FILE`", env: "KOPS_CONTROLLER_CONFIG"},
		{name: "context", usage: "use the cluster called `NAME` in the contexts file", env: "KOPS_CONTEXT"},
		configFlag,
		{name: "sim", usage: "use the simulated cluster in snapshot `FILE`", env: "KOPS_SIM"},
		{name: "state-dir", usage: "keep journals in `DIR`", env: "KOPS_STATE_DIR"},
	}
)

// connect chooses the adapter. A flag beats the environment, and a tie is never settled by a guess.
func (s *session) connect() (*connection, error) {
	address, file := s.text("bootstrap-server"), s.text("sim")
	switch {
	case address != "" && file != "" && s.has("bootstrap-server") == s.has("sim"):
		return nil, plans.Invalid("both a real cluster (%s) and a simulated one (%s) are named; keep one", address, file)
	case file != "" && !s.has("bootstrap-server"):
		return openSimulation(file)
	}
	profile, err := s.securityProfile("command-config")
	if err != nil {
		return nil, err
	}
	addresses, err := s.bootstrapAddresses(profile)
	if err != nil {
		return nil, err
	}
	config := kafka.Config{Bootstrap: addresses, Security: profile, NamedTopics: s.namedTopics()}
	config.Controllers, config.ControllerSecurity, err = s.controllerAccess()
	if err != nil {
		return nil, err
	}
	cluster, err := kafka.New(config)
	if err != nil {
		return nil, plans.Invalid("%w", err)
	}
	c := &connection{cluster: cluster, place: addresses[0], close: cluster.Close, expectedID: s.inherited[contextClusterID], readOnly: s.inherited[contextReadOnly]}
	if name := s.text("context"); name != "" {
		c.place = "context " + name + ", " + c.place
	}
	return c, nil
}

// controllerAccess never falls back on the brokers' properties: with no file of its own, it is plain text with no login.
func (s *session) controllerAccess() ([]string, security.Profile, error) {
	list := s.text("bootstrap-controller")
	if strings.Contains(list, "@") {
		return nil, security.Profile{}, plans.Invalid("write --bootstrap-controller as HOST:PORT, with no node id or login before it")
	}
	addresses, err := parseAddresses(list)
	if err != nil {
		return nil, security.Profile{}, plans.Invalid("--bootstrap-controller takes addresses as HOST:PORT, not %q", list)
	}
	// The named controller is what ties these credentials to one cluster.
	if len(addresses) == 0 && s.text("controller-config") != "" {
		return nil, security.Profile{}, plans.Invalid("--controller-config needs --bootstrap-controller")
	}
	profile, err := s.securityProfile("controller-config")
	return addresses, profile, err
}

func (s *session) securityProfile(flag string) (security.Profile, error) {
	path := s.text(flag)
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
func (s *session) bootstrapAddresses(profile security.Profile) ([]string, error) {
	named, path := s.text("bootstrap-server"), s.text("command-config")
	addresses, err := parseAddresses(cmp.Or(named, profile.Bootstrap))
	switch {
	case err != nil:
		return nil, err
	case len(addresses) == 0 && path != "":
		return nil, plans.Invalid("no cluster is named, and %s has no bootstrap.servers; pass --bootstrap-server HOST:PORT or --context NAME", path)
	case len(addresses) == 0:
		return nil, plans.Invalid("no cluster is named; pass --bootstrap-server HOST:PORT or --context NAME, or --sim FILE to practise")
	}
	ambient := !s.has("bootstrap-server") && !s.has("context")
	if ambient && s.has("command-config") && profile.Bootstrap != "" && !overlap(profile.Bootstrap, addresses) {
		return nil, plans.Invalid("%s names the cluster at %s, and the environment the one at %s; choose with --bootstrap-server or --context", path, profile.Bootstrap, named)
	}
	return addresses, nil
}

func overlap(list string, addresses []string) bool {
	listed, _ := parseAddresses(list) // a list that cannot be read shares nothing
	return slices.ContainsFunc(listed, func(address string) bool { return slices.Contains(addresses, address) })
}

// parseAddresses takes a list as Kafka's clients do, which pass over a listener's name before "://".
func parseAddresses(list string) ([]string, error) {
	if strings.Contains(list, "@") {
		return nil, plans.Invalid("a broker's address cannot hold a login; put that in the file that --command-config names")
	}
	addresses := plans.SplitList(list)
	for i, address := range addresses {
		if _, rest, named := strings.Cut(address, "://"); named {
			addresses[i] = rest
		}
		host, port, err := net.SplitHostPort(addresses[i])
		if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" {
			return nil, plans.Invalid("%q is not a broker's address; write it as HOST:PORT", address)
		}
	}
	return addresses, nil
}

// namesCluster reports whether the flags, the environment or a context point at a cluster.
func (s *session) namesCluster() bool {
	return cmp.Or(s.text("bootstrap-server"), s.text("command-config"), s.text("sim")) != ""
}
