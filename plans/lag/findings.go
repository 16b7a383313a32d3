package lag

import (
	"time"

	"kops/ops"
)

// Findings about lag.
var (
	CodeIdleMembers = ops.Define("idle-members", ops.Rule{
		Title: "Members have no partition to read", Level: ops.Warn,
		Remedy: "More consumers will not help. Add partitions, or keep these as standbys.",
	})
	CodeRetentionPassed = ops.Define("retention-passed", ops.Rule{
		Title: "Retention has deleted records that were not consumed", Level: ops.Warn,
		Remedy: "A consumer falls back on its auto.offset.reset here. To choose, use reset-offsets.",
	})
	CodePastEnd = ops.Define("past-end", ops.Rule{
		Title: "Positions are past the end of the log", Level: ops.Warn,
		Remedy: "The log was truncated, or the commit is wrong. Set the position with reset-offsets.",
	})
	CodeSlowDrain = ops.Define("slow-drain", ops.Rule{
		Title: "The lag will not drain in time", Level: ops.Wait,
		Remedy: "Look at the consumers of the partitions that are furthest behind.",
	})
	CodeShortSample = ops.Define("short-sample", ops.Rule{
		Title: "The sample is shorter than a consumer's usual time between commits", Level: ops.Warn,
		Remedy: "A working consumer may look stalled. Sample for 10s or more.",
	})
)

func checkPosition(group string, row Partition) []ops.Finding {
	position := ops.CommitOffset{Group: group, TopicPartition: row.TopicPartition}
	switch committed := *row.Committed; {
	case committed < *row.Start:
		return []ops.Finding{position.Finding(CodeRetentionPassed,
			"is at %d, and the log starts at %d: %s lost", committed, *row.Start, ops.Count(*row.Start-committed, "offset"))}
	case committed > *row.End:
		return []ops.Finding{position.Finding(CodePastEnd, "is at %d, and the log ends at %d", committed, *row.End)}
	}
	return nil
}

// idleMembers counts only in a stable group, since a rebalance takes everyone's partitions for a moment.
func idleMembers(group *ops.Group, partitions int) int {
	if group.State != "Stable" || group.Type == "streams" || partitions == 0 {
		return 0
	}
	idle := 0
	for _, member := range group.Members {
		if len(member.Assigned) == 0 {
			idle++
		}
	}
	if idle == len(group.Members) { // the assignments are not known
		return max(0, idle-partitions)
	}
	return idle
}

// CheckDrain finds the groups that are not seen to drain within the limit.
func (r Report) CheckDrain(limit time.Duration) []ops.Finding {
	var findings []ops.Finding
	for _, group := range r.Groups {
		if flow := group.Flow; flow != nil && (flow.DrainSeconds == nil || *flow.DrainSeconds > limit.Seconds()) {
			findings = append(findings, CodeSlowDrain.On(group.Name, "group %s is %s behind and %s; it must drain within %s",
				group.Name, ops.Count(group.Lag, "offset"), flow.Outlook(), ops.Span(limit)))
		}
	}
	return findings
}
