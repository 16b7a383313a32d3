package plans

import (
	"slices"

	"kops/ops"
)

// staticKeys are the settings from a broker's own file that guards depend on.
// No others are written, since such a file may hold secrets.
var staticKeys = func() []string {
	keys := []string{
		"controlled.shutdown.enable", "default.replication.factor", "inter.broker.protocol.version", "process.roles",
		"offsets.topic.replication.factor", "transaction.state.log.replication.factor", "share.coordinator.state.topic.replication.factor",
	}
	for _, inheritance := range ops.TopicKeys {
		keys = append(keys, inheritance.BrokerKeys...)
	}
	return keys
}()

// EncodeSnapshot writes a snapshot with one topic a line.
func EncodeSnapshot(s *ops.Snapshot) ([]byte, error) {
	head := snapshotHead{
		Version: 1, ClusterID: s.ClusterID, TakenAt: s.Time.UTC(), ZooKeeper: s.IsZooKeeper(),
		Features: s.Features, Quorum: s.Quorum, BrokerDefaults: s.BrokerDefaults, Hidden: s.Hidden,
		UnreadControllers: s.UnreadControllers, Migration: s.Migration,
	}
	usage := ops.Usage(s)
	for i := range s.Brokers {
		entry := brokerEntry(&s.Brokers[i], usage[s.Brokers[i].ID])
		if release := s.Brokers[i].ZooKeeperRelease(); head.ZooKeeper && release != (ops.Release{}) {
			entry.Release = release.String()
		}
		head.Brokers = append(head.Brokers, entry)
	}
	for _, group := range s.Groups {
		head.Groups = append(head.Groups, groupEntry(group))
	}
	topics := make([]snapshotTopic, len(s.Topics))
	for i, topic := range s.Topics {
		topics[i] = snapshotTopic{Name: topic.Name, ID: topic.ID, Configs: topic.Configs, Partitions: make([]snapshotPartition, len(topic.Partitions))}
		for j := range topic.Partitions {
			topics[i].Partitions[j] = partitionEntry(s, &topic.Partitions[j])
		}
	}
	return encodeLines(head, "topics", topics)
}

func brokerEntry(broker *ops.Broker, usage ops.BrokerUsage) snapshotBroker {
	entry := snapshotBroker{
		ID: &broker.ID, Address: broker.Address, Rack: broker.Rack, Down: broker.Down, Unregistered: broker.Unregistered,
		MaxMetadataVersion: broker.MaxMetadataVersion, Configs: broker.Configs, StaticConfigs: ops.Configs{},
	}
	if len(broker.LogDirs) == 1 && !broker.LogDirs[0].Offline {
		dir := broker.LogDirs[0]
		entry.LogDir, entry.DiskBytes, entry.OtherBytes = dir.Path, dir.TotalBytes, max(0, dir.UsedBytes-usage.Bytes)
	} else {
		entry.LogDirs = broker.LogDirs
	}
	for _, key := range staticKeys {
		setting := broker.Settings[key]
		if setting.Source == ops.FromStatic {
			entry.StaticConfigs[key] = setting.Value
		}
		for _, link := range setting.Chain {
			if link.Source == ops.FromStatic && link.Key == key {
				entry.StaticConfigs[key] = link.Value
			}
		}
	}
	return entry
}

// partitionEntry lists only the logs that the replica list does not imply.
func partitionEntry(s *ops.Snapshot, p *ops.Partition) snapshotPartition {
	entry := snapshotPartition{
		ID: &p.ID, Replicas: p.Replicas, Leader: &p.Leader, ISR: p.ISR, Adding: p.Adding, Removing: p.Removing,
		SizeBytes: p.SizeBytes, WriteRate: p.WriteRate, StartOffset: p.StartOffset, EndOffset: max(p.StartOffset, p.EndOffset),
	}
	if p.IsOffline() || len(p.ELR()) > 0 {
		entry.Recovery = p.Recovery
	}
	if p.ISR == nil {
		entry.ISR = []ops.BrokerID{}
	}
	for _, log := range p.Logs {
		if slices.Contains(p.Replicas, log.Broker) && (log.Future || slices.Contains(p.Adding, log.Broker) || len(s.Broker(log.Broker).LogDirs) > 1) {
			entry.Logs = append(entry.Logs, log)
		}
	}
	return entry
}

func groupEntry(group ops.Group) snapshotGroup {
	entry := snapshotGroup{
		Name: group.Name, Type: group.Type, Protocol: group.Protocol, Members: len(group.Members),
		Offsets: map[string]map[int32]int64{}, Metadata: map[string]map[int32]string{},
	}
	if group.IsActive() {
		entry.Members = max(1, entry.Members)
	}
	for key, commit := range group.Offsets {
		if commit.Offset >= 0 {
			put(entry.Offsets, key, commit.Offset)
		}
		if commit.Metadata != "" {
			put(entry.Metadata, key, commit.Metadata)
		}
	}
	return entry
}

func put[V any](byTopic map[string]map[int32]V, key ops.TopicPartition, value V) {
	if byTopic[key.Topic] == nil {
		byTopic[key.Topic] = map[int32]V{}
	}
	byTopic[key.Topic][key.Partition] = value
}
