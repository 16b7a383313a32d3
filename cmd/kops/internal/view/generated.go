package view

import (
	"github.com/go-json-experiment/json/jsontext"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/replicas"
)

// Generated describes a plan that was just generated.
type Generated struct {
	ClusterID string `json:"cluster_id"`
	plans.Effect
	FloorBytes int64    `json:"floor_bytes"`
	Notes      []string `json:"notes"`
	// Findings is what executing the plan now would meet.
	Findings []ops.Finding  `json:"findings"`
	File     string         `json:"file,omitempty"`
	Plan     jsontext.Value `json:"plan"`
}

// ShowGenerated draws what the plan would change, and how to carry it out.
func (p Page) ShowGenerated(report Generated, reassign replicas.Reassign, throttle string) {
	if len(reassign.Moves) == 0 {
		p.Wrapf("%s Nothing to move on %s.", screen.Tick, p.Cluster)
	} else {
		p.Wrapf("%s on %s", screen.Bold.Of("A plan for "+ops.Count(len(reassign.Moves), "partition")), p.Cluster)
		p.Blank()
		p.showMoves(reassign, report.Effect, report.FloorBytes)
	}
	p.showNotes(report.Notes)
	if len(report.Findings) > 0 {
		p.Blank()
		p.Linef("Executing it now would meet:")
		p.Findings(report.Findings)
	}
	if len(reassign.Moves) == 0 {
		return
	}
	p.Blank()
	if report.File == "" {
		p.Linef("Nothing was changed. Add --out FILE to save the plan.")
		return
	}
	next := []string{"reassign", "execute", "--plan", report.File}
	if throttle != "" {
		next = append(next, "--throttle", throttle)
	}
	p.Linef("The plan is in %s. Next:", report.File)
	p.Linef("  %s", p.Suggest(next...))
}
