package runbooks

import (
	"context"

	"kops/ops"
	"kops/runbooks/engine"
)

// Findings about the principal's ACLs.
var (
	CodeMissingACL = ops.Define("missing-acl", ops.Rule{
		Title: "This principal lacks permissions", Level: ops.Refuse,
		Remedy: "Grant each: kafka-acls.sh --add --allow-principal User:NAME, with the flags shown.",
	})
	CodeACLUnchecked = ops.Define("acl-unchecked", ops.Rule{
		Title: "This Kafka does not say what the principal may do", Level: ops.Warn,
		Remedy: "A missing permission will show only when the run needs it. The run then stops, and can be resumed.",
	})
)

// checkPermissions finds, before the first change, what the run would later be denied.
func (o *Operator) checkPermissions(ctx context.Context, run *engine.Run, dryRun engine.Review) ([]ops.Finding, error) {
	live := o.Cluster.Live()
	if live == nil {
		return nil, nil
	}
	work := ops.AccessRequest{Actions: dryRun.Taken, Lock: run.Brief().Exclusive}
	// To a plan, a topic that is denied looks like one that does not exist.
	for _, finding := range dryRun.Findings {
		if finding.Code == ops.CodeInvalidPlan && finding.Topic == "" && finding.Subject != ops.WholeCluster {
			work.Topics = append(work.Topics, finding.Subject)
		}
	}
	access, err := live.CheckAccess(ctx, work)
	if err != nil {
		return nil, err
	}
	var findings []ops.Finding
	for _, denied := range access.Denied {
		finding := CodeMissingACL.On(denied.Subject, "%s is needed: %s", denied.Name, denied.Flags)
		if denied.ForLock {
			// One waiver then serves both here and when the lock is asked for.
			finding.Code, finding.Subject = engine.CodeLockUnavailable, ops.WholeCluster
		}
		findings = append(findings, finding)
	}
	var untold []string
	for _, permission := range access.Untold {
		untold = append(untold, permission.Name)
	}
	if len(untold) > 0 {
		findings = append(findings, CodeACLUnchecked.On(ops.WholeCluster, "could not check for %s", ops.Some(untold)))
	}
	return findings, nil
}
