package runbooks

import (
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"kops/ops"
	"kops/plans/retention"
)

// KindConfigure is the kind of Configure.
var KindConfigure = defineProcedure[Configure]("configure")

// Findings about a plan to change settings.
var (
	CodeUnpreviewedLoss = ops.Define("unpreviewed-loss", ops.Rule{
		Title: "The change now does more than was previewed", Level: ops.Refuse, Firm: true,
		Remedy: "Plan it again, to see and confirm what it does now.",
	})
	CodeConfigRejected = ops.Define("config-rejected", ops.Rule{
		Title: "Kafka would reject the change", Level: ops.Refuse, Firm: true,
		Remedy: "Correct the value, or grant AlterConfigs.",
	})
)

// Configure changes overrides. Every route to a change of retention is one of these, its undo included.
type Configure struct {
	Title   string          `json:"title"`
	Changes []ops.SetConfig `json:"changes"`
	// TopicIDs tells a named topic from a later one of the same name.
	TopicIDs map[string]string `json:"topic_ids,omitempty"`
	// Cuts holds the loss that the operator confirms in each topic. No stage may go beyond it.
	Cuts    map[string]retention.Cut `json:"cuts,omitempty"`
	Staging Staging                  `json:"staging,omitzero"`
	Survey  *retention.Survey        `json:"survey"`
	// Kept says what an undo cannot take back.
	Kept []string `json:"kept,omitempty"`
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom. It keeps a secret in an edited plan from being shown or journalled.
func (c *Configure) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type plain Configure
	if err := json.UnmarshalDecode(decoder, (*plain)(c)); err != nil {
		return err
	}
	for _, change := range c.Changes {
		if ops.IsSensitiveKey(change.Key) {
			return retention.Sensitive(change.Key)
		}
	}
	if c.Survey == nil {
		c.Survey = &retention.Survey{Untimed: "the plan holds no timestamps"}
	}
	return c.Staging.check(c.Cuts)
}

// Kind implements Procedure.
func (Configure) Kind() Kind { return KindConfigure }

// Brief implements Procedure.
func (c Configure) Brief() Brief {
	brief := Brief{Title: c.Title, Scope: configScope(c.Changes)}
	for _, topic := range slices.Sorted(maps.Keys(c.Cuts)) {
		brief.Irreversible = append(brief.Irreversible, Irreversible{topic, c.Cuts[topic].String() + "; undo restores the setting, but not the data"})
	}
	return brief
}

// readBackScope shows whether changes hold.
func readBackScope(changes []ops.SetConfig) ops.Scope {
	scope := ops.ScopeOf(ops.Batch(changes))
	scope.AllSettings = true
	return scope
}

// configScope shows what changes do. It leaves out the moves and the quorum, which a sick cluster may not tell.
func configScope(changes []ops.SetConfig) ops.Scope {
	scope := readBackScope(changes)
	scope.Parts |= ops.PartBrokerConfigs
	if slices.ContainsFunc(changes, func(change ops.SetConfig) bool { return retention.TopicKey(change.Resource.Type, change.Key) != "" }) {
		scope.Parts |= ops.PartTopicConfigs | ops.PartDisks | ops.PartOffsets | ops.PartGroups
	}
	if retention.ReachesAllTopics(changes) {
		scope.Topics = nil
	}
	return scope
}

// Pending returns the changes that the cluster does not show yet.
func (c Configure) Pending(s *ops.Snapshot) []ops.SetConfig { return notShown(s, c.Changes) }

func notShown(s *ops.Snapshot, changes []ops.SetConfig) []ops.SetConfig {
	return slices.DeleteFunc(slices.Clone(changes), func(change ops.SetConfig) bool { return change.Holds(s) })
}

// Assess says what is left of the change would do to the cluster as it is now.
func (c Configure) Assess(s *ops.Snapshot) retention.Assessment {
	return retention.Assess(s, c.Pending(s), c.Survey)
}

// Preflight implements Procedure.
func (c Configure) Preflight(s *ops.Snapshot) []ops.Finding {
	pending := c.Pending(s)
	findings := append(ops.Guard(s, ops.Batch(pending), ops.Job{}), c.judge(s, pending)...)
	findings = append(findings, c.checkStages(s, pending)...)
	for _, kept := range c.Kept {
		findings = append(findings, CodeNotUndone.On(kept, "%s", kept))
	}
	return findings
}

// judge assesses changes on fresh state, and holds them to what was confirmed.
func (c Configure) judge(s *ops.Snapshot, changes []ops.SetConfig) []ops.Finding {
	assessment := retention.Assess(s, changes, c.Survey)
	findings := assessment.Findings
	for _, effect := range assessment.Effects {
		name := effect.Topic.Name
		confirmed, previewed := c.Cuts[name]
		if !previewed {
			confirmed = retention.NoCut
		}
		if c.isReplaced(effect.Topic) {
			findings = append(findings, CodeUnpreviewedLoss.On(name, "topic %s has been deleted and created again", name))
		} else if !confirmed.Covers(effect.Cut) {
			findings = append(findings, CodeUnpreviewedLoss.On(name, "in topic %s, %s", name, effect.Cut))
		}
	}
	return findings
}

func (c Configure) isReplaced(topic *ops.Topic) bool {
	planned := c.TopicIDs[topic.Name]
	return planned != "" && topic.ID != "" && planned != topic.ID
}

// Resurvey reads the records again for a plan that was made before this snapshot.
// Without it the guards still hold, but assume a greater loss the older the plan is.
func (c Configure) Resurvey(ctx context.Context, cluster ops.Cluster, s *ops.Snapshot) {
	if !c.Survey.AsOf.Equal(s.Time) || c.Survey.Untimed != "" {
		*c.Survey = *c.survey(ctx, cluster, s, retention.Effects(s, c.Pending(s)))
	}
}

func (c Configure) survey(ctx context.Context, cluster ops.Cluster, s *ops.Snapshot, effects []retention.Effect) *retention.Survey {
	var changing []retention.Effect
	for _, effect := range effects {
		if effect.Cut != retention.NoCut || effect.Rises() || effect.Before.Time != effect.After.Time {
			changing = append(changing, effect)
		}
	}
	return surveyEffects(ctx, cluster, s, changing, c.Cuts)
}

// Validate asks the brokers whether they would accept the changes.
func (c Configure) Validate(ctx context.Context, validator ops.Live) []ops.Finding {
	var findings []ops.Finding
	for i, result := range validator.ValidateConfigs(ctx, c.Changes) {
		switch resource := c.Changes[i].Resource; {
		case result.Outcome == ops.Applied || (i > 0 && c.Changes[i-1].Resource == resource):
		case result.Outcome == ops.Rejected:
			findings = append(findings, CodeConfigRejected.On(resource.Name, "%s: %s", resource, result.Reason))
		default:
			findings = append(findings, ops.CodeUnchecked.On("validation/"+resource.Name, "could not validate the change to %s: %s", resource, result.Reason))
		}
	}
	return findings
}

// planUndo implements undoer. Taking back a rise is a fall, so it is planned like any other change.
func (c Configure) planUndo(ctx context.Context, live ops.Cluster, h *History, plain Undo) (Procedure, error) {
	changes := ops.Only[ops.SetConfig](plain.Changes)
	slices.Reverse(changes)
	s, err := live.Observe(ctx, configScope(changes))
	if err != nil {
		return nil, err
	}
	undo := Configure{Title: plain.Brief().Title}
	for _, change := range changes {
		if topic := s.Topic(change.Resource.Name); change.Resource.Type == ops.TopicResource && (topic == nil || c.isReplaced(topic)) {
			undo.Kept = append(undo.Kept, change.Resource.String()+" has been deleted since")
			continue
		}
		// The last stage that was tried may not be the last that took effect.
		for attempt := h.Last(change); attempt != nil; attempt = attempt.Previous {
			if attempt.Action.Holds(s) {
				change.From = attempt.Action.(ops.SetConfig).To
			}
		}
		undo.Changes = append(undo.Changes, change)
	}
	undo.Kept = slices.Compact(undo.Kept)
	if len(c.Cuts) > 0 {
		undo.Kept = append(undo.Kept, "records that were deleted from "+ops.Some(slices.Sorted(maps.Keys(c.Cuts)))+" do not come back")
	}
	undo.foresee(ctx, live, s)
	return undo, nil
}

// foresee fills in what the changes cut, and reads the timestamps that the guards need.
func (c *Configure) foresee(ctx context.Context, cluster ops.Cluster, s *ops.Snapshot) []retention.Effect {
	effects := retention.Effects(s, c.Pending(s))
	c.Cuts, c.TopicIDs = map[string]retention.Cut{}, map[string]string{}
	for _, effect := range effects {
		if effect.Cut != retention.NoCut {
			c.Cuts[effect.Topic.Name] = effect.Cut
		}
		if effect.Topic.ID != "" {
			c.TopicIDs[effect.Topic.Name] = effect.Topic.ID
		}
	}
	c.Survey = c.survey(ctx, cluster, s, effects)
	return effects
}

// ConfigResult is what became of the changes to one resource.
type ConfigResult struct {
	Resource ops.Resource `json:"resource"`
	// Holds means that the cluster shows all of them.
	Holds  bool   `json:"as_planned"`
	Detail string `json:"detail"`
}

// Results returns each resource's result, the unfinished ones first. It reads the cluster unless the run has read everything back.
func (c Configure) Results(ctx context.Context, cluster ops.Cluster, h *History) ([]ConfigResult, error) {
	holds := func(ops.SetConfig) bool { return true }
	if !h.Finished(lastStage) {
		s, err := cluster.Observe(ctx, readBackScope(c.Changes))
		if err != nil {
			return nil, err
		}
		holds = func(change ops.SetConfig) bool { return change.Holds(s) }
	}
	var results []ConfigResult
	for _, change := range c.Changes {
		if len(results) == 0 || results[len(results)-1].Resource != change.Resource {
			results = append(results, ConfigResult{change.Resource, true, "already as planned"})
		}
		result, last := &results[len(results)-1], h.Last(change)
		switch shown := holds(change); {
		case !result.Holds || (shown && last == nil):
		case shown:
			result.Detail = "changed"
		case last == nil:
			result.Holds, result.Detail = false, "not changed"
		case last.Outcome == ops.Applied:
			result.Holds, result.Detail = false, "last set "+change.Key+" to "+ops.ShowValue(last.Action.(ops.SetConfig).To)
		default:
			result.Holds, result.Detail = false, string(last.Outcome)+": "+last.Reason
		}
	}
	rank := map[bool]int{true: 1}
	slices.SortStableFunc(results, func(a, b ConfigResult) int { return rank[a.Holds] - rank[b.Holds] })
	return results, nil
}

// Verify implements Procedure.
func (c Configure) Verify(s *ops.Snapshot, _ *History) []ops.Finding {
	return notShownBy(s, c.Changes...)
}
