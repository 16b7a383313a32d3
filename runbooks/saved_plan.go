package runbooks

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"kops/plans"
	"kops/runbooks/engine"
)

// SavedPlan is a reviewed procedure in a file, for someone to run later.
type SavedPlan struct {
	Version   int         `json:"version"`
	Kind      engine.Kind `json:"kind"`
	Title     string      `json:"title"`
	ClusterID string      `json:"cluster_id"`
	SavedAt   time.Time   `json:"saved_at"`
	SavedBy   string      `json:"saved_by"`
	// Waivers and Confirm hold what the review set aside, and the irreversible changes that it showed.
	Waivers []engine.Waiver `json:"waivers,omitempty"`
	Confirm []string        `json:"confirm,omitempty"`
	Plan    jsontext.Value  `json:"plan"`
}

// EncodePlan writes a run's procedure, with its review, as a saved plan.
func EncodePlan(run *engine.Run, review engine.Review) ([]byte, error) {
	saved := SavedPlan{
		Version: 1, Kind: run.Header.Kind, Title: run.Header.Title, ClusterID: run.Header.ClusterID,
		SavedAt: time.Now().UTC().Truncate(time.Second), SavedBy: run.Header.Operator, Waivers: review.Waivers,
	}
	for _, irreversible := range review.Irreversible {
		saved.Confirm = append(saved.Confirm, irreversible.Name)
	}
	err := run.Procedure.CheckPlan()
	if err != nil {
		return nil, plans.Invalid("the plan could not be read back, so it is not saved: %w", err)
	}
	if saved.Plan, err = json.Marshal(run.Procedure, json.Deterministic(true)); err != nil {
		return nil, err
	}
	text, err := json.Marshal(saved, jsontext.WithIndent("  "))
	return append(text, '\n'), err
}

// IsSavedPlan tells a saved plan from a reassignment in Kafka's format, which has no kind.
func IsSavedPlan(text []byte) bool {
	var head struct {
		Kind    engine.Kind `json:"kind"`
		SavedBy string      `json:"saved_by"`
	}
	_ = json.Unmarshal(text, &head) // whichever reader is chosen reports what is wrong
	return head.Kind != "" || head.SavedBy != ""
}

// ParsePlan reads a saved plan.
func ParsePlan(name string, text []byte) (SavedPlan, engine.Procedure, error) {
	var saved SavedPlan
	if err := plans.DecodeVersioned(name, text, &saved, func(s *SavedPlan) int { return s.Version }); err != nil {
		return saved, nil, err
	}
	if saved.Kind == "" || saved.ClusterID == "" || len(saved.Plan) == 0 {
		return saved, nil, plans.Invalid("%s is incomplete: it needs a kind, a cluster_id and a plan", name)
	}
	procedure, err := decodeProcedure(saved.Kind, saved.Plan)
	if err == nil {
		err = cmp.Or(checkKeys(saved.Plan, procedure), procedure.CheckPlan())
	} else if placed, ok := errors.AsType[*json.SemanticError](err); ok {
		placed.ByteOffset += int64(bytes.LastIndex(text, saved.Plan))
		placed.JSONPointer = "/plan" + placed.JSONPointer
	}
	if err != nil {
		return saved, nil, plans.ExplainJSON(name, text, err)
	}
	return saved, procedure, nil
}
