package main

import (
	"fmt"
	"strings"
	"time"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/runbooks"
)

// How often progress is shown, by the operator's clock.
const (
	redrawEvery   = 100 * time.Millisecond
	progressEvery = 5 * time.Second
)

// runView shows a run's events as they happen.
type runView struct {
	*session
	// began means that the sitting has been journalled.
	began   bool
	shownAt time.Time
}

func newRunView(s *session) *runView { return &runView{session: s} }

func (v *runView) show(event runbooks.Event) {
	if v.watch != nil {
		v.watch(event)
	}
	v.began = true
	if event.Type == runbooks.EventPlan || (event.Type == runbooks.EventProgress && !v.isProgressDue(*event.Progress)) {
		return
	}
	if v.wantsJSON() {
		_ = writeJSON(v.session, event) // a run must go on when its reader has gone away
		return
	}
	switch event.Type {
	case runbooks.EventStarted:
		v.log.Linef("Run %s", event.Header.ID)
	case runbooks.EventStep:
		v.log.Linef("%s %s", screen.Dim.Of(fmt.Sprintf("[%d/%d]", event.Stage.Number, event.Stage.Of)), event.Stage.Title)
	case runbooks.EventWarning:
		v.log.Findings(event.Findings)
	case runbooks.EventPaused:
		v.log.Linef("%s", screen.Notice.Of("Paused: nothing new starts until this clears."))
		v.log.Findings(event.Findings)
	case runbooks.EventContinued:
		v.log.Linef("%s Cleared. Going on.", screen.Tick)
	case runbooks.EventIntent:
		for _, action := range event.Actions[:v.verboseCount(len(event.Actions))] {
			v.log.Linef("      %s", screen.Dim.Of(action.String()))
		}
	case runbooks.EventProgress:
		v.showProgress(*event.Progress)
	}
}

func (v *runView) verboseCount(count int) int {
	if v.log.Verbose {
		return count
	}
	return 0
}

func (v *runView) isProgressDue(progress runbooks.Progress) bool {
	every := progressEvery
	if v.log.IsTerminal() && !v.wantsJSON() {
		every = redrawEvery
	} else if v.shownAt.IsZero() {
		v.shownAt = time.Now()
	}
	copied := progress.BytesTotal > 0 && progress.Done == progress.Total
	if time.Since(v.shownAt) < every && !copied {
		return false
	}
	v.shownAt = time.Now()
	return true
}

func (v *runView) showProgress(progress runbooks.Progress) {
	text := describeProgress(progress)
	if finished := progress.BytesTotal > 0 && progress.Done == progress.Total; finished || !v.log.IsTerminal() {
		v.log.Linef("      %s", text)
		return
	}
	const barWidth = 10
	if progress.BytesTotal > 0 {
		text = screen.Bar(float64(progress.BytesDone)/float64(progress.BytesTotal), barWidth) + " " + text
	}
	v.log.Status("  " + text)
}

func describeProgress(p runbooks.Progress) string {
	if p.BytesTotal > 0 && p.Done == p.Total {
		return fmt.Sprintf("%s moved, %s copied", ops.Count(p.Total, "partition"), ops.Bytes(p.BytesDone))
	}
	var parts []string
	if p.Total > 0 {
		parts = append(parts, fmt.Sprintf("%d/%d", p.Done, p.Total))
	}
	if p.BytesTotal > 0 {
		parts = append(parts, ops.Bytes(p.BytesDone)+" of "+ops.Bytes(p.BytesTotal))
	} else if p.Doing != "" {
		parts = append(parts, p.Doing)
	}
	if p.Rate > 0 && p.Throttle == ops.Unlimited {
		parts = append(parts, p.Rate.String())
	} else if p.Rate > 0 {
		parts = append(parts, fmt.Sprintf("%s (limit %s)", p.Rate, p.Throttle))
	}
	if p.SecondsLeft > 0 {
		parts = append(parts, "ETA "+ops.Span(time.Duration(p.SecondsLeft)*time.Second))
	}
	return strings.Join(parts, ", ")
}

// showEnding says how a sitting ended, and what to do next. In JSON the last event has said it.
func (s *session) showEnding(run *runbooks.Run, ending runbooks.Ending) {
	out, id := s.out, run.Header.ID
	if s.wantsJSON() {
		out = s.log
	} else {
		out.Blank()
		out.Findings(ending.Findings)
	}
	switch ending.State {
	case runbooks.Done:
		out.Wrapf("%s Done: %s (run %s).", screen.Tick, run.Header.Title, id)
	case runbooks.Aborted:
		out.Wrapf("%s Run %s is aborted. Its finished work stays in place.", screen.Tick, id)
	default:
		out.Wrapf("%s Run %s stopped: %s.", screen.Cross, id, ending.Reason)
	}
	for _, left := range ending.Left {
		out.Wrapf("  Still in place: %s.", left)
	}
	if !ending.State.IsClosed() {
		out.Linef("  To carry on:  %s", s.suggest("runs", "resume", id))
		out.Linef("  To give up:   %s", s.suggest("runs", "abort", id))
	} else if run.Header.Undoes == "" && run.CanUndo() {
		out.Linef("  To take it back: %s", s.suggest("runs", "undo", id, "--execute"))
	}
}
