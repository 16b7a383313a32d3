package main

import (
	"slices"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans/retention"
	"kops/runbooks"
)

// checkLine is one thing that a procedure's guards look at, with the findings that fail it.
type checkLine struct {
	label string
	codes []ops.Code
}

func checks(label string, codes ...ops.Code) checkLine { return checkLine{label, codes} }

var (
	partitionsCheck = checks("Partitions are online and in sync", ops.CodeOffline, ops.CodeUnderMinISR, ops.CodeUnderReplicated, ops.CodeHiddenTopics)
	aloneCheck      = checks("Nobody else is at work", runbooks.CodeLocked, runbooks.CodeLockUnavailable, ops.CodeForeignMoves)
	quorumCheck     = checks("The controllers keep a majority", ops.CodeNoQuorum, ops.CodeFixedVoter, ops.CodeQuorumTolerance)
	moveChecks      = []checkLine{
		partitionsCheck, aloneCheck,
		checks("Receiving brokers are up", ops.CodeTargetDown, ops.CodeTargetCordoned, ops.CodeBrokerDown),
		checks("Replication, min ISR and rack spread are kept", ops.CodeFactorChange, ops.CodeBelowMinISR, ops.CodeFewerRacks),
		checks("Disks stay under 90%", ops.CodeDiskFull, ops.CodeDiskUnknown),
		checks("The throttle outruns the writes", runbooks.CodeThrottleOutrun),
	}
)

var checkLines = map[runbooks.Kind][]checkLine{
	runbooks.KindReassign: moveChecks,
	runbooks.KindDecommission: append(slices.Clip(moveChecks), quorumCheck,
		checks("Enough brokers remain", runbooks.CodeTooFewBrokers, ops.CodeTooManyReplicas)),
	runbooks.KindRestart: {
		partitionsCheck, aloneCheck, quorumCheck,
		checks("No stop takes a partition below min ISR", ops.CodeOutage, ops.CodeStopUnsafe),
		checks("Controlled shutdown is on", ops.CodeHardShutdown),
	},
	runbooks.KindFinalize: {
		partitionsCheck, aloneCheck, quorumCheck,
		checks("Every node runs the release", ops.CodeNodeBehind, ops.CodeStaleRegistration, runbooks.CodeFinalizeRejected),
	},
	runbooks.KindResetOffsets: {
		checks("The group exists and is inactive", ops.CodeActiveGroup, ops.CodeUnknownGroup, ops.CodeCommitPending),
		checks("The partitions have leaders, and hold the new offsets", ops.CodeOffline, ops.CodeOutsideLog),
	},
	runbooks.KindConfigure: {
		checks("No group loses records that it has not read", retention.CodeUnread, retention.CodeReadersUnknown),
		checks("Disks stay under 90%", ops.CodeDiskFull, ops.CodeDiskUnknown, retention.CodeGrowthUnknown),
	},
}

// cutsShort holds the findings after which the other checks may not have been made, and so must not show as passed.
var cutsShort = []ops.Code{ops.CodeUnchecked, ops.CodeInvalidPlan, ops.CodeWrongCluster, ops.CodePartitionChanged}

func (s *session) showChecks(kind runbooks.Kind, review runbooks.Review) {
	findings := slices.Concat(review.Findings, review.Waived)
	among := func(findings []ops.Finding, codes []ops.Code, blocking bool) bool {
		return slices.ContainsFunc(findings, func(f ops.Finding) bool { return slices.Contains(codes, f.Code) && (f.Blocks() || !blocking) })
	}
	for _, line := range checkLines[kind] {
		mark := screen.Tick
		switch {
		case among(review.Findings, line.codes, true):
			mark = screen.Cross
		case among(findings, line.codes, false):
			mark = screen.Caution
		case among(findings, cutsShort, false):
			mark = screen.Dim.Of("?")
		}
		s.out.Linef("  %s %s", mark, line.label)
	}
	if len(checkLines[kind]) > 0 {
		s.out.Blank()
	}
}
