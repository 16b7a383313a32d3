package kafkalab

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
)

// sessionTimeout is short enough to wait out, and long enough for a starved machine.
const sessionTimeout = 6 * time.Second

type properties map[string]string

// fastSettings shrink Kafka's memory, threads and delays to the size of a test.
var fastSettings = properties{
	"auto.create.topics.enable":                    "false",
	"auto.leader.rebalance.enable":                 "false",
	"background.threads":                           "2",
	"group.initial.rebalance.delay.ms":             "0",
	"log.cleaner.dedupe.buffer.size":               "2097152",
	"log.index.size.max.bytes":                     "1048576",
	"log.initial.task.delay.ms":                    "100",
	"log.retention.check.interval.ms":              "1000",
	"log.segment.delete.delay.ms":                  "100",
	"num.io.threads":                               "4",
	"num.network.threads":                          "2",
	"offsets.topic.num.partitions":                 "3",
	"replica.lag.time.max.ms":                      "10000",
	"share.coordinator.state.topic.num.partitions": "3",
	"transaction.state.log.num.partitions":         "3",
}

// propertiesOf returns the whole configuration of a node whose files are in dir.
func (s *state) propertiesOf(n node, dir string) properties {
	if n.isZooKeeper() {
		return zooKeeperProperties(n, dir)
	}
	p := maps.Clone(fastSettings)
	p["log.dirs"] = strings.Join(s.logDirs(n, dir), ",")
	if n.Rack != "" {
		p["broker.rack"] = n.Rack
	}
	s.addInternalTopics(p)
	s.addListeners(p, n)
	if s.Options.ZooKeeper {
		s.addZooKeeper(p, n)
	} else {
		s.addQuorum(p, n)
	}
	if s.Options.Tiered {
		s.addTieredStorage(p, n, dir)
	}
	maps.Copy(p, s.Options.Properties)
	maps.Copy(p, n.Properties)
	return p
}

func (s *state) logDirs(n node, dir string) []string {
	count := 1
	if n.isBroker() {
		count = s.Options.LogDirs
	}
	dirs := make([]string, count)
	for index := range dirs {
		dirs[index] = filepath.Join(dir, fmt.Sprintf("data-%d", index+1))
	}
	return dirs
}

func (s *state) internalReplicas() int { return min(3, s.Options.Brokers) }

func (s *state) addInternalTopics(p properties) {
	replicas := s.internalReplicas()
	p["offsets.topic.replication.factor"] = strconv.Itoa(replicas)
	for _, prefix := range []string{"transaction.state.log", "share.coordinator.state.topic"} {
		p[prefix+".replication.factor"] = strconv.Itoa(replicas)
		p[prefix+".min.isr"] = strconv.Itoa(max(1, replicas-1))
	}
}

func (s *state) addListeners(p properties, n node) {
	var listeners []string
	for _, name := range slices.Sorted(maps.Keys(n.Ports)) {
		listeners = append(listeners, name+"://"+address(n.Ports[name]))
	}
	protocols := []string{clientListener + ":PLAINTEXT", controllerListener + ":PLAINTEXT"}
	for _, listener := range s.Options.Listeners {
		protocols = append(protocols, listener.Name+":"+listener.Protocol)
	}
	p["listeners"] = strings.Join(listeners, ",")
	p["listener.security.protocol.map"] = strings.Join(protocols, ",")
}

func (s *state) addQuorum(p properties, n node) {
	p["node.id"] = strconv.Itoa(n.ID)
	p["process.roles"] = n.roles()
	p["controller.listener.names"] = controllerListener
	p["broker.heartbeat.interval.ms"] = "500"
	p["broker.session.timeout.ms"] = strconv.FormatInt(sessionTimeout.Milliseconds(), 10)
	// Many JVMs that start at once on few cores can need more than the default minute.
	p["initial.broker.registration.timeout.ms"] = strconv.FormatInt(startTimeout.Milliseconds(), 10)

	var servers, voters []string
	for _, voter := range s.nodes(node.isController) {
		server := address(voter.Ports[controllerListener])
		servers = append(servers, server)
		voters = append(voters, fmt.Sprintf("%d@%s", voter.ID, server))
	}
	if s.Options.DynamicQuorum {
		p["controller.quorum.bootstrap.servers"] = strings.Join(servers, ",")
	} else {
		p["controller.quorum.voters"] = strings.Join(voters, ",")
	}
}

func (s *state) addZooKeeper(p properties, n node) {
	p["broker.id"] = strconv.Itoa(n.ID)
	p["zookeeper.connect"] = s.nodes(node.isZooKeeper)[0].address()
	p["zookeeper.session.timeout.ms"] = strconv.FormatInt(sessionTimeout.Milliseconds(), 10)
	p["zookeeper.connection.timeout.ms"] = strconv.FormatInt(startTimeout.Milliseconds(), 10)
	if s.Options.MetadataVersion != "" {
		p["inter.broker.protocol.version"] = s.Options.MetadataVersion
	}
}

func zooKeeperProperties(n node, dir string) properties {
	return properties{
		"dataDir":                filepath.Join(dir, "data-1"),
		"clientPort":             strconv.Itoa(n.Ports[zooKeeperListener]),
		"clientPortAddress":      loopback,
		"tickTime":               "500",
		"maxSessionTimeout":      "60000",
		"maxClientCnxns":         "0",
		"forceSync":              "no",
		"admin.enableServer":     "false",
		"4lw.commands.whitelist": "srvr",
	}
}

// encode writes Java's properties format, which is not UTF-8 and gives backslashes a meaning.
func (p properties) encode() []byte {
	var content []byte
	for _, key := range slices.Sorted(maps.Keys(p)) {
		for _, unit := range utf16.Encode([]rune(key + "=" + p[key])) {
			if unit < ' ' || unit > '~' || unit == '\\' {
				content = fmt.Appendf(content, `\u%04x`, unit)
			} else {
				content = append(content, byte(unit))
			}
		}
		content = append(content, '\n')
	}
	return content
}
