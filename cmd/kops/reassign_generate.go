package main

import (
	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/plans/placement"
	"kops/runbooks/replicas"
)

var generateCommand = command{
	path: "reassign generate", summary: "Plan an even placement, with the least copying",
	about:   "It starts from today's placement, and evens out racks, disks, replicas and leaders together. It changes nothing.",
	example: "reassign generate --drain 4 --out plan.json",
	flags: []flagSpec{
		topicsFlag, excludeFlag,
		{name: "topics-to-move-json-file", usage: "only the topics in Kafka's topics `FILE`"},
		{name: "brokers", aliases: []string{"broker-list"}, kind: listFlag, usage: "place replicas only on these broker `IDS`"},
		{name: "drain", kind: listFlag, usage: "empty these broker `IDS`, and copy nothing else"},
		{name: "replication-factor", usage: "give each partition `N` replicas"},
		{name: "max-bytes", usage: "copy at most `SIZE`, where it helps the most"},
		{name: "leaders-only", kind: switchFlag, usage: "even out leaders, which copies nothing"},
		{name: "allow-fewer-racks", kind: switchFlag, usage: "plan a drain that weakens the rack spread; executing it needs a waiver"},
		{name: "throttle", usage: "estimate the time at `RATE` (default: 50MB/s)", env: throttleFlag.env},
		{name: "out", usage: "save the plan to `FILE`"},
	},
	run: generate,
}

type generated struct {
	ClusterID string `json:"cluster_id"`
	plans.Effect
	FloorBytes int64    `json:"floor_bytes"`
	Notes      []string `json:"notes"`
	// Findings is what executing the plan now would meet.
	Findings []ops.Finding `json:"findings"`
	File     string        `json:"file,omitempty"`
	Plan     document      `json:"plan"`
}

func generate(s *session) error {
	reassign := replicas.Reassign{Pace: s.pace(replicas.DefaultThrottle)}
	snapshot, result, err := s.place()
	if err != nil {
		return err
	}
	reassign.Moves = result.Moves
	text, err := plans.Reassignment{ClusterID: snapshot.ClusterID, Moves: result.Moves}.Encode()
	if err != nil {
		return err
	}
	path := s.text("out")
	if path != "" {
		if err := plans.WriteFile(path, text); err != nil {
			return err
		}
	}
	report := generated{
		ClusterID: snapshot.ClusterID, Effect: plans.EffectOf(snapshot, result.Moves), FloorBytes: result.FloorBytes,
		Notes: result.Notes, Findings: reassign.Preflight(snapshot), File: path, Plan: text,
	}
	return show(s, report, func() { s.showGenerated(report, reassign) })
}

func (s *session) place() (*ops.Snapshot, placement.Result, error) {
	request := placement.Request{
		Brokers: s.brokers("brokers"), Drain: s.brokers("drain"), ReplicationFactor: s.count("replication-factor"),
		MaxBytes: parsed(&s.options, "max-bytes", plans.ParseSize), LeadersOnly: s.has("leaders-only"), AllowFewerRacks: s.has("allow-fewer-racks"),
	}
	if s.has("max-bytes") && request.MaxBytes == 0 {
		s.failf("--max-bytes must be above 0; to copy nothing, use --leaders-only")
	}
	s.exclusive("topics", "topics-to-move-json-file")
	include := s.names("topics")
	if s.has("topics-to-move-json-file") {
		include = parsed(&s.options, "topics-to-move-json-file", plans.ReadTopicsToMove)
	}
	snapshot, err := s.observe(ops.Scope{Parts: ops.PartHealth &^ ops.PartQuorum})
	if err != nil {
		return nil, placement.Result{}, err
	}
	// Without these, a plan would start from a replica list that is only temporary.
	if unseen := ops.Unchecked(snapshot, ops.PartMoves); len(unseen) > 0 {
		return nil, placement.Result{}, refusedError{unseen}
	}
	if request.Topics, err = plans.SelectTopics(snapshot, include, s.names("exclude")); err != nil {
		return nil, placement.Result{}, err
	}
	result, refusals, err := replicas.Place(snapshot, request)
	if len(refusals) > 0 {
		err = refusedError{refusals}
	}
	return snapshot, result, err
}

func (s *session) showGenerated(report generated, reassign replicas.Reassign) {
	if len(reassign.Moves) == 0 {
		s.out.Wrapf("%s Nothing to move on %s.", screen.Tick, s.connection.name())
	} else {
		s.out.Wrapf("%s on %s", screen.Bold.Of("A plan for "+ops.Count(len(reassign.Moves), "partition")), s.connection.name())
		s.out.Blank()
		s.showMoves(reassign, report.Effect, report.FloorBytes)
	}
	s.showNotes(report.Notes)
	if len(report.Findings) > 0 {
		s.out.Blank()
		s.out.Linef("Executing it now would meet:")
		s.out.Findings(report.Findings)
	}
	if len(reassign.Moves) == 0 {
		return
	}
	s.out.Blank()
	if report.File == "" {
		s.out.Linef("Nothing was changed. Add --out FILE to save the plan.")
		return
	}
	next := []string{"reassign", "execute", "--plan", report.File}
	if s.has("throttle") {
		next = append(next, "--throttle", s.text("throttle"))
	}
	s.out.Linef("The plan is in %s. Next:", report.File)
	s.out.Linef("  %s", s.suggest(next...))
}

func (s *session) showNotes(notes []string) {
	for _, note := range notes {
		s.out.Wrapf("  Note: %s", note)
	}
}
