package target

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"kops/plans"
)

// ParseAddresses takes a list as Kafka's clients do, which pass over a listener's name before "://".
func ParseAddresses(list string) ([]string, error) {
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

func overlap(list string, addresses []string) bool {
	listed, _ := ParseAddresses(list) // a list that cannot be read shares nothing
	return slices.ContainsFunc(listed, func(address string) bool { return slices.Contains(addresses, address) })
}

// isAmong reports whether every address of a list is in another.
func isAmong(list, others string) bool {
	addresses, _ := ParseAddresses(list) // connecting reports a list that cannot be read
	return !slices.ContainsFunc(addresses, func(address string) bool { return !overlap(others, []string{address}) })
}
