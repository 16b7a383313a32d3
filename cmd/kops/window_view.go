package main

import (
	"fmt"
	"time"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/runbooks"
)

type windowReport struct {
	Type      string       `json:"type"`
	Name      string       `json:"name"`
	ClusterID string       `json:"cluster_id"`
	Start     time.Time    `json:"start"`
	End       time.Time    `json:"end,omitzero"`
	Steps     []stepReview `json:"steps"`
	// EstimatedSeconds leaves out the operator's own commands.
	EstimatedSeconds int64 `json:"estimated_seconds"`
	Fits             bool  `json:"fits"`
	Closed           bool  `json:"closed"`
	Refused          bool  `json:"refused"`
}

func (s *session) reportOnWindow(window runbooks.Window, reviews []stepReview) windowReport {
	now := s.connection.cluster.Now().Round(time.Second)
	report := windowReport{Type: "window", Name: window.Name, ClusterID: s.connection.target.ClusterID, Start: window.Start, End: window.ClosesAt, Steps: reviews}
	// Times are shown in the zone that the file uses.
	if report.Start.Before(now) {
		report.Start = now.In(window.Start.Location())
	}
	at := report.Start
	for i := range reviews {
		if step := &reviews[i]; !step.Done && !report.Refused {
			step.BeginsAt, at = at, at.Add(time.Duration(step.Review.EstimatedSeconds)*time.Second)
			report.EstimatedSeconds, report.Refused = report.EstimatedSeconds+step.Review.EstimatedSeconds, step.Review.Refused
		}
	}
	report.Closed = !report.End.IsZero() && !now.Before(report.End)
	report.Fits = report.End.IsZero() || !at.After(report.End)
	return report
}

const zonedLayout = "2006-01-02 15:04:05 -07:00"

func zoned(at time.Time) string {
	if _, offset := at.Zone(); offset == 0 {
		return at.UTC().Format(timeLayout) + " UTC"
	}
	return at.Format(zonedLayout)
}

func (s *session) showWindow(report windowReport) {
	s.out.Wrapf("%s on %s", screen.Bold.Of("Window: "+report.Name), s.connection.name())
	if report.End.IsZero() {
		s.out.Linef("  From %s, with no end", zoned(report.Start))
	} else {
		s.out.Linef("  From %s to %s", zoned(report.Start), zoned(report.End))
	}
	s.out.Blank()
	table := screen.NewTable(">#", "BEGINS", ">TAKES", "", "STEP")
	for _, step := range report.Steps {
		begins, takes, mark := step.BeginsAt.Format("15:04"), ops.Span(time.Duration(step.Review.EstimatedSeconds)*time.Second), screen.Tick
		switch {
		case step.Done:
			begins, takes = "done", ""
		case step.BeginsAt.IsZero():
			begins, takes, mark = "", "", screen.Dim.Of("-")
		case step.Review.Refused:
			takes, mark = "", screen.Cross
		case len(step.Review.Findings)+len(step.Review.Irreversible) > 0:
			mark = screen.Caution
		}
		if step.Exec != "" && takes != "" {
			takes = "?"
		}
		table.Row(step.Number, begins, takes, mark, s.out.Clip(step.Title(), 26))
	}
	s.out.Table(table)
	for _, step := range report.Steps {
		s.showStepFindings(step)
	}
	s.out.Blank()
	s.showFit(report)
}

func (s *session) showStepFindings(step stepReview) {
	review := step.Review
	if len(review.Findings)+len(review.Waived)+len(review.Irreversible) == 0 {
		return
	}
	s.out.Blank()
	s.out.Wrapf("%s %s", screen.Bold.Of(fmt.Sprintf("Step %d, line %d:", step.Number, step.Line)), step.Command())
	s.out.Findings(review.Findings)
	s.out.Waived(review.Waived)
	s.showIrreversible(review.Irreversible)
}

func (s *session) showFit(report windowReport) {
	estimate := ops.Span(time.Duration(report.EstimatedSeconds) * time.Second)
	switch {
	case report.Refused:
		s.out.Wrapf("%s A step would be refused, so those after it are not rehearsed. Nothing was changed.", screen.Cross)
	case report.Closed:
		s.out.Wrapf("%s The window has closed. The steps need an estimated %s.", screen.Caution, estimate)
	case !report.Fits:
		s.out.Wrapf("%s It does not fit: the steps need an estimated %s, and the window has %s. It would pause at its end, to be resumed in another.",
			screen.Caution, estimate, ops.Span(report.End.Sub(report.Start)))
	case report.End.IsZero():
		s.out.Wrapf("%s No step would be refused. They need an estimated %s.", screen.Tick, estimate)
	default:
		s.out.Wrapf("%s It fits: the steps need an estimated %s of the window's %s.", screen.Tick, estimate, ops.Span(report.End.Sub(report.Start)))
	}
}
