package main

import (
	"slices"

	"kops/ops"
	"kops/ops/kafka"
	"kops/runbooks"
)

var (
	codeMissingACL = ops.Define("missing-acl", ops.Rule{
		Title: "This principal lacks permissions", Level: ops.Refuse,
		Remedy: "Grant each: kafka-acls.sh --add --allow-principal User:NAME, with the flags shown.",
	})
	codeACLUnchecked = ops.Define("acl-unchecked", ops.Rule{
		Title: "This Kafka does not say what the principal may do", Level: ops.Warn,
		Remedy: "A missing permission will show only when the run needs it. The run then stops, and can be resumed.",
	})
)

func init() { liveChecks = append(liveChecks, checkPermissions) }

// checkPermissions finds, before the first change, what the run would later be denied.
func checkPermissions(s *session, run *runbooks.Run, review runbooks.Review) ([]ops.Finding, error) {
	cluster, live := s.connection.cluster.(*kafka.Cluster)
	if !live {
		return nil, nil
	}
	access, err := cluster.CheckAccess(s.ctx, neededPermissions(run.Brief(), review))
	if err != nil {
		return nil, err
	}
	var findings []ops.Finding
	for _, denied := range access.Denied {
		finding := codeMissingACL.On(denied.Subject(), "%s is needed: %s", denied, denied.Flags())
		if denied == kafka.LockPermission() {
			// One waiver then serves both here and when the lock is asked for.
			finding.Code, finding.Subject = runbooks.CodeLockUnavailable, ops.WholeCluster
		}
		findings = append(findings, finding)
	}
	var untold []string
	for _, permission := range access.Untold {
		untold = append(untold, permission.String())
	}
	if len(untold) > 0 {
		findings = append(findings, codeACLUnchecked.On(ops.WholeCluster, "could not check for %s", ops.Some(untold)))
	}
	return findings, nil
}

// neededPermissions leaves out what reading takes: a read that was denied is already a finding, which names its permission.
func neededPermissions(brief runbooks.Brief, review runbooks.Review) []kafka.Permission {
	needed := kafka.PermissionsToApply(review.Taken)
	if brief.Exclusive {
		needed = append(needed, kafka.LockPermission())
	}
	seen := map[kafka.Permission]bool{}
	return slices.DeleteFunc(needed, func(permission kafka.Permission) bool {
		repeated := seen[permission]
		seen[permission] = true
		return repeated
	})
}
