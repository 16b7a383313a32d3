package main

import (
	"slices"
	"strings"
	"time"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/runbooks/engine"
)

// reviewDocument is a dry run in JSON, and the first line of a run's.
type reviewDocument struct {
	Type      string      `json:"type"`
	Kind      engine.Kind `json:"kind"`
	ClusterID string      `json:"cluster_id"`
	Simulated bool        `json:"simulated"`
	engine.Review
	Details document         `json:"details,omitzero"`
	Plan    engine.Procedure `json:"plan"`
}

func (s *session) showReview(run *engine.Run, p *proposal, review engine.Review) error {
	if s.wantsJSON() {
		shown := reviewDocument{
			Type: "review", Kind: run.Header.Kind, ClusterID: s.connection.target.ClusterID, Simulated: s.connection.isSimulated(),
			Review: review, Plan: run.Procedure,
		}
		if p.details != nil {
			shown.Details = p.details()
		}
		return writeJSON(s, shown)
	}
	s.out.Wrapf("%s on %s", screen.Bold.Of(review.Title), s.connection.name())
	if p.preview != nil && !slices.ContainsFunc(review.Findings, func(f ops.Finding) bool { return f.Code == ops.CodeWrongCluster }) {
		s.out.Blank()
		p.preview()
	}
	s.showNotes(p.notes)
	s.out.Blank()
	if (len(review.Stages) > 1 || s.guided) && (review.Actions > 0 || review.Refused) {
		s.showStages(review.Stages)
		s.out.Blank()
	}
	if s.guided || s.out.Verbose {
		s.showChecks(review)
	}
	s.out.Findings(review.Findings)
	s.out.Waived(review.Waived)
	if !review.Refused {
		s.showPassed(review)
	}
	return nil
}

func (s *session) showStages(stages []engine.Stage) {
	const stagesShown = 12
	shown := s.out.Shown(len(stages), stagesShown)
	for _, stage := range stages[:shown] {
		s.out.Linef("  %d. %s", stage.Number, stage.Title)
	}
	s.out.More("  ", len(stages)-shown)
}

func (s *session) showPassed(review engine.Review) {
	estimate := ""
	if review.EstimatedSeconds > 1 {
		estimate = " Estimated time: " + ops.Span(time.Duration(review.EstimatedSeconds)*time.Second) + "."
	}
	s.out.Wrapf("%s No guard refuses.%s", screen.Tick, estimate)
	for _, gap := range review.Unrehearsed {
		s.out.Wrapf("  Not rehearsed: %s.", gap)
	}
	s.showIrreversible(review.Irreversible)
}

func (s *session) showIrreversible(changes []engine.Irreversible) {
	if len(changes) == 0 {
		return
	}
	s.out.Linef("%s %s", screen.Caution, screen.Bold.Of("This cannot be undone"))
	const irreversibleShown = 10
	shown := s.out.Shown(len(changes), irreversibleShown)
	for _, irreversible := range changes[:shown] {
		s.out.Wrapf("    %s: %s", irreversible.Name, irreversible.Consequence)
	}
	s.out.More("    ", len(changes)-shown)
}

// showVerdict closes a dry run, and reports whether to go on to the change itself.
func (s *session) showVerdict(run *engine.Run, review engine.Review, o runOptions) (proceed bool, err error) {
	verdict := ""
	switch {
	case review.Refused:
		verdict, err = "Refused. Nothing was changed."+waiverHint(review.Findings), exitRefused
	case review.Actions == 0 && !run.IsStored():
		verdict = "The cluster is already as planned. Nothing to do."
	case !o.execute && s.has("dry-run"):
		verdict = "Dry run: nothing was changed."
	case !o.execute:
		verdict = "Dry run: nothing was changed. Add --execute to go ahead."
	}
	switch {
	case s.wantsJSON():
	case verdict == "":
		s.log.Blank() // what follows, the question and the progress, is on that stream
	default:
		s.out.Blank()
		s.out.Wrapf("%s", verdict)
	}
	return verdict == "", err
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
