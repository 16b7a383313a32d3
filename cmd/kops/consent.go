package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/AlecAivazis/survey/v2"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/plans"
	"kops/runbooks"
)

// consent asks whether to go ahead, unless the flags have said so. Each of the names is of an irreversible
// change, and must be typed or given with --confirm. With --yes, those that a file lists count as given.
func (s *session) consent(names, listed []string) (runbooks.Consent, error) {
	consent := runbooks.Consent{Confirmed: names}
	if err := s.operator.CheckWritable(); err != nil {
		return consent, err
	}
	given := s.command.run.confirm.Get()
	if s.consentsAhead() {
		given = slices.Concat(given, listed)
	}
	unconfirmed := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(given, name) })
	switch {
	case s.consentsAhead() && len(unconfirmed) == 0:
		return consent, nil
	case !s.canAsk() && len(unconfirmed) > 0:
		return consent, plans.Invalid("this cannot be undone; to run it unattended, pass --yes and --confirm NAME for: %s", ops.Some(unconfirmed))
	case !s.canAsk():
		return consent, plans.Invalid("there is no terminal to ask on; pass --yes to go ahead unattended")
	}
	consent.Prompted = true
	agreed, err := s.askConsent(unconfirmed)
	if err == nil && !agreed {
		s.log.Linef("Nothing was changed.")
		err = exitFailed
	}
	return consent, err
}

// askConsent asks for yes, or for each irreversible change its name. Past a few, it asks for the cluster's id.
func (s *session) askConsent(names []string) (bool, error) {
	const mostNames = 3
	cluster := screen.Escape(s.operator.ClusterName())
	if len(names) == 0 {
		return ask[bool](s, &survey.Confirm{Message: "Go ahead on " + cluster + "?"})
	}
	s.log.Wrapf("This cannot be undone, on %s.", cluster)
	if len(names) > mostNames {
		names = []string{s.operator.Target.ClusterID}
	}
	for _, name := range names {
		typed, err := ask[string](s, &survey.Input{Message: fmt.Sprintf("Type %s to go ahead:", screen.Escape(name))})
		if err != nil || strings.TrimSpace(typed) != name {
			return false, err
		}
	}
	return true, nil
}
