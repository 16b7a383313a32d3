package main

import (
	"slices"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/view"
	"kops/runbooks"
	"kops/runbooks/journal"
)

func listRunsCommand() *command {
	c := newCommand(cmdline.Command{Path: "runs list", Summary: "List the runs in the state directory, the latest first", Example: "runs list"})
	return c.onCluster(listRuns)
}

// listRuns does not connect: it is most wanted when the cluster is in trouble.
func listRuns(s *session) error {
	store, runs, err := s.storedRuns()
	if err != nil {
		return err
	}
	return show(s, view.RunList{Runs: runs}, func(p view.Page) { p.ShowRuns(runs, store.Dir) })
}

func (s *session) storedRuns() (journal.Store, []journal.Summary, error) {
	store, err := s.target.Store()
	if err != nil {
		return store, nil, err
	}
	runs, err := store.List()
	return store, runs, err
}

func showRunCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "runs show", Summary: "Show who did what in a run, and when", Argument: runArgument,
		About:   "With --output markdown, it writes a report for a change ticket.",
		Example: "runs show 20270109-220000-k3vq --output markdown",
	})
	c.formats = []outputFormat{markdownFormat}
	return c.onCluster(showRun)
}

func showRun(s *session) error {
	store, runs, err := s.storedRuns()
	if err != nil {
		return err
	}
	summary, err := s.chooseRunToShow(runs)
	if err != nil {
		return err
	}
	run, err := store.Read(summary.ID)
	if err != nil {
		return err
	}
	shown := view.Run{Summary: summary, Steps: runbooks.StepsOf(run, runs), Events: run.Events}
	if s.format == markdownFormat {
		return s.writeReport(store, view.ReportedRun{Summary: summary, Run: run}, shown.Steps)
	}
	return show(s, shown, func(p view.Page) { p.ShowRun(shown) })
}

// chooseRunToShow falls back on the latest run of all when no cluster is named.
func (s *session) chooseRunToShow(runs []journal.Summary) (journal.Summary, error) {
	latest := slices.IndexFunc(runs, func(run journal.Summary) bool { return run.Undoes == "" && run.Step == nil })
	if len(s.arguments) == 0 && !s.target.NamesCluster() && latest >= 0 {
		return runs[latest], nil
	}
	return s.chooseRun((*runbooks.Operator).LatestRun)
}

func (s *session) writeReport(store journal.Store, run view.ReportedRun, steps []journal.Summary) error {
	var reported []view.ReportedRun
	for _, step := range steps {
		stepRun, err := store.Read(step.ID)
		if err != nil {
			return err
		}
		reported = append(reported, view.ReportedRun{Summary: step, Run: stepRun})
	}
	undoable, err := runbooks.Undoable(store, run.Run)
	if err != nil {
		return err
	}
	return s.writeText(s.page().Report(run, reported, undoable))
}
