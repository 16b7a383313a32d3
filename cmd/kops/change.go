package main

import (
	"cmp"

	"kops/cmd/kops/internal/view"
	"kops/ops"
	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/engine"
)

// proposal is a planned change, with what the command line adds to it.
type proposal struct {
	runbooks.Proposal
	// notes are the planner's remarks, which follow the preview.
	notes []string
	// confirms holds the irreversible changes that a saved plan lists.
	confirms []string
	// afterDone, if set, follows a run that is done.
	afterDone func() error
}

// proposalOf takes a nil snapshot if the planner has none that covers the procedure's scope.
func proposalOf(procedure engine.Procedure, snapshot *ops.Snapshot) *proposal {
	return &proposal{Proposal: runbooks.Proposal{Procedure: procedure, Snapshot: snapshot}}
}

// propose takes a command that changes the cluster from its plan to its end.
func (s *session) propose(plan func(*session) (*proposal, error)) error {
	change, p, err := s.review(plan)
	if err != nil {
		return err
	}
	return s.carryOut(change, p)
}

// review plans a change, and has the operator review it. A step of a window that has begun is resumed instead.
func (s *session) review(plan func(*session) (*proposal, error)) (*runbooks.Change, *proposal, error) {
	p := &proposal{}
	resumes := s.step != nil && s.step.runID != ""
	if !resumes {
		var err error
		if p, err = plan(s); err != nil {
			return nil, nil, err
		}
	}
	operator, err := s.connectForRuns()
	if err != nil {
		return nil, nil, err
	}
	if resumes {
		change, err := operator.Resume(s.ctx, s.step.runID, s.options())
		return change, p, err
	}
	change, err := operator.Review(s.ctx, p.Proposal, s.options())
	return change, p, err
}

// carryOut shows the dry run, and then if asked gets consent and executes the change. It closes the change.
func (s *session) carryOut(change *runbooks.Change, p *proposal) error {
	defer change.Close()
	if s.wantsJSON() {
		if err := writeJSON(s, view.ReviewOf(change, s.operator.Target)); err != nil {
			return err
		}
	} else {
		s.page().ShowReview(change, p.notes, s.guided)
	}
	if err := s.saveIfAsked(change); err != nil {
		return err
	}
	if proceed, err := s.decide(change); !proceed {
		return err
	}
	consent, err := s.consent(engine.Unconfirmed(change.Review.Irreversible, change.Confirmed), p.confirms)
	if err != nil {
		return err
	}
	ending, err := s.operator.Execute(s.ctx, change, consent)
	if err != nil {
		return err
	}
	if p.afterDone != nil && ending.State == engine.Done {
		err = p.afterDone()
	} else if !change.Run.IsAborting() {
		err = s.showOutcome(change.Run, ending)
	}
	return cmp.Or(s.end(change.Run, ending), err)
}

// decide closes a dry run, and reports whether to go on to the change itself.
func (s *session) decide(change *runbooks.Change) (proceed bool, err error) {
	verdict := ""
	switch {
	case change.Review.Refused:
		if !s.wantsJSON() {
			s.page().ShowRefusal(change.Review.Findings)
		}
		return false, exitRefused
	case s.guided && !s.executes() && change.Review.Actions > 0:
		return s.offer(change)
	case !change.HasWork():
		verdict = view.NothingToDo(change.Review.Findings)
	case s.command.run.isDryRun():
		verdict = "Dry run: nothing was changed."
	case !s.executes():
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
	return verdict == "", nil
}

func (s *session) saveIfAsked(change *runbooks.Change) error {
	if out := s.command.run.out; out != nil && out.IsSet() && !change.Review.Refused {
		return s.savePlan(out.Get(), change)
	}
	return nil
}

func (s *session) savePlan(path string, change *runbooks.Change) error {
	text, err := runbooks.EncodePlan(change.Run, change.Review)
	if err != nil {
		return err
	}
	if err := plans.WriteFile(path, text); err != nil {
		return err
	}
	s.log.Blank()
	s.log.Wrapf("The plan is saved. To run it: %s", s.suggest("apply", path))
	return nil
}

// end says how an execution ended, and returns its exit code. In JSON the last event has said it.
func (s *session) end(run *engine.Run, ending engine.Ending) error {
	switch {
	case s.step != nil:
		s.step.ending = &ending // the window says what it means for the whole
	case s.wantsJSON():
		s.logPage().ShowEnding(run, ending)
	default:
		s.out.Blank()
		s.out.Findings(ending.Findings)
		s.page().ShowEnding(run, ending)
	}
	return exitCodeOfState(ending.State).orNil()
}
