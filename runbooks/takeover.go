package runbooks

import (
	"errors"
	"io/fs"

	"kops/runbooks/engine"
	"kops/runbooks/nodes"
)

// HaltedRoll returns this cluster's latest unfinished roll to a release, which a new roll takes over. The plan is nil if there is none.
func (o *Operator) HaltedRoll() (id string, plan *nodes.Restart, err error) {
	runs, err := o.Store.List()
	if err != nil {
		return "", nil, err
	}
	for _, summary := range runs {
		if summary.Kind != nodes.KindRestart || !o.canResume(summary) {
			continue
		}
		run, err := o.Store.Read(summary.ID)
		if err != nil {
			return "", nil, err
		}
		if plan := run.Procedure.(nodes.Restart); plan.Upgrade != nil && !plan.Upgrade.RaisesProtocol {
			return summary.ID, &plan, nil
		}
	}
	return "", nil, nil
}

// openTakenOver returns the halted roll that a run takes over, or nil. It stays open, so nobody can resume it meanwhile.
func (o *Operator) openTakenOver(run *engine.Run) (*engine.Run, error) {
	roll, isRestart := run.Procedure.(nodes.Restart)
	if !isRestart || roll.Upgrade == nil || roll.Upgrade.TakesOver == "" || run.IsAborting() {
		return nil, nil
	}
	halted, err := o.Store.Open(roll.Upgrade.TakesOver)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // a saved plan may be run from another machine
	}
	return halted, err
}

// takeOver closes the halted roll. It is called only once the new one has begun, so that a refusal leaves the old one to be resumed.
func (o *Operator) takeOver(halted, run *engine.Run, approval engine.Approval) error {
	if halted == nil || halted.IsClosed() {
		return nil
	}
	return halted.Abandon(approval, "run "+run.Header.ID+" took over", o.Cluster.Now())
}
