package runbooks

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"kops/ops"
	"kops/ops/sim"
	"kops/plans/configs"
	"kops/runbooks/engine"
	"kops/runbooks/nodes"
	"kops/runbooks/replicas"
)

var (
	seedCount = flag.Uint64("seeds", 260, "how many seeded fault runs TestFaults makes")
	firstSeed = flag.Uint64("first-seed", 0, "the seed of TestFaults's first run")
)

const (
	faultStallTimeout = 2 * time.Minute
	// mostFailures keeps one fault in the product from filling the screen.
	mostFailures = 20
	// calmExecutions is how many executions a run may take once every fault has healed. One may
	// end on a hook that broke earlier, and one on a canary.
	calmExecutions = 3
)

func TestFaults(t *testing.T) {
	tally, failures := map[string]int{}, 0
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		o := newOperator(t, seed)
		o.work()
		tally[o.scenario.name+": "+strings.Join(o.endings, ", then ")]++
		if len(o.violations) == 0 {
			continue
		}
		if *seedCount == 1 {
			t.Log("\n" + strings.Join(o.trace, "\n"))
		}
		t.Errorf("%s: %s\nreplay: go test ./runbooks -run 'TestFaults$' -seeds 1 -first-seed %d", o.scenario.name, strings.Join(o.violations, "; "), seed)
		if failures++; failures == mostFailures {
			t.FailNow()
		}
	}
	var lines []string
	for outcome, count := range tally {
		lines = append(lines, fmt.Sprintf("%s: %d", outcome, count))
	}
	slices.Sort(lines)
	t.Log("\n" + strings.Join(lines, "\n"))
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(len(scenarios)) {
		first, second := newOperator(t, seed), newOperator(t, seed)
		first.work()
		if second.work(); !slices.Equal(first.trace, second.trace) {
			t.Errorf("seed %d went two ways:\n%s\n\n%s", seed, strings.Join(first.trace, "\n"), strings.Join(second.trace, "\n"))
		}
	}
}

// operator sees one procedure through a storm, as a person at the command line would.
type operator struct {
	*faultyCluster
	t        *testing.T
	scenario scenario
	// journal holds the current run's events as they would be on disk.
	journal             [][]byte
	endings, violations []string
}

func newOperator(t *testing.T, seed uint64) *operator {
	random, chosen := rand.New(rand.NewPCG(seed, 0)), scenarios[seed%uint64(len(scenarios))]
	cluster := sim.New(randomCluster(random, chosen.shape))
	cluster.LongestJump = 2 * time.Second
	return &operator{faultyCluster: newFaultyCluster(cluster, random), t: t, scenario: chosen}
}

// work takes the procedure to its end or aborts it, and then perhaps undoes it.
func (o *operator) work() {
	start := sim.Clone(o.truth())
	run := o.seeThrough(func() (engine.Procedure, error) { return o.scenario.plan(o) }, o.random.IntN(4) == 0)
	if run != nil && !run.IsAborting() {
		if missed := o.scenario.missed(o, run.Procedure); missed != "" {
			o.violations = append(o.violations, "the run is done, but "+missed)
		}
	}
	if run == nil || len(o.violations) > 0 || !CanUndo(run) || o.random.IntN(2) == 0 {
		return
	}
	if leaving, is := run.Procedure.(nodes.Decommission); is &&
		slices.ContainsFunc(leaving.Nodes, func(node ops.Node) bool { return !o.truth().IsUp(node.ID) }) {
		return
	}
	o.logf("UNDO")
	if o.seeThrough(func() (engine.Procedure, error) {
		return PlanUndo(o.t.Context(), o.faultyCluster, run, replicas.Pace{})
	}, false) != nil {
		o.check.undone(o.truth(), o.born, start.Groups)
		o.violations = o.check.violations
	}
}

// seeThrough resumes a run until it is closed, and returns it. It plans again for as long as the run has not acted.
func (o *operator) seeThrough(plan func() (engine.Procedure, error), aborts bool) *engine.Run {
	o.check, o.journal = newChecker(sim.Clone(o.truth())), nil
	defer func() { o.violations = o.check.violations }()
	o.check.damaged = len(o.endings) > 0
	o.storm(o.upTo(o.scenario.lasts))
	for calm := 0; calm < calmExecutions && len(o.check.violations) == 0; {
		if o.Now().After(o.healedAt) {
			calm++
		}
		crashes(func() { o.invoke(plan, aborts) })
		run := o.reopen()
		if run != nil && run.IsClosed() {
			o.check.closed(o.truth(), run.History().Ending().Left)
			o.endings = append(o.endings, string(run.History().Ending().State))
			o.calmAt = o.Now()
			o.rest(max(0, o.healedAt.Sub(o.Now())) + time.Minute)
			for id, held := range o.held {
				if held && o.scenario.restarts() {
					o.check.failf("node %d was left down", id)
				}
			}
			return run
		}
		if run != nil && o.isOutdated(run) && !aborts {
			aborts, calm = true, 0
		}
		o.rest(longestReadLag + o.upTo(pick(o.random, time.Second, time.Minute)))
	}
	if len(o.check.violations) == 0 {
		o.check.failf("the run does not finish once the faults have stopped: %s", o.trace[len(o.trace)-1][11:])
	}
	return nil
}

// isOutdated tells a demotion that has failed, after a topic was created again. The remedy is to abort and plan again.
func (o *operator) isOutdated(run *engine.Run) bool {
	_, elects := run.Procedure.(replicas.ElectLeaders)
	recreated := slices.ContainsFunc(o.trace, func(line string) bool { return strings.Contains(line, "is deleted") })
	failed := strings.Contains(o.trace[len(o.trace)-1], string(engine.CodeNotAsPlanned))
	return elects && failed && recreated
}

func (o *operator) rest(length time.Duration) {
	_ = o.Cluster.Wait(context.Background(), length) // it fails only when its context ends
	o.check.watch(o.truth())
}

// invoke is one run of the command line: it finishes half-done work, rehearses and executes.
func (o *operator) invoke(plan func() (engine.Procedure, error), aborts bool) {
	ctx, interrupt := context.WithCancel(o.t.Context())
	defer interrupt()
	o.interrupt = interrupt
	driver := engine.Engine{Cluster: o.faultyCluster, Hooks: o.faultyCluster, Simulated: true,
		Attended: true, StallTimeout: faultStallTimeout, Ask: o.answer, Watch: o.hear}
	run := o.reopen()
	switch {
	case run == nil || !run.History().HasActed():
		procedure, err := plan()
		if o.journal = nil; err != nil {
			o.logf("cannot plan: %v", err)
			return
		}
		run = engine.NewRun(procedure, engine.Target{Simulation: "faults"}, "tester")
		run.Header.ID, run.Journal = "run", o
	case aborts:
		run.Abort()
	case run.HasHalfDoneWork():
		if _, ready, _ := driver.FinishHalfDone(ctx, run, engine.Approval{}); !ready {
			return
		}
		run = o.reopen()
	}
	o.logf("EXECUTION %s", run.Brief().Title)
	s, err := o.Observe(ctx, run.Brief().Scope)
	var review engine.Review
	waive := []engine.Waiver{{Code: configs.CodeUnread}, {Code: ops.CodeLeftoverThrottle}} // the throttles set beforehand are deliberate
	if run.Header.Kind == KindUndo {
		waive = append(waive, engine.Waiver{Code: ops.CodeFewerRacks}) // the run may have spread a partition further than it was
	}
	if err == nil {
		rehearsal := sim.New(s)
		rehearsal.After(24*time.Hour, o.giveUp)
		review, err = engine.Rehearse(ctx, run, rehearsal, waive)
	}
	if err != nil || review.Refused {
		o.logf("the dry run refuses: %v %v", err, details(review.Findings))
		return
	}
	if ending, err := driver.Execute(ctx, run, approvalOf(review)); err != nil || ending.State == engine.Refused {
		o.logf("refused: %v %v", err, details(ending.Findings))
	}
}

// answer tells the truth about the hook in the question, or about the one that was to restart its node.
func (o *operator) answer(question string) (worked, known bool) {
	for subject, did := range o.worked {
		name, node, _ := strings.Cut(subject, " hook of ")
		restarts := (name == "stop" || name == "restart") && strings.Contains(question, node+" go down")
		worked = worked || (did && (restarts || strings.Contains(question, subject+" ")))
	}
	o.logf("%s %t", question, worked)
	return worked, true
}

func (o *operator) hear(event engine.Event) {
	switch event.Type {
	case engine.EventStep, engine.EventPaused, engine.EventWarning:
		o.logf("%s %s %v", event.Type, event.Step, details(event.Findings))
	case engine.EventEnded:
		o.logf("%s: %s %v %v", event.Ending.State, event.Ending.Reason, details(event.Ending.Findings), event.Ending.Left)
		o.wantNoNodeForgotten(event.Ending.State)
	}
}

// wantNoNodeForgotten holds an execution that ends of its own accord to having tried to bring back what it stopped.
func (o *operator) wantNoNodeForgotten(state engine.State) {
	for id, forgotten := range o.forgotten {
		if forgotten && o.scenario.restarts() {
			o.check.failf("the run is %s, and has not tried to start node %d", state, id)
		}
	}
}

func details(findings []ops.Finding) (texts []string) {
	for _, finding := range findings {
		texts = append(texts, fmt.Sprintf("%s: %s;", finding.Code, finding.Detail))
	}
	return texts
}

// append implements journal.
func (o *operator) Append(events ...engine.Event) error {
	o.mayCrash()
	for _, event := range events {
		line, err := json.Marshal(event)
		if err != nil {
			o.t.Fatal(err)
		}
		o.journal = append(o.journal, line)
	}
	o.mayCrash()
	return nil
}

// reopen returns the run as a new process would find it, or nil if it has no journal.
func (o *operator) reopen() *engine.Run {
	if o.journal == nil {
		return nil
	}
	events := make([]engine.Event, len(o.journal))
	for i, line := range o.journal {
		if err := json.Unmarshal(line, &events[i]); err != nil {
			o.t.Fatal(err)
		}
	}
	run, err := engine.LoadRun(events, decodeProcedure)
	if err != nil {
		o.t.Fatal(err)
	}
	run.Journal = o
	return run
}
