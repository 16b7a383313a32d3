package main

import (
	"cmp"
	"slices"

	"kops/ops"
	"kops/plans"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
)

var (
	planFlag     = flagSpec{name: "plan", aliases: []string{"reassignment-json-file"}, usage: "the reassignment plan in `FILE`, kops's or Kafka's"}
	topicsFlag   = flagSpec{name: "topics", aliases: []string{"topic"}, kind: listFlag, usage: "only these `TOPICS`, by name or glob"}
	excludeFlag  = flagSpec{name: "exclude", kind: listFlag, usage: "leave out these `TOPICS`"}
	throttleFlag = flagSpec{name: "throttle", usage: "limit each broker to `RATE`, such as 100MB/s, or none (default: 50MB/s)", env: "KOPS_THROTTLE"}
	// paceFlags belong to every command that copies replicas.
	paceFlags = []flagSpec{
		throttleFlag,
		{name: "max-moves-per-broker", usage: "at most `N` moves to, and from, a broker at once (default: 400)"},
		{name: "max-bytes-per-broker", usage: "at most `SIZE` on its way to, and from, a broker (default: a minute at the throttle)"},
	}
)

func init() {
	register(generateCommand, command{
		path: "reassign execute", summary: "Carry out a plan to its end, under a throttle",
		about:   "It restores the throttles that were there before, and elects the preferred leaders.",
		example: "reassign execute --plan plan.json --throttle 100MB/s",
		flags: slices.Concat([]flagSpec{planFlag}, paceFlags, []flagSpec{
			{name: "replica-alter-log-dirs-throttle", usage: "limit copies between a broker's own directories to `RATE` (default: the throttle)"},
			{name: "allow-replication-factor-change", kind: switchFlag, usage: "let a plan that kops did not write add or drop replicas"},
			{name: "disallow-replication-factor-change", kind: switchFlag, hidden: true},
			{name: "additional", kind: switchFlag, usage: "go ahead beside other moves, as --waive foreign-moves does"},
		}),
		plan: planExecute, executes: true,
	}, verifyCommand, listCommand, cancelCommand, throttleCommand)

	describe(func(s *session, reassign replicas.Reassign, p *proposal) { s.describeMoves(p, reassign) })
}

// pace reads paceFlags. With no --throttle it has the given rate.
func (s *session) pace(throttle ops.Rate) replicas.Pace {
	return replicas.Pace{
		Throttle:       cmp.Or(parsed(&s.options, "throttle", plans.ParseRate), throttle),
		LogDirThrottle: parsed(&s.options, "replica-alter-log-dirs-throttle", plans.ParseRate),
		MaxMoves:       s.count("max-moves-per-broker"),
		MaxBytes:       parsed(&s.options, "max-bytes-per-broker", plans.ParseSize),
	}
}

func (s *session) readPlan() (plans.Reassignment, error) {
	if s.require("plan"); s.mistake != nil {
		return plans.Reassignment{}, s.mistake
	}
	return plans.ReadReassignment(s.text("plan"))
}

func planExecute(s *session) (*proposal, error) {
	s.exclusive("allow-replication-factor-change", "disallow-replication-factor-change")
	plan, err := s.readPlan()
	if err != nil {
		return nil, err
	}
	return s.proposeReassignment(plan)
}

func (s *session) proposeReassignment(plan plans.Reassignment) (*proposal, error) {
	pace := s.pace(replicas.DefaultThrottle)
	snapshot, err := s.observe(replicas.ReassignScope)
	if err != nil {
		return nil, err
	}
	moves := plan.Remaining(snapshot)
	for i := range moves {
		moves[i].ChangesFactor = (moves[i].ChangesFactor || s.has("allow-replication-factor-change")) && !s.has("disallow-replication-factor-change")
	}
	p := &proposal{procedure: replicas.Reassign{Pace: pace, Moves: moves}, snapshot: snapshot, clusterID: plan.ClusterID}
	if s.has("additional") {
		p.waivers = []engine.Waiver{{Code: ops.CodeForeignMoves}}
	}
	return p, nil
}

// selectTopics reads topicsFlag and excludeFlag.
func (s *session) selectTopics(snapshot *ops.Snapshot) ([]string, error) {
	return plans.SelectTopics(snapshot, s.names("topics"), s.names("exclude"))
}
