package plans

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kops/ops"
)

// A snapshot that says nothing of its controllers has these, on Kafka 4.3.
const (
	defaultMetadataVersion = 30
	defaultVoters          = 3
	firstDefaultVoter      = 9001
)

// largestLogBytes is far beyond any disk, and leaves room to add sizes up.
const largestLogBytes = 1e15

// ReadSnapshot reads a snapshot file, and fills in what it leaves out.
func ReadSnapshot(path string) (*ops.Snapshot, error) {
	text, err := ReadText(path, MaxDataBytes)
	if err != nil {
		return nil, err
	}
	return ParseSnapshot(path, text)
}

// ParseSnapshot is ReadSnapshot for text that is already in memory.
func ParseSnapshot(name string, text []byte) (*ops.Snapshot, error) {
	var file snapshotFile
	if err := DecodeVersioned(name, text, &file, func(f *snapshotFile) int { return f.Version }); err != nil {
		return nil, err
	}
	s := &ops.Snapshot{
		ClusterID: cmp.Or(file.ClusterID, "simulated"), BrokerDefaults: file.BrokerDefaults,
		Features: file.Features, Quorum: file.Quorum, Hidden: file.Hidden, ListsDownBrokers: true,
		UnreadControllers: file.UnreadControllers, Migration: file.Migration,
	}
	for _, read := range []func(*ops.Snapshot) error{file.readBrokers, file.readTopics, file.readGroups, checkQuorum, checkMigration} {
		if err := read(s); err != nil {
			return nil, Invalid("%s: %w", name, err)
		}
	}
	file.addOtherBytes(s)
	if !file.ZooKeeper {
		fillControllers(s)
	}
	return s, nil
}

func checkQuorum(s *ops.Snapshot) error {
	if s.Quorum == nil {
		return nil
	}
	seen := map[ops.BrokerID]bool{}
	for _, voter := range s.Quorum.Voters {
		if voter.ID < 0 || seen[voter.ID] {
			return fmt.Errorf("voter %d is negative, or listed twice", voter.ID)
		}
		seen[voter.ID] = true
	}
	return nil
}

func checkMigration(s *ops.Snapshot) error {
	if s.Migration == ops.NotMigrating || s.Migration == ops.MigrationUnknown || s.Migration.IsUnderWay() {
		return nil
	}
	return fmt.Errorf("%q is not a phase of a migration", s.Migration)
}

func fillControllers(s *ops.Snapshot) {
	if s.Features == nil {
		s.Features = map[string]int16{ops.MetadataVersion: defaultMetadataVersion}
	}
	if s.Quorum == nil {
		s.Quorum = &ops.Quorum{}
		for id := ops.BrokerID(firstDefaultVoter); len(s.Quorum.Voters) < defaultVoters; id++ {
			if s.Broker(id) == nil {
				s.Quorum.Voters = append(s.Quorum.Voters, ops.Voter{ID: id})
			}
		}
		s.Quorum.Leader = s.Quorum.Voters[0].ID
	}
	for i := range s.Quorum.Voters {
		voter := &s.Quorum.Voters[i]
		if s.UnreadControllers[voter.ID] == "" {
			voter.MaxMetadataVersion = cmp.Or(voter.MaxMetadataVersion, s.Features[ops.MetadataVersion])
		}
	}
	for i := range s.Brokers {
		s.Brokers[i].MaxMetadataVersion = cmp.Or(s.Brokers[i].MaxMetadataVersion, s.Features[ops.MetadataVersion])
	}
}

func (f *snapshotFile) readBrokers(s *ops.Snapshot) error {
	if len(f.Brokers) == 0 {
		return fmt.Errorf("it has no brokers")
	}
	seen := map[ops.BrokerID]bool{}
	for i, entry := range f.Brokers {
		switch {
		case entry.ID == nil || *entry.ID < 0:
			return fmt.Errorf("entry %d of brokers needs an id of 0 or more", i+1)
		case seen[*entry.ID]:
			return fmt.Errorf("broker %d is listed twice", *entry.ID)
		case entry.DiskBytes < 0 || entry.OtherBytes < 0 ||
			slices.ContainsFunc(entry.LogDirs, func(dir ops.LogDir) bool { return dir.TotalBytes < 0 || dir.UsedBytes < 0 }):
			return fmt.Errorf("broker %d has a negative number of bytes", *entry.ID)
		case entry.DiskBytes > 0 && entry.LogDirs != nil:
			return fmt.Errorf("broker %d has both disk_bytes and log_dirs; keep one", *entry.ID)
		}
		seen[*entry.ID] = true
		s.Brokers = append(s.Brokers, entry.broker())
	}
	s.Sort()
	return nil
}

func (b snapshotBroker) broker() ops.Broker {
	broker := ops.Broker{
		ID: *b.ID, Address: b.Address, Rack: b.Rack, Down: b.Down || b.Unregistered, Unregistered: b.Unregistered,
		Cordoned: b.Configs[ops.CordonKey] == "*", LogDirs: b.LogDirs, MaxMetadataVersion: b.MaxMetadataVersion,
		Configs: b.Configs, Settings: ops.Settings{},
	}
	if len(b.LogDirs) == 0 {
		broker.LogDirs = []ops.LogDir{{Path: b.LogDir, TotalBytes: b.DiskBytes}}
	}
	for key, value := range b.StaticConfigs {
		broker.Settings[key] = ops.Setting{Value: value, Source: ops.FromStatic}
	}
	if b.Release != "" {
		broker.SetRelease(b.Release)
	}
	return broker
}

// addOtherBytes counts a single disk's use from the replicas, so that editing them changes it.
func (f *snapshotFile) addOtherBytes(s *ops.Snapshot) {
	usage := ops.Usage(s)
	for _, entry := range f.Brokers {
		if len(entry.LogDirs) == 0 {
			s.Broker(*entry.ID).LogDirs[0].UsedBytes = usage[*entry.ID].Bytes + entry.OtherBytes
		}
	}
}

func (f *snapshotFile) readTopics(s *ops.Snapshot) error {
	seen := make(map[string]bool, len(f.Topics))
	for i, entry := range f.Topics {
		if entry.Name == "" {
			return fmt.Errorf("entry %d of topics has no name", i+1)
		}
		if seen[entry.Name] {
			return fmt.Errorf("topic %s is listed twice", entry.Name)
		}
		seen[entry.Name] = true
		topic := &ops.Topic{Name: entry.Name, ID: entry.ID, Internal: strings.HasPrefix(entry.Name, "__"), Configs: entry.Configs}
		topic.Partitions = make([]ops.Partition, len(entry.Partitions))
		for j, partition := range entry.Partitions {
			if partition.ID == nil || *partition.ID < 0 {
				return fmt.Errorf("entry %d of topic %s's partitions needs an id of 0 or more", j+1, entry.Name)
			}
			if err := partition.check(s); err != nil {
				return fmt.Errorf("%s-%d %w", entry.Name, *partition.ID, err)
			}
			topic.Partitions[j] = partition.partition(s)
		}
		s.Topics = append(s.Topics, topic)
	}
	s.Sort()
	for _, topic := range s.Topics {
		for i := 1; i < len(topic.Partitions); i++ {
			if topic.Partitions[i].ID == topic.Partitions[i-1].ID {
				return fmt.Errorf("%s is listed twice", topic.Key(&topic.Partitions[i]))
			}
		}
	}
	return nil
}

func (p *snapshotPartition) check(s *ops.Snapshot) error {
	if len(p.Replicas) == 0 || len(p.Replicas) > len(s.Brokers) {
		return fmt.Errorf("has %s, on %s", ops.Count(len(p.Replicas), "replica"), ops.Count(len(s.Brokers), "broker"))
	}
	for _, list := range [][]ops.BrokerID{p.Replicas, p.ISR, p.Adding, p.Removing} {
		for i, id := range list {
			switch {
			case s.Broker(id) == nil:
				return fmt.Errorf("names broker %d, which is not among the brokers", id)
			case slices.Index(list, id) < i:
				return fmt.Errorf("lists broker %d twice", id)
			case !slices.Contains(p.Replicas, id):
				return fmt.Errorf("has broker %d in isr, adding or removing, but not in replicas", id)
			}
		}
	}
	switch {
	case p.Recovery != nil && len(ops.Without(slices.Concat(p.Recovery.ELR, p.Recovery.LastKnownELR), p.Replicas)) > 0:
		return fmt.Errorf("has a broker in elr or last_known_elr that is not in replicas")
	case len(p.Adding) == len(p.Replicas) || len(p.Removing) == len(p.Replicas) || len(ops.Without(p.Adding, p.Removing)) < len(p.Adding):
		return fmt.Errorf("has a move that no cluster could be making")
	case p.Leader != nil && *p.Leader != ops.NoLeader && !slices.Contains(p.Replicas, *p.Leader):
		return fmt.Errorf("is led by broker %d, which is not in replicas", *p.Leader)
	case slices.ContainsFunc(p.Logs, func(log ops.Log) bool { return !slices.Contains(p.Replicas, log.Broker) || log.SizeBytes < 0 }):
		return fmt.Errorf("has a log that is of negative size, or on a broker that is not in replicas")
	case p.SizeBytes < 0 || p.WriteRate < 0 || p.StartOffset < 0:
		return fmt.Errorf("has a negative size, rate or offset")
	case max(p.SizeBytes, p.WriteRate) > largestLogBytes || slices.ContainsFunc(p.Logs, func(log ops.Log) bool { return log.SizeBytes > largestLogBytes }):
		return fmt.Errorf("has a size or a rate above the limit of %s", ops.Bytes(largestLogBytes))
	case p.EndOffset < p.StartOffset:
		return fmt.Errorf("ends at offset %d, before its start at %d", p.EndOffset, p.StartOffset)
	}
	return nil
}

// partition fills in the defaults. Marking a broker down is enough to take it
// out of ISRs and leadership, so that one edit asks "what if".
func (p *snapshotPartition) partition(s *ops.Snapshot) ops.Partition {
	partition := ops.Partition{
		ID: *p.ID, Leader: ops.NoLeader, Replicas: p.Replicas, ISR: p.ISR, Adding: p.Adding, Removing: p.Removing,
		SizeBytes: p.SizeBytes, WriteRate: p.WriteRate, StartOffset: p.StartOffset, EndOffset: p.EndOffset, Logs: p.Logs, Recovery: p.Recovery,
	}
	if p.ISR == nil {
		partition.ISR = partition.Origin()
	}
	isDown := func(id ops.BrokerID) bool { return !s.IsUp(id) }
	if slices.ContainsFunc(partition.ISR, isDown) {
		live := slices.DeleteFunc(slices.Clone(partition.ISR), isDown)
		if len(live) == 0 {
			partition.ISR = partition.ISR[:1]
			return partition
		}
		partition.ISR = live
	}
	if p.Leader != nil && (*p.Leader == ops.NoLeader || slices.Contains(partition.ISR, *p.Leader)) {
		partition.Leader = *p.Leader
	} else if len(partition.ISR) > 0 {
		partition.Leader = partition.ISR[0]
	}
	return partition
}

func (f *snapshotFile) readGroups(s *ops.Snapshot) error {
	// A count in the file becomes that many members in memory, so the total is bounded too.
	const mostMembers, mostMembersInAll = 100_000, 1_000_000
	seen, members := map[string]bool{}, 0
	for i, entry := range f.Groups {
		switch {
		case entry.Name == "":
			return fmt.Errorf("entry %d of groups has no name", i+1)
		case seen[entry.Name]:
			return fmt.Errorf("group %s is listed twice", entry.Name)
		case entry.Members < 0 || entry.Members > mostMembers:
			return fmt.Errorf("group %s has %d members, and can have from 0 to %d", entry.Name, entry.Members, mostMembers)
		}
		members += entry.Members
		if members > mostMembersInAll {
			return fmt.Errorf("its groups have more than the limit of %s in all", ops.Count(mostMembersInAll, "member"))
		}
		seen[entry.Name] = true
		group := ops.Group{
			Name: entry.Name, Type: cmp.Or(entry.Type, "classic"), Protocol: cmp.Or(entry.Protocol, "consumer"), State: "Empty",
			Members: make([]ops.Member, entry.Members), Offsets: map[ops.TopicPartition]ops.Commit{},
		}
		if entry.Members > 0 {
			group.State = "Stable"
		}
		for topic, offsets := range entry.Offsets {
			for id, offset := range offsets {
				if offset < 0 {
					return fmt.Errorf("group %s has a negative offset in %s-%d", entry.Name, topic, id)
				}
				group.Offsets[ops.TopicPartition{Topic: topic, Partition: id}] = ops.Commit{Offset: offset, Metadata: entry.Metadata[topic][id]}
			}
		}
		s.Groups = append(s.Groups, group)
	}
	s.Sort()
	return nil
}
