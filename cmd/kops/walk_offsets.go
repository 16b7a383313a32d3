package main

import (
	"cmp"
	"fmt"
	"slices"

	"kops/ops"
	"kops/plans"
	"kops/plans/lag"
	"kops/plans/offsets"
)

func init() {
	guides["reset-offsets"] = &guide{missing: func(s *session) bool { return lacksGroup(s) || lacksMode(s) || lacksTopics(s) }, walk: walkReset}
}

func lacksGroup(s *session) bool {
	return !s.has("group") && !s.has("all-groups") && !s.has(string(offsets.FromFile))
}

func lacksMode(s *session) bool {
	return !slices.ContainsFunc(resetModeFlags, func(flag flagSpec) bool { return s.has(flag.name) })
}

func lacksTopics(s *session) bool {
	listed := slices.ContainsFunc(resetModeFlags, func(flag flagSpec) bool { return s.has(flag.name) && offsets.Mode(flag.name).IsListed() })
	return !listed && !s.has("topic") && !s.has("all-topics")
}

func walkReset(w *walk) error {
	report, err := lag.Read(w.observe, nil)
	if err != nil {
		return err
	}
	if lacksGroup(w.session) {
		w.pickSome("group", "Groups:", groupChoices(report.Groups))
	}
	if lacksMode(w.session) {
		w.askWhereTo(report.Groups)
	}
	chosen := slices.DeleteFunc(report.Groups, func(group lag.Group) bool { return w.has("group") && !slices.Contains(w.given["group"], group.Name) })
	if lacksTopics(w.session) {
		w.askGroupTopics(chosen)
	}
	active := slices.ContainsFunc(chosen, func(group lag.Group) bool { return group.Members > 0 })
	if active && !w.has("wait-inactive") && w.pick("It has live consumers, which must stop first.", choice{"wait", "Wait up to 5 minutes for that"}, choice{"show", "Show me who they are"}) == "wait" {
		w.given["wait-inactive"] = []string{"5m"}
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

func (w *walk) askWhereTo(groups []lag.Group) {
	mode := func(mode offsets.Mode, label string) choice { return choice{string(mode), label} }
	flag := w.pick("Where to?",
		mode(offsets.ByDuration, "Back by a length of time"), mode(offsets.ToDatetime, "To a date and time"),
		mode(offsets.ToEarliest, "To the start, replaying everything"), mode(offsets.ToLatest, "To the end, skipping everything"),
		mode(offsets.ShiftBy, "By a number of offsets"), mode(offsets.ToOffset, "To an offset"), mode(offsets.ToGroup, "To another group's position"),
	)
	switch offsets.Mode(flag) {
	case offsets.ByDuration:
		fill(w, flag, "How far back (such as 90m or 2d):", "", plans.ParseDuration)
	case offsets.ToDatetime:
		fill(w, flag, "When (such as 2027-01-02 15:04; UTC unless you give a zone):", "", plans.ParseTime)
	case offsets.ShiftBy:
		fill(w, flag, "Offsets (negative goes back):", "", offsets.ParseNumber)
	case offsets.ToOffset:
		fill(w, flag, "Offset:", "", offsets.ParseNumber)
	case offsets.ToGroup:
		if len(groups) == 0 {
			w.err = cmp.Or(w.err, plans.Invalid("the cluster has no group to copy from"))
		}
		w.given[flag] = []string{w.pick("Whose?", groupChoices(groups)...)}
	default:
		w.given[flag] = nil
	}
}

func (w *walk) askGroupTopics(groups []lag.Group) {
	read := map[string]bool{}
	for _, group := range groups {
		for _, partition := range group.Partitions {
			read[partition.Topic] = true
		}
	}
	if len(read) > 0 && w.pick("In which topics?", choice{"all", "All that it has read"}, choice{"some", "Choose"}) == "all" {
		w.given["all-topics"] = nil
		return
	}
	w.pickSome("topic", "Topics:", topicChoices(w.look(listScope), func(topic *ops.Topic) bool { return read[topic.Name] || len(read) == 0 }))
}
