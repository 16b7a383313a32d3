package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/runbooks"
	"kops/runbooks/engine"
)

// How often progress is shown, by the operator's clock.
const (
	redrawEvery   = 100 * time.Millisecond
	progressEvery = 5 * time.Second
)

// runView shows a run's events as they happen.
type runView struct {
	*session
	kind engine.Kind
	// began means that the sitting has been journalled.
	began   bool
	shownAt time.Time
}

func (v *runView) show(event engine.Event) {
	if v.watch != nil {
		v.watch(event)
	}
	v.began = true
	v.instruct(event.Actions)
	if event.Type == engine.EventPlan || (event.Type == engine.EventProgress && !v.isProgressDue(*event.Progress)) {
		return
	}
	if v.wantsJSON() {
		_ = writeJSON(v.session, event) // a run must go on when its reader has gone away
		return
	}
	switch event.Type {
	case engine.EventStarted:
		v.log.Linef("Run %s", event.Header.ID)
	case engine.EventStep:
		v.showStage(*event.Stage)
	case engine.EventWarning:
		v.log.Findings(event.Findings)
	case engine.EventPaused:
		v.log.Linef("%s", screen.Notice.Of("Paused: nothing new starts until this clears."))
		v.log.Findings(whilePaused(event.Findings))
	case engine.EventContinued:
		v.log.Linef("%s Cleared. Going on.", screen.Tick)
	case engine.EventIntent:
		v.showIntent(event.Actions)
	case engine.EventHookEnded:
		if end := event.Hook; end.Outcome == ops.HookFailed && end.Log != "" {
			v.log.Linef("      The failed hook's output is in %s", end.Log)
		}
	case engine.EventProgress:
		v.showProgress(*event.Progress)
	}
}

// whilePaused drops the advice to pass a flag that waits, since the run is already waiting.
func whilePaused(findings []ops.Finding) []ops.Finding {
	findings = slices.Clone(findings)
	for i, finding := range findings {
		if finding.Code == ops.CodeActiveGroup {
			findings[i] = finding.WithRemedy("Stop its consumers. The run then goes on by itself.")
		}
	}
	return findings
}

func (v *runView) showStage(stage engine.Stage) {
	if v.kind != runbooks.KindWindow {
		v.log.Linef("%s %s", screen.Dim.Of(fmt.Sprintf("[%d/%d]", stage.Number, stage.Of)), stage.Title)
		return
	}
	v.log.Blank()
	v.log.Wrapf("%s", screen.Bold.Of(fmt.Sprintf("== Step %d of %d: %s", stage.Number, stage.Of, stage.Title)))
}

// showIntent names what is done to nodes as it happens. Other actions come by the thousand.
func (v *runView) showIntent(actions []ops.Action) {
	for _, action := range actions {
		if _, isHook := action.(ops.HookAction); v.log.Verbose || (isHook && !engine.IsManual(action)) {
			v.log.Linef("      %s", screen.Dim.Of(action.String()))
		}
	}
}

// instruct tells the operator what to do by hand, whatever the output format.
func (v *runView) instruct(actions []ops.Action) {
	for _, action := range actions {
		if !engine.IsManual(action) || v.connection.isSimulated() {
			continue
		}
		hook, details := action.(ops.HookAction).Call(), ""
		if host := hook.Node.Host(); host != "" {
			details = ", on host " + host
		}
		if hook.Version != "" {
			details += ", with Kafka " + hook.Version
		}
		v.log.Wrapf("%s %s%s. kops is watching, and goes on by itself.", screen.Notice.Of("Your turn:"), screen.Bold.Of(action.String()), details)
	}
}

func (v *runView) isProgressDue(progress engine.Progress) bool {
	every := progressEvery
	if v.log.IsTerminal() && !v.wantsJSON() {
		every = redrawEvery
	} else if v.shownAt.IsZero() {
		v.shownAt = time.Now()
	}
	copied := progress.BytesTotal > 0 && progress.Done == progress.Total
	if (time.Since(v.shownAt) < every && !copied) || v.spool.IsBehind() {
		return false
	}
	v.shownAt = time.Now()
	return true
}

func (v *runView) showProgress(progress engine.Progress) {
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

func describeProgress(p engine.Progress) string {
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
func (s *session) showEnding(run *engine.Run, ending engine.Ending) {
	if s.step != nil {
		s.step.ending = &ending // the window says what it means for the whole
		return
	}
	out, id := s.out, run.Header.ID
	if s.wantsJSON() {
		out = s.log
	} else {
		out.Blank()
		out.Findings(ending.Findings)
	}
	switch ending.State {
	case engine.Done:
		out.Wrapf("%s Done: %s (run %s).", screen.Tick, run.Header.Title, id)
		if ending.Reason != "" {
			out.Wrapf("%s But %s: see %s", screen.Caution, ending.Reason, s.suggest("check"))
		}
	case engine.Aborted:
		out.Wrapf("%s Run %s is aborted. Its finished work stays in place.", screen.Tick, id)
	case engine.Paused, engine.Interrupted:
		out.Wrapf("%s Run %s is paused: %s.", screen.Caution, id, ending.Reason)
	default:
		out.Wrapf("%s Run %s stopped: %s.", screen.Cross, id, ending.Reason)
	}
	for _, left := range ending.Left {
		out.Wrapf("  Left behind: %s.", left)
	}
	if ending.Question != "" {
		out.Wrapf("  %s Resume on a terminal, or answer with --hook-ran yes or --hook-ran no.", ending.Question)
	}
	if !ending.State.IsClosed() {
		resume := []string{"runs", "resume", id}
		if ending.OutOfTime && run.Header.Kind == runbooks.KindWindow {
			resume = append(resume, "--until", "TIME")
		}
		out.Linef("  To carry on:  %s", s.suggest(resume...))
		out.Linef("  To give up:   %s", s.suggest("runs", "abort", id, "--execute"))
	} else if run.Header.Undoes == "" && runbooks.CanUndo(run) && !run.Brief().Final {
		out.Linef("  To take it back: %s", s.suggest("runs", "undo", id, "--execute"))
	}
}
