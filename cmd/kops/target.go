package main

import (
	"net"
	"strconv"
	"strings"

	"kops/ops/kafka"
	"kops/plans"
)

var targetFlags = []flagSpec{
	{name: "bootstrap-server", usage: "reach the cluster at `HOST:PORT[,...]`", env: "KOPS_BOOTSTRAP_SERVER"},
	{name: "sim", usage: "use the simulated cluster in snapshot `FILE`", env: "KOPS_SIM"},
	{name: "state-dir", usage: "keep journals in `DIR`", env: "KOPS_STATE_DIR"},
}

// connect chooses the adapter. A flag beats the environment, and a tie is never settled by a guess.
func (s *session) connect() (*connection, error) {
	address, file := s.text("bootstrap-server"), s.text("sim")
	switch {
	case address != "" && file != "" && s.has("bootstrap-server") == s.has("sim"):
		return nil, plans.Invalid("both a real cluster (%s) and a simulated one (%s) are named; keep one", address, file)
	case file != "" && !s.has("bootstrap-server"):
		return openSimulation(file)
	case address == "":
		return nil, plans.Invalid("no cluster is named; pass --bootstrap-server HOST:PORT, or --sim FILE to practise")
	}
	addresses, err := parseAddresses(address)
	if err != nil {
		return nil, err
	}
	cluster, err := kafka.New(kafka.Config{Bootstrap: addresses})
	if err != nil {
		return nil, plans.Invalid("%w", err)
	}
	return &connection{cluster: cluster, place: addresses[0], close: cluster.Close}, nil
}

// parseAddresses takes a list as Kafka's clients do, which pass over a listener's name before "://".
func parseAddresses(list string) ([]string, error) {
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

// namesCluster reports whether the flags or the environment point at a cluster.
func (s *session) namesCluster() bool { return s.text("bootstrap-server") != "" || s.text("sim") != "" }

// inheritDefaults fills in the options that neither the command line nor the environment gave.
func (s *session) inheritDefaults(*command) error { return nil }
