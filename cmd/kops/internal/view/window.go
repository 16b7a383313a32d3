package view

import (
	"fmt"
	"time"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/runbooks"
)

// WindowReport is a maintenance window with the state of its steps.
type WindowReport struct {
	Type      string                `json:"type"`
	Name      string                `json:"name"`
	ClusterID string                `json:"cluster_id"`
	Start     time.Time             `json:"start"`
	End       time.Time             `json:"end,omitzero"`
	Steps     []runbooks.StepReview `json:"steps"`
	// EstimatedSeconds leaves out the operator's own commands.
	EstimatedSeconds int64 `json:"estimated_seconds"`
	Fits             bool  `json:"fits"`
	Closed           bool  `json:"closed"`
	Refused          bool  `json:"refused"`
}

// ShowWindow draws the steps of a window.
func (p Page) ShowWindow(report WindowReport) {
	p.Wrapf("%s on %s", screen.Bold.Of("Window: "+report.Name), p.Cluster)
	if report.End.IsZero() {
		p.Linef("  From %s, with no end", showMoment(report.Start))
	} else {
		p.Linef("  From %s to %s", showMoment(report.Start), showMoment(report.End))
	}
	p.Blank()
	table := p.NewTable(screen.AllRows, ">#", "BEGINS", ">TAKES", "", "STEP")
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
		table.Row(step.Number, begins, takes, mark, p.Clip(step.Title(), 26))
	}
	p.Table(table)
	for _, step := range report.Steps {
		p.showStepFindings(step)
	}
	p.Blank()
	p.showFit(report)
}

func (p Page) showStepFindings(step runbooks.StepReview) {
	review := step.Review
	if len(review.Findings)+len(review.Waived)+len(review.Irreversible) == 0 {
		return
	}
	p.Blank()
	p.Wrapf("%s %s", screen.Bold.Of(fmt.Sprintf("Step %d, line %d:", step.Number, step.Line)), step.Command())
	p.Findings(review.Findings)
	p.Waived(review.Waived)
	p.showIrreversible(review.Irreversible)
}

func (p Page) showFit(report WindowReport) {
	estimate := ops.Span(time.Duration(report.EstimatedSeconds) * time.Second)
	switch {
	case report.Refused:
		p.Wrapf("%s A step would be refused, so those after it are not rehearsed. Nothing was changed.", screen.Cross)
	case report.Closed:
		p.Wrapf("%s The window has closed. The steps need an estimated %s.", screen.Caution, estimate)
	case !report.Fits:
		p.Wrapf("%s It does not fit: the steps need an estimated %s, and the window has %s. It would pause at its end, to be resumed in another.",
			screen.Caution, estimate, ops.Span(report.End.Sub(report.Start)))
	case report.End.IsZero():
		p.Wrapf("%s No step would be refused. They need an estimated %s.", screen.Tick, estimate)
	default:
		p.Wrapf("%s It fits: the steps need an estimated %s of the window's %s.", screen.Tick, estimate, ops.Span(report.End.Sub(report.Start)))
	}
}

// WindowReportOf returns what is shown of a window's review.
func WindowReportOf(review *runbooks.WindowReview) WindowReport {
	return WindowReport{
		Type: "window", Name: review.Window.Name, ClusterID: review.Run.Header.ClusterID, Start: review.Start, End: review.Window.ClosesAt,
		Steps: review.Steps, EstimatedSeconds: review.EstimatedSeconds, Fits: review.Fits, Closed: review.Closed, Refused: review.Refused,
	}
}
