package nodes

import (
	"fmt"
	"slices"
	"time"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
)

// awaitInSync checks what the nodes came back on, and waits until they have stayed in all their ISRs for long enough.
func (r *roller) awaitInSync(d *engine.Decision, s *ops.Snapshot, h *engine.History) {
	if r.stage == back && r.plan.Upgrade != nil && !r.plan.Upgrade.verify(d, s, r.state.Round) {
		return
	}
	r.stage = verified
	behind, names := 0, ops.JoinBrokers(idsOf(r.state.Round))
	for topic, partition := range s.Partitions() {
		missing := slices.ContainsFunc(partition.OutOfSync(), func(id ops.BrokerID) bool { return plans.HasNode(r.state.Round, id) })
		if missing && !partition.IsOffline() && !h.Waived(ops.CodeUnderReplicated.OnPartition(topic.Key(partition), "")) {
			behind++
		}
	}
	if behind > 0 {
		d.Progress.Doing = fmt.Sprintf("waiting for %s to catch up on %s", names, ops.Count(behind, "partition"))
		r.inSyncSince = time.Time{}
		if r.fewestBehind < 0 || behind < r.fewestBehind {
			r.fewestBehind, d.WaitsOnPurpose = behind, true
		}
		return
	}
	if r.inSyncSince.IsZero() {
		r.inSyncSince = s.Time
	}
	if left := time.Duration(r.plan.SettleSeconds*float64(time.Second)) - s.Time.Sub(r.inSyncSince); left > 0 {
		d.Progress.Doing = fmt.Sprintf("waiting for %s to stay in sync for %s", names, ops.Span(left))
		d.WaitsOnPurpose, d.NextLook = true, left
		return
	}
	round := r.state.Round
	r.elections = replicas.ElectPreferred("", ops.Scope{}, func(_ *engine.History, elect ops.Elect) bool { return plans.HasNode(round, elect.To) }).Step()
	r.stage, d.Again = stayedInSync, true
}

func (r *roller) restoreLeaders(d *engine.Decision, s *ops.Snapshot, h *engine.History) {
	elected := r.elections.Next(s, h)
	d.Start, d.Findings, d.Again = elected.Start, elected.Findings, elected.Again
	d.Progress.Doing = "restoring preferred leaders"
	if elected.Done {
		r.state = rollState{Restarted: slices.Concat(r.state.Restarted, idsOf(r.state.Round)), CanaryPassed: r.state.CanaryPassed}
		r.stage, r.inSyncSince, d.Again = beforeStop, time.Time{}, true
	}
}
