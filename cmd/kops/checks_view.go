package main

import (
	"slices"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/runbooks/engine"
)

// cutsShort holds the findings after which a check may have seen only part of what it needs, and so must not show as passed.
var cutsShort = []ops.Code{ops.CodeUnchecked, ops.CodeInvalidPlan, ops.CodeWrongCluster, ops.CodePartitionChanged}

// showChecks lists the checks that the dry run's guards made.
func (s *session) showChecks(review engine.Review) {
	blocking := slices.DeleteFunc(slices.Clone(review.Findings), func(f ops.Finding) bool { return !f.Blocks() })
	all := slices.Concat(review.Findings, review.Waived)
	for _, check := range review.Checks {
		mark := screen.Tick
		switch {
		case hasAnyCode(blocking, check.Codes):
			mark = screen.Cross
		case hasAnyCode(all, check.Codes):
			mark = screen.Caution
		case hasAnyCode(all, cutsShort):
			mark = screen.Dim.Of("?")
		}
		s.out.Linef("  %s %s", mark, check.Label)
	}
	if len(review.Checks) > 0 {
		s.out.Blank()
	}
}

func hasAnyCode(findings []ops.Finding, codes []ops.Code) bool {
	return slices.ContainsFunc(findings, func(f ops.Finding) bool { return slices.Contains(codes, f.Code) })
}
