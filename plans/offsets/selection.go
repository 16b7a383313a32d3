package offsets

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"kops/ops"
	"kops/plans"
)

// Listed is a position that a file, a checkpoint or another group gives.
type Listed struct {
	ops.Commit
	// WrittenAt is when a checkpoint was written.
	WrittenAt time.Time
}

// Listing holds positions by group and partition.
type Listing map[string]map[ops.TopicPartition]Listed

func (l Listing) put(group string, key ops.TopicPartition, position Listed) {
	if l[group] == nil {
		l[group] = map[ops.TopicPartition]Listed{}
	}
	l[group][key] = position
}

// SelectGroups returns the groups that the request is for, sorted.
func (r Request) SelectGroups(s *ops.Snapshot, listing Listing) []string {
	if r.Groups != nil {
		return slices.Compact(slices.Sorted(slices.Values(r.Groups)))
	}
	if listing != nil {
		return slices.Sorted(maps.Keys(listing))
	}
	var names []string
	for i := range s.Groups {
		// Kafka's tool leaves out streams groups too.
		if group := &s.Groups[i]; group.KeepsOffsets() && group.Type != "streams" && (r.Mode != ToGroup || group.Name != r.Source) {
			names = append(names, group.Name)
		}
	}
	return names
}

// Select begins a plan: it has each change's partition and present position, and
// is finished by Resolve. The listing is that of the file or the checkpoints.
func Select(s *ops.Snapshot, r Request, listing Listing) (Plan, error) {
	chosen, err := r.Chosen(s)
	if err != nil {
		return Plan{}, err
	}
	if r.Mode == ToGroup && slices.Contains(r.Groups, r.Source) {
		return Plan{}, plans.Invalid("group %s cannot be reset to its own position", r.Source)
	}
	plan, groups := Plan{Target: r.Target()}, r.SelectGroups(s, listing)
	for _, name := range groups {
		listed := listing[name]
		if r.Mode == ToGroup {
			listed = positionsOf(s.Group(r.Source))
		} else if !r.Mode.IsListed() {
			listed = positionsOf(s.Group(name))
		}
		before := len(plan.Changes)
		plan.selectFor(s, r, name, chosen, listed)
		if len(plan.Changes) == before && r.Groups != nil {
			return Plan{}, r.nothingFor(name, listing)
		}
		if len(plan.Changes) > plans.MaxPartitions {
			return Plan{}, plans.Invalid("this would reset more than the limit of %d positions; choose fewer groups or topics", plans.MaxPartitions)
		}
	}
	if len(plan.Changes) == 0 {
		return Plan{}, plans.Invalid("no group has a position to reset in these topics")
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(listing)), func(name string) bool {
		_, selected := slices.BinarySearch(groups, name)
		return selected
	})
	if r.Mode == FromFile {
		plan.leaveOut(others, "in "+r.Source+", and not named by --group")
	}
	return plan, nil
}

func positionsOf(group *ops.Group) map[ops.TopicPartition]Listed {
	if group == nil {
		return nil
	}
	listed := make(map[ops.TopicPartition]Listed, len(group.Offsets))
	for key := range group.Offsets {
		if position := group.Position(key); position != nil {
			listed[key] = Listed{Commit: *position}
		}
	}
	return listed
}

func (p *Plan) selectFor(s *ops.Snapshot, r Request, name string, chosen []ops.TopicPartition, listed map[ops.TopicPartition]Listed) {
	keys, group := chosen, s.Group(name)
	if chosen == nil {
		keys = slices.SortedFunc(maps.Keys(listed), ops.TopicPartition.Compare)
	}
	var gone, unlisted []string
	before := len(p.Changes)
	for _, key := range keys {
		topic, partition := s.Partition(key)
		position, isListed := listed[key]
		switch {
		case partition == nil:
			gone = append(gone, key.String())
		case r.Mode.IsListed() && !isListed:
			unlisted = append(unlisted, key.String())
		default:
			change := Change{CommitOffset: ops.CommitOffset{Group: name, TopicPartition: key,
				TopicID: topic.ID, From: group.Position(key), CreatesGroup: r.CreateGroup}}
			if r.Mode.IsListed() {
				change.To, change.CheckpointAt = new(position.Commit), position.WrittenAt
			}
			p.Changes = append(p.Changes, change)
		}
	}
	p.leaveOut(gone, "of group "+name+", not on this cluster")
	p.leaveOut(unlisted, "of group "+name+", with no position in "+r.Source)
	if outside := len(listed) - (len(p.Changes) - before); r.Mode == FromFile && chosen != nil && outside > 0 {
		p.LeftOut = append(p.LeftOut, fmt.Sprintf("%s of group %s in %s, outside --topic", ops.Count(outside, "row"), name, r.Source))
	}
}

func (p *Plan) leaveOut(names []string, why string) {
	if len(names) > 0 {
		p.LeftOut = append(p.LeftOut, ops.Some(names)+": "+why)
	}
}

func (r Request) nothingFor(group string, listing Listing) error {
	switch {
	case !r.Mode.IsListed():
		return plans.Invalid("group %s has no commits, so --all-topics selects nothing; name the topics with --topic", group)
	case r.Mode != ToGroup && listing[group] == nil:
		return plans.Invalid("--%s %s has no position for group %q%s", r.Mode, r.Source, group, ops.DidYouMean(group, slices.Sorted(maps.Keys(listing))))
	}
	return plans.Invalid("--%s %s gives group %s no position in any chosen topic of this cluster", r.Mode, r.Source, group)
}
