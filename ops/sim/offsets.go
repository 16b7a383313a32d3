package sim

import (
	"cmp"
	"slices"

	"kops/ops"
)

// mostMetadataBytes is Kafka's default offset.metadata.max.bytes.
const mostMetadataBytes = 4096

// commitOffset, like Kafka, checks neither the offset's range nor the partition's leader, and creates a group that is missing.
func (c *Cluster) commitOffset(commit ops.CommitOffset) ops.Result {
	group := c.state.Group(commit.Group)
	switch _, partition := c.partition(commit.TopicPartition); {
	case partition == nil:
		return deferred("%s does not exist", commit.TopicPartition)
	case group == nil && commit.To == nil:
		return rejected("group %s does not exist", commit.Group)
	case group != nil && (group.IsActive() || group.Type == "share"), commit.Group == ops.LockGroup && c.state.Lock != nil:
		return rejected("group %s takes no commits from outside", commit.Group)
	case commit.To == nil:
		delete(group.Offsets, commit.TopicPartition)
	case len(commit.To.Metadata) > mostMetadataBytes:
		return rejected("the metadata is too large")
	default:
		c.ensureGroup(commit.Group).Offsets[commit.TopicPartition] = *commit.To
	}
	return applied
}

func (c *Cluster) ensureGroup(name string) *ops.Group {
	at, found := slices.BinarySearchFunc(c.state.Groups, name, func(g ops.Group, name string) int { return cmp.Compare(g.Name, name) })
	if !found {
		c.state.Groups = slices.Insert(c.state.Groups, at, ops.Group{Name: name, Type: "classic", State: "Empty"})
	}
	group := &c.state.Groups[at]
	if group.Offsets == nil {
		group.Offsets = map[ops.TopicPartition]ops.Commit{}
	}
	return group
}

// EditGroup changes a group as its consumers would, and creates it if need be.
func (c *Cluster) EditGroup(name string, change func(*ops.Group)) { change(c.ensureGroup(name)) }

// SetLogRange moves a partition's start and end, as retention and producers do.
func (c *Cluster) SetLogRange(key ops.TopicPartition, start, end int64) {
	if _, partition := c.partition(key); partition != nil {
		c.fallBehind(key, partition)
		partition.StartOffset, partition.EndOffset = start, end
	}
}
