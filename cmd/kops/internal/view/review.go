package view

import (
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/runbooks"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
)

func (p Page) showStages(stages []engine.Stage) {
	const stagesShown = 12
	for stage := range screen.First(p.Printer, stagesShown, "  ", stages) {
		p.Linef("  %d. %s", stage.Number, stage.Title)
	}
}

func (p Page) showPassed(review engine.Review) {
	estimate := ""
	if review.EstimatedSeconds > 1 {
		estimate = " Estimated time: " + ops.Span(time.Duration(review.EstimatedSeconds)*time.Second) + "."
	}
	p.Wrapf("%s No guard refuses.%s", screen.Tick, estimate)
	for _, gap := range review.Unrehearsed {
		p.Wrapf("  Not rehearsed: %s.", gap)
	}
	p.showIrreversible(review.Irreversible)
}

func (p Page) showIrreversible(changes []engine.Irreversible) {
	if len(changes) == 0 {
		return
	}
	p.Linef("%s %s", screen.Caution, screen.Bold.Of("This cannot be undone"))
	const irreversibleShown = 10
	for irreversible := range screen.First(p.Printer, irreversibleShown, "    ", changes) {
		p.Wrapf("    %s: %s", irreversible.Name, irreversible.Consequence)
	}
}

// waiverHint offers a waiver only where every blocking finding could have one.
func waiverHint(findings []ops.Finding) string {
	var codes []string
	for _, finding := range findings {
		if rule, _ := finding.Code.Rule(); finding.Blocks() && rule.Unwaivable {
			return ""
		}
		if finding.Blocks() && !slices.Contains(codes, string(finding.Code)) {
			codes = append(codes, string(finding.Code))
		}
	}
	return " To accept the risk, pass --waive " + strings.Join(codes, " --waive ") + " (or CODE:SUBJECT for one subject)."
}

// cutsShort holds the findings after which a check may have seen only part of what it needs, and so must not show as passed.
var cutsShort = []ops.Code{ops.CodeUnchecked, ops.CodeInvalidPlan, ops.CodeWrongCluster, ops.CodePartitionChanged}

// showChecks lists the checks that the dry run's guards made.
func (p Page) showChecks(review engine.Review) {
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
		p.Linef("  %s %s", mark, check.Label)
	}
	if len(review.Checks) > 0 {
		p.Blank()
	}
}

func hasAnyCode(findings []ops.Finding, codes []ops.Code) bool {
	return slices.ContainsFunc(findings, func(f ops.Finding) bool { return slices.Contains(codes, f.Code) })
}

// Review is a dry run in JSON, and the first line of a run's.
type Review struct {
	Type      string      `json:"type"`
	Kind      engine.Kind `json:"kind"`
	ClusterID string      `json:"cluster_id"`
	Simulated bool        `json:"simulated"`
	engine.Review
	Details jsontext.Value   `json:"details,omitzero"`
	Plan    engine.Procedure `json:"plan"`
}

// ReviewOf returns the JSON form of a change's dry run on a cluster.
func ReviewOf(change *runbooks.Change, on engine.Target) Review {
	review := Review{
		Type: "review", Kind: change.Run.Header.Kind, ClusterID: on.ClusterID, Simulated: on.Simulation != "",
		Review: change.Review, Plan: change.Run.Procedure,
	}
	if details := previewOfChange(change).details; details != nil {
		review.Details = details()
	}
	return review
}

// ShowReview draws a change's dry run, with the planner's notes. Someone who is being guided also sees every step and check.
func (p Page) ShowReview(change *runbooks.Change, notes []string, guided bool) {
	review := change.Review
	p.Wrapf("%s on %s", screen.Bold.Of(review.Title), p.Cluster)
	if draw := previewOfChange(change).draw; draw != nil && !hasAnyCode(review.Findings, []ops.Code{ops.CodeWrongCluster}) {
		p.Blank()
		draw(p)
	}
	p.showNotes(notes)
	p.Blank()
	if (len(review.Stages) > 1 || guided) && (review.Actions > 0 || review.Refused) {
		p.showStages(review.Stages)
		p.Blank()
	}
	if guided || p.Verbose {
		p.showChecks(review)
	}
	p.Findings(review.Findings)
	p.Waived(review.Waived)
	if !review.Refused {
		p.showPassed(review)
	}
}

// ShowRefusal closes a dry run that a guard refuses.
func (p Page) ShowRefusal(findings []ops.Finding) {
	p.Blank()
	p.Wrapf("Refused. Nothing was changed.%s", waiverHint(findings))
}

// NothingToDo closes a dry run that found no action to take. It does not vouch for what the review could not see.
func NothingToDo(findings []ops.Finding) string {
	if hasAnyCode(findings, []ops.Code{ops.CodeUnchecked, ops.CodeTargetDown, replicas.CodeThrottleLeft}) {
		return "Nothing can be done now. See the warnings for what kops could not see or reach."
	}
	return "The cluster is already as planned. Nothing to do."
}
