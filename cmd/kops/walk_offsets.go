package main

import (
	"cmp"
	"fmt"
	"slices"

	"kops/cmd/kops/internal/cmdline"
	"kops/ops"
	"kops/plans/lag"
	"kops/plans/offsets"
)

func (o resetOptions) walk(w *walk) error {
	report, err := lag.Read(w.observe, nil)
	if err != nil {
		return err
	}
	if o.lacksGroup() {
		w.pickSome(o.groups.Flag, "Groups:", groupChoices(report.Groups))
	}
	if o.mode() == "" {
		o.askWhereTo(w, report.Groups)
	}
	chosen := slices.DeleteFunc(report.Groups, func(group lag.Group) bool { return o.groups.IsSet() && !slices.Contains(o.groups.Get(), group.Name) })
	if o.lacksTopics() {
		o.askTopics(w, chosen)
	}
	active := slices.ContainsFunc(chosen, func(group lag.Group) bool { return group.Members > 0 })
	if active && !o.waitInactive.IsSet() {
		ways := []choice{{"wait", "Wait up to 5 minutes for that"}, {"show", "Show me who they are"}}
		if w.pick("It has live consumers, which must stop first.", ways...) == "wait" {
			w.set(o.waitInactive.Flag, "5m")
		}
	}
	return w.finish("reset-offsets")
}

func groupChoices(groups []lag.Group) []choice {
	width := 0
	for _, group := range groups {
		width = min(40, max(width, len(group.Name)))
	}
	choices := make([]choice, len(groups))
	for i, group := range groups {
		choices[i] = choice{group.Name, fmt.Sprintf("%-*s %-8s lag %d", width, group.Name, group.State, group.Lag)}
	}
	return choices
}

func (m resetModes) askWhereTo(w *walk, groups []lag.Group) {
	mode := func(mode offsets.Mode, label string) choice { return choice{string(mode), label} }
	picked := w.pick("Where to?",
		mode(offsets.ByDuration, "Back by a length of time"), mode(offsets.ToDatetime, "To a date and time"),
		mode(offsets.ToEarliest, "To the start, replaying everything"), mode(offsets.ToLatest, "To the end, skipping everything"),
		mode(offsets.ShiftBy, "By a number of offsets"), mode(offsets.ToOffset, "To an offset"), mode(offsets.ToGroup, "To another group's position"),
	)
	switch offsets.Mode(picked) {
	case offsets.ByDuration:
		fill(w, m.byDuration, "How far back (such as 90m or 2d):", "")
	case offsets.ToDatetime:
		fill(w, m.toDatetime, "When (such as 2027-01-02 15:04; UTC unless you give a zone):", "")
	case offsets.ToEarliest:
		w.set(m.toEarliest.Flag)
	case offsets.ToLatest:
		w.set(m.toLatest.Flag)
	case offsets.ShiftBy:
		fill(w, m.shiftBy, "Offsets (negative goes back):", "")
	case offsets.ToOffset:
		fill(w, m.toOffset, "Offset:", "")
	case offsets.ToGroup:
		w.err = cmp.Or(w.err, cmdline.Rule(len(groups) == 0, "the cluster has no group to copy from"))
		w.set(m.toGroup.Flag, w.pick("Whose?", groupChoices(groups)...))
	}
}

func (o resetOptions) askTopics(w *walk, groups []lag.Group) {
	read := map[string]bool{}
	for _, group := range groups {
		for _, partition := range group.Partitions {
			read[partition.Topic] = true
		}
	}
	if len(read) > 0 && w.pick("In which topics?", choice{"all", "All that it has read"}, choice{"some", "Choose"}) == "all" {
		w.set(o.allTopics.Flag)
		return
	}
	w.pickSome(o.topics.Flag, "Topics:", topicChoices(w.look(listScope), func(topic *ops.Topic) bool { return read[topic.Name] || len(read) == 0 }))
}
