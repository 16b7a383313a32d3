package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/AlecAivazis/survey/v2"
	"github.com/kballard/go-shellquote"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
)

// consent gets the operator's approval of what a review has shown. listed holds the names that a saved plan confirms.
func (s *session) consent(review engine.Review, listed []string) (engine.Approval, error) {
	approval, err := s.approval()
	if err != nil {
		return approval, err
	}
	approval.Waivers = review.Waivers
	confirmed := slices.Concat(s.given["confirm"], s.names("confirm"))
	if s.has("yes") {
		confirmed = append(confirmed, listed...)
	}
	if s.step != nil {
		confirmed = append(confirmed, s.step.confirmed...)
	}
	var unconfirmed []string
	for _, irreversible := range review.Irreversible {
		if name := irreversible.Name; !slices.Contains(approval.Confirmed, name) {
			if approval.Confirmed = append(approval.Confirmed, name); !slices.Contains(confirmed, name) {
				unconfirmed = append(unconfirmed, name)
			}
		}
	}
	switch {
	case s.has("yes") && len(unconfirmed) == 0:
		return approval, nil
	case !s.canAsk() && len(unconfirmed) > 0:
		return approval, plans.Invalid("this cannot be undone; to run it unattended, pass --yes and --confirm NAME for: %s", ops.Some(unconfirmed))
	case !s.canAsk():
		return approval, plans.Invalid("there is no terminal to ask on; pass --yes to go ahead unattended")
	}
	approval.Prompted = true
	agreed, err := s.askConsent(unconfirmed)
	if err == nil && !agreed {
		s.log.Linef("Nothing was changed.")
		err = exitFailed
	}
	return approval, err
}

// approval says who asks, and how. It is refused where nothing may be changed.
func (s *session) approval() (engine.Approval, error) {
	approval := engine.Approval{Operator: operator(), Command: shellquote.Join(append([]string{s.program}, s.words...)...), Gate: s.shortHook(ops.HookGate)}
	if reason := s.connection.readOnly; reason != "" {
		return approval, refusedError{[]ops.Finding{codeReadOnly.On(ops.WholeCluster, "%s", reason)}}
	}
	return approval, nil
}

var codeReadOnly = ops.Define("read-only", ops.Rule{
	Title: "Changes to this cluster are switched off", Level: ops.Refuse, Unwaivable: true,
	Remedy: "Use a context that is not read-only.",
})

// askConsent asks for yes, or for each irreversible change its name. Past a few, it asks for the cluster's id.
func (s *session) askConsent(names []string) (bool, error) {
	const mostNames = 3
	cluster := screen.Escape(s.connection.name())
	if len(names) == 0 {
		return ask[bool](s, &survey.Confirm{Message: "Go ahead on " + cluster + "?"})
	}
	s.log.Wrapf("This cannot be undone, on %s.", cluster)
	if len(names) > mostNames {
		names = []string{s.connection.target.ClusterID}
	}
	for _, name := range names {
		typed, err := ask[string](s, &survey.Input{Message: fmt.Sprintf("Type %s to go ahead:", screen.Escape(name))})
		if err != nil || strings.TrimSpace(typed) != name {
			return false, err
		}
	}
	return true, nil
}
