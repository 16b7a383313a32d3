package main

import (
	"slices"
	"strings"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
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

func init() { liveChecks = append(liveChecks, checkPermissions, checkElectionsSeeAll) }

// checkPermissions finds, before the first change, what the run would later be denied.
func checkPermissions(s *session, run *engine.Run, review engine.Review) ([]ops.Finding, error) {
	cluster := s.connection.cluster.Live()
	if cluster == nil {
		return nil, nil
	}
	work := ops.AccessRequest{Actions: review.Taken, Lock: run.Brief().Exclusive}
	// To a plan, a topic that is denied looks like one that does not exist.
	for _, finding := range review.Findings {
		if finding.Code == ops.CodeInvalidPlan && finding.Topic == "" && finding.Subject != ops.WholeCluster {
			work.Topics = append(work.Topics, finding.Subject)
		}
	}
	access, err := cluster.CheckAccess(s.ctx, work)
	if err != nil {
		return nil, err
	}
	var findings []ops.Finding
	for _, denied := range access.Denied {
		finding := codeMissingACL.On(denied.Subject, "%s is needed: %s", denied.Name, denied.Flags)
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
		findings = append(findings, codeACLUnchecked.On(ops.WholeCluster, "could not check for %s", ops.Some(untold)))
	}
	return findings, nil
}

// reachOf says which hidden topics would make a command's answer false, where it has no guard of its own for that.
func (s *session) reachOf(c *command) ops.Reach {
	named := s.has("topics") || s.has("topics-to-move-json-file") || s.has("plan")
	switch {
	case strings.HasPrefix(c.path, "window "): // its steps share one connection, and any of them may speak for all topics
		return ops.EveryTopic
	case c.path == "lag", c.path == "snapshot", c.path == "reassign verify", s.has("all-topics"),
		c.path == "reassign generate" && !named, c.path == "reassign throttle" && s.has("clear") && !named && !s.has("brokers"):
		return ops.EveryTopic
	case c.path == "runs abort", c.path == "reassign cancel" && named, c.path == "reassign throttle" && s.has("rate"):
		return ops.VisibleTopics
	}
	return ops.EveryMove
}

// namedTopics returns the topics that the flags name outright, without globs or partitions.
func (s *session) namedTopics() []string {
	var names []string
	for _, given := range slices.Concat(s.given["topics"], s.given["topic"]) {
		list, _, _ := strings.Cut(given, ":")
		names = append(names, plans.SplitList(list)...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return strings.ContainsAny(name, "*?[{") })
}

// checkElectionsSeeAll keeps "nothing to elect" from being said of topics that were never seen.
func checkElectionsSeeAll(s *session, run *engine.Run, _ engine.Review) ([]ops.Finding, error) {
	_, elects := run.Procedure.(replicas.ElectLeaders)
	if !elects || run.IsStored() || s.has("topics") || s.has("partitions") || len(s.arguments) > 0 {
		return nil, nil
	}
	snapshot, err := s.observe(ops.Scope{Parts: ops.PartDisks, Topics: []string{}})
	if err != nil {
		return nil, err
	}
	findings := ops.AllAt(ops.Warn, ops.Unchecked(snapshot, ops.PartDisks)) // a silent broker must not keep leaders from moving off it
	for _, hidden := range snapshot.Hidden {
		findings = append(findings, ops.CodeHiddenTopics.On(hidden.Name, "topic %s has replicas on %s, and its leaders are unknown", hidden.Name, ops.JoinBrokers(hidden.Brokers)))
	}
	return findings, nil
}
