package groups

import (
	"maps"
	"slices"
	"time"

	"kops/ops"
	"kops/runbooks/engine"
)

const (
	// DefaultQuietPeriod is just over the 5 seconds between a consumer's automatic commits.
	DefaultQuietPeriod = 6 * time.Second
	// inactivePoll spaces the looks at groups whose consumers are to stop.
	inactivePoll = time.Second
	// searchEvery spaces the searches of the offsets topic, which cost more than a poll.
	searchEvery = time.Second
)

// Findings of the quiet period.
var (
	CodeOutsideCommits = ops.Define("outside-commits", ops.Rule{
		Title: "Something commits for the group without being a member", Level: ops.Refuse,
		Remedy: "Stop it, or it will overwrite the reset. Consumers that use assign() do this, as Flink's and Spark's do.",
	})
	CodeRepeatsUnseen = ops.Define("repeats-unseen", ops.Rule{
		Title: "An idle consumer that repeats its commit would go unseen", Level: ops.Warn,
		Remedy: "Commits that move are still watched for. Seeing repeats takes Read on __consumer_offsets.",
	})
)

// quietWatch watches groups for commits. It lives in memory on purpose: a quiet period from before a crash proves nothing.
type quietWatch struct {
	period time.Duration
	base   ops.Scope

	// baseline is each group at the first look, and since is the time of the second, when the first had surely ended.
	baseline          map[string]ops.Group
	since, searchedAt time.Time
	// searchedTo is how far each group's commit log has been searched.
	searchedTo map[string]int64
	// searching means that the next look reads the commit logs.
	searching, over bool
}

func newQuietWatch(period time.Duration, scope ops.Scope) *quietWatch {
	return &quietWatch{period: period, base: scope}
}

func (w *quietWatch) restart() { *w = *newQuietWatch(w.period, w.base) }

func (w *quietWatch) isOver() bool { return w.over || w.period <= 0 }

func (w *quietWatch) scope(*engine.History) ops.Scope {
	scope := w.base
	if w.searching && !w.isOver() {
		scope.Parts |= ops.PartCommitLogs
	}
	return scope
}

// isCalm reports whether the watch is under way and nothing has happened to its
// groups. Each position is judged before and after it, and need not be meanwhile.
func (w *quietWatch) isCalm(s *ops.Snapshot) bool {
	isBusy := func(name string) bool { return ops.CheckGroup(s, name, true) != nil }
	return w.baseline != nil && !w.over && !s.Missed(ops.PartGroups) && !slices.ContainsFunc(w.base.Groups, isBusy) && w.strangers(s) == nil
}

// look takes in one snapshot. The watch begins and ends on a look that searches the commit logs.
func (w *quietWatch) look(s *ops.Snapshot, strangers []ops.Finding) engine.Decision {
	d := engine.Decision{WaitsOnPurpose: true, Findings: strangers, Again: true}
	switch {
	case w.baseline == nil && !w.searching:
		w.searching = true
		return d
	case w.baseline == nil:
		w.begin(s)
		return d
	case w.since.IsZero():
		w.since = s.Time
	}
	left := w.period - s.Time.Sub(w.since)
	if w.searching {
		w.searchedAt, w.over = s.Time, left <= 0
		d.Findings = append(d.Findings, w.unsearched(s)...)
	}
	w.searching = left <= 0 || s.Time.Sub(w.searchedAt) >= searchEvery
	// It is set on the last looks too, or a dry run would take the long wait before them for a stall.
	d.NextLook = max(left, searchEvery)
	d.Again, d.Progress = left <= 0, engine.Progress{Doing: "watching for other commits", SecondsLeft: int64(max(0, left).Seconds())}
	return d
}

func (w *quietWatch) begin(s *ops.Snapshot) {
	w.baseline, w.searchedTo, w.searchedAt, w.searching = map[string]ops.Group{}, map[string]int64{}, s.Time, false
	for _, group := range s.Groups {
		group.Offsets = maps.Clone(group.Offsets) // a simulated cluster changes its own in place
		w.baseline[group.Name] = group
		if isSearched(group.CommitLog) {
			w.searchedTo[group.Name] = group.CommitLog.End
		}
	}
}

func isSearched(log *ops.CommitLog) bool { return log != nil && log.Unread == "" }

// strangers finds the groups that have had a commit, and no member, since the watch began.
func (w *quietWatch) strangers(s *ops.Snapshot) []ops.Finding {
	if w.baseline == nil || w.over {
		return nil
	}
	var findings []ops.Finding
	for i := range s.Groups {
		group := &s.Groups[i]
		before := w.baseline[group.Name]
		switch key, moved := firstMoved(&before, group); {
		case group.IsActive():
		case moved:
			findings = append(findings, CodeOutsideCommits.On(group.Name, "group %s has no members, yet its commit in %s went from %s to %s",
				group.Name, key, ops.ShowPosition(before.Position(key)), ops.ShowPosition(group.Position(key))))
		case isSearched(before.CommitLog) && isSearched(group.CommitLog) && group.CommitLog.Latest >= before.CommitLog.End:
			findings = append(findings, CodeOutsideCommits.On(group.Name,
				"group %s has no members, yet its offsets were committed again, unchanged", group.Name))
		}
	}
	return findings
}

func firstMoved(before, now *ops.Group) (first ops.TopicPartition, moved bool) {
	for key, commit := range now.Offsets {
		if earlier, known := before.Offsets[key]; (!known || earlier != commit) && !commit.Pending && (!moved || key.Compare(first) < 0) {
			first, moved = key, true
		}
	}
	return first, moved
}

// unsearched warns of the groups whose commit logs the watch has not seen whole.
func (w *quietWatch) unsearched(s *ops.Snapshot) []ops.Finding {
	var findings []ops.Finding
	for _, group := range s.Groups {
		searchedTo, wasSearched := w.searchedTo[group.Name]
		switch log := group.CommitLog; {
		case log == nil:
		case log.Unread != "":
			findings = append(findings, CodeRepeatsUnseen.On(group.Name, "the commit log of group %s could not be read: %s", group.Name, log.Unread))
		case !wasSearched || log.From > searchedTo:
			findings = append(findings, CodeRepeatsUnseen.On(group.Name, "part of the commit log of group %s went by unread", group.Name))
		default:
			w.searchedTo[group.Name] = log.End
		}
	}
	return findings
}
