package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/runbooks"
	"kops/runbooks/engine"
)

// ShowEvent draws an event of a run of some kind, as it happens.
func (p Page) ShowEvent(kind engine.Kind, event engine.Event) {
	switch event.Type {
	case engine.EventStarted:
		p.Linef("Run %s", event.Header.ID)
	case engine.EventStep:
		p.showStage(kind, *event.Stage)
	case engine.EventWarning:
		p.Findings(event.Findings)
	case engine.EventPaused:
		p.Linef("%s", screen.Notice.Of("Paused: nothing new starts until this clears."))
		p.Findings(whilePaused(event.Findings))
	case engine.EventContinued:
		p.Linef("%s Cleared. Going on.", screen.Tick)
	case engine.EventIntent:
		p.showIntent(event.Actions)
	case engine.EventHookEnded:
		if end := event.Hook; end.Outcome == ops.HookFailed && end.Log != "" {
			p.Linef("      The failed hook's output is in %s", end.Log)
		}
	case engine.EventProgress:
		p.showProgress(*event.Progress)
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

func (p Page) showStage(kind engine.Kind, stage engine.Stage) {
	if kind != runbooks.KindWindow {
		p.Linef("%s %s", screen.Dim.Of(fmt.Sprintf("[%d/%d]", stage.Number, stage.Of)), stage.Title)
		return
	}
	p.Blank()
	p.Wrapf("%s", screen.Bold.Of(fmt.Sprintf("== Step %d of %d: %s", stage.Number, stage.Of, stage.Title)))
}

// showIntent names what is done to nodes as it happens. Other actions come by the thousand.
func (p Page) showIntent(actions []ops.Action) {
	for _, action := range actions {
		if _, isHook := action.(ops.HookAction); p.Verbose || (isHook && !engine.IsManual(action)) {
			p.Linef("      %s", screen.Dim.Of(action.String()))
		}
	}
}

// Instruct tells the operator what to do by hand, whatever the output format.
func (p Page) Instruct(event engine.Event) {
	if event.Type == engine.EventApproved && event.Approval.FinishOnly {
		p.Wrapf("The run left a node down or a hook running. Finishing that first.")
	}
	for _, action := range event.Actions {
		if !engine.IsManual(action) || p.Simulated {
			continue
		}
		hook, details := action.(ops.HookAction).Call(), ""
		if host := hook.Node.Host(); host != "" {
			details = ", on host " + host
		}
		if hook.Version != "" {
			details += ", with Kafka " + hook.Version
		}
		p.Wrapf("%s %s%s. kops is watching, and goes on by itself.", screen.Notice.Of("Your turn:"), screen.Bold.Of(action.String()), details)
	}
}

func (p Page) showProgress(progress engine.Progress) {
	text := describeProgress(progress)
	if finished := progress.BytesTotal > 0 && progress.Done == progress.Total; finished || !p.IsTerminal() {
		p.Linef("      %s", text)
		return
	}
	const barWidth = 10
	if progress.BytesTotal > 0 {
		text = screen.Bar(float64(progress.BytesDone)/float64(progress.BytesTotal), barWidth) + " " + text
	}
	p.Status("  " + text)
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

// ShowEnding says how an execution of a run ended, and what to do next.
func (p Page) ShowEnding(run *engine.Run, ending engine.Ending) {
	id := run.Header.ID
	switch ending.State {
	case engine.Done:
		p.Wrapf("%s Done: %s (run %s).", screen.Tick, run.Header.Title, id)
		if ending.Reason != "" {
			p.Wrapf("%s But %s: see %s", screen.Caution, ending.Reason, p.Suggest("check"))
		}
	case engine.Aborted:
		p.Wrapf("%s Run %s is aborted. Its finished work stays in place.", screen.Tick, id)
	case engine.Paused, engine.Interrupted:
		p.Wrapf("%s Run %s is paused: %s.", screen.Caution, id, ending.Reason)
	default:
		p.Wrapf("%s Run %s stopped: %s.", screen.Cross, id, ending.Reason)
	}
	for _, left := range ending.Left {
		p.Wrapf("  Left behind: %s.", left)
	}
	if ending.Question != "" {
		p.Wrapf("  %s Resume on a terminal, or answer with --hook-ran yes or --hook-ran no.", ending.Question)
	}
	if !ending.State.IsClosed() {
		resume := []string{"runs", "resume", id}
		if ending.OutOfTime && run.Header.Kind == runbooks.KindWindow {
			resume = append(resume, "--until", "TIME")
		}
		p.Linef("  To carry on:  %s", p.Suggest(resume...))
		p.Linef("  To give up:   %s", p.Suggest("runs", "abort", id, "--execute"))
	} else if run.Header.Undoes == "" && runbooks.CanUndo(run) && !run.Brief().Final {
		p.Linef("  To take it back: %s", p.Suggest("runs", "undo", id, "--execute"))
	}
}
