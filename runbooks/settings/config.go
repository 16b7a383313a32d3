// Package settings holds the procedure that changes the settings of topics and brokers, retention among them.
package settings

import (
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"kops/ops"
	"kops/plans/configs"
	"kops/runbooks/engine"
)

// KindConfigure is the kind of Configure.
const KindConfigure engine.Kind = "configure"

// Findings about a plan to change settings.
var (
	CodeUnpreviewedLoss = ops.Define("unpreviewed-loss", ops.Rule{
		Title: "The change now does more than was previewed", Level: ops.Refuse, Unwaivable: true,
		Remedy: "Plan it again, to see and confirm what it does now.",
	})
	CodeConfigRejected = ops.Define("config-rejected", ops.Rule{
		Title: "Kafka would reject the change", Level: ops.Refuse, Unwaivable: true,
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
	Cuts    map[string]configs.Cut `json:"cuts,omitempty"`
	Staging Staging                `json:"staging,omitzero"`
	Survey  *configs.Survey        `json:"survey"`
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
			return configs.Sensitive(change.Key)
		}
	}
	if c.Survey == nil {
		c.Survey = &configs.Survey{Untimed: "the plan holds no timestamps"}
	}
	return c.Staging.check(c.Cuts)
}

// Kind implements Procedure.
func (Configure) Kind() engine.Kind { return KindConfigure }

// Brief implements Procedure.
func (c Configure) Brief() engine.Brief {
	brief := engine.Brief{Title: c.Title, Scope: configScope(c.Changes)}
	for _, topic := range slices.Sorted(maps.Keys(c.Cuts)) {
		brief.Irreversible = append(brief.Irreversible,
			engine.Irreversible{Name: topic, Consequence: c.Cuts[topic].String() + "; undo restores the setting, but not the data"})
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
	if slices.ContainsFunc(changes, func(change ops.SetConfig) bool { return configs.TopicKey(change.Resource.Type, change.Key) != "" }) {
		scope.Parts |= ops.PartTopicConfigs | ops.PartDisks | ops.PartOffsets | ops.PartGroups
	}
	if configs.ReachesAllTopics(changes) {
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
func (c Configure) Assess(s *ops.Snapshot) configs.Assessment {
	return configs.Assess(s, c.Pending(s), c.Survey)
}

// Preflight implements Procedure.
func (c Configure) Preflight(s *ops.Snapshot) []ops.Finding {
	pending := c.Pending(s)
	findings := append(ops.Guard(s, ops.Batch(pending), ops.Job{}), c.judge(s, pending)...)
	findings = append(findings, c.checkStages(s, pending)...)
	for _, kept := range c.Kept {
		findings = append(findings, engine.CodeNotUndone.On(kept, "%s", kept))
	}
	return findings
}

// judge assesses changes on fresh state, and holds them to what was confirmed.
func (c Configure) judge(s *ops.Snapshot, changes []ops.SetConfig) []ops.Finding {
	assessment := configs.Assess(s, changes, c.Survey)
	findings := assessment.Findings
	for _, effect := range assessment.Effects {
		name := effect.Topic.Name
		confirmed, previewed := c.Cuts[name]
		if !previewed {
			confirmed = configs.NoCut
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

// Refresh implements Refresher. Without it the guards still hold, but assume a greater loss the older the plan is.
func (c Configure) Refresh(ctx context.Context, cluster ops.Cluster, s *ops.Snapshot) engine.Procedure {
	if !c.Survey.AsOf.Equal(s.Time) || c.Survey.Untimed != "" {
		c.Survey = c.survey(ctx, cluster, s, configs.Effects(s, c.Pending(s)))
	}
	return c
}

func (c Configure) survey(ctx context.Context, cluster ops.Cluster, s *ops.Snapshot, effects []configs.Effect) *configs.Survey {
	var changing []configs.Effect
	for _, effect := range effects {
		if effect.Cut != configs.NoCut || effect.Rises() || effect.Before.Time != effect.After.Time {
			changing = append(changing, effect)
		}
	}
	return surveyEffects(ctx, cluster, s, changing, c.Cuts)
}

// CheckLive implements Procedure. It asks the brokers whether they would accept the changes.
func (c Configure) CheckLive(ctx context.Context, cluster ops.Cluster, dryRun engine.Review) ([]ops.Finding, error) {
	if dryRun.Actions == 0 && !dryRun.Refused {
		return nil, nil
	}
	var findings []ops.Finding
	for i, result := range cluster.Live().ValidateConfigs(ctx, c.Changes) {
		switch resource := c.Changes[i].Resource; {
		case result.Outcome == ops.Applied || (i > 0 && c.Changes[i-1].Resource == resource):
		case result.Outcome == ops.Rejected:
			findings = append(findings, CodeConfigRejected.On(resource.Name, "%s: %s", resource, result.Reason))
		default:
			findings = append(findings, ops.CodeUnchecked.On("validation/"+resource.Name, "could not validate the change to %s: %s", resource, result.Reason))
		}
	}
	return findings, nil
}

// planUndo plans a Configure. Taking back a rise is a fall, so it is planned like any other change.
func (c Configure) planUndo(ctx context.Context, live ops.Cluster, h *engine.History, inverses *engine.Inverses) (engine.Procedure, error) {
	changes := ops.Only[ops.SetConfig](inverses.Actions)
	slices.Reverse(changes)
	s, err := live.Observe(ctx, configScope(changes))
	if err != nil {
		return nil, err
	}
	undo := Configure{Title: inverses.Title}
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
	undo.previewLoss(ctx, live, s)
	return undo, nil
}

// previewLoss fills in what the changes cut, and reads the timestamps that the guards need.
func (c *Configure) previewLoss(ctx context.Context, cluster ops.Cluster, s *ops.Snapshot) []configs.Effect {
	effects := configs.Effects(s, c.Pending(s))
	c.Cuts, c.TopicIDs = map[string]configs.Cut{}, map[string]string{}
	for _, effect := range effects {
		if effect.Cut != configs.NoCut {
			c.Cuts[effect.Topic.Name] = effect.Cut
		}
		if effect.Topic.ID != "" {
			c.TopicIDs[effect.Topic.Name] = effect.Topic.ID
		}
	}
	c.Survey = c.survey(ctx, cluster, s, effects)
	return effects
}

// Verify implements Procedure.
func (c Configure) Verify(s *ops.Snapshot, _ *engine.History) []ops.Finding {
	return engine.NotShownBy(s, c.Changes...)
}

// Reach implements Procedure.
func (Configure) Reach() ops.Reach { return ops.EveryMove }

// CheckPlan implements Procedure.
func (c Configure) CheckPlan() error {
	return engine.CheckEach("changes", c.Changes, engine.CheckSetConfig)
}

// Cleanup implements Procedure.
func (c Configure) Cleanup() engine.Cleanup { return engine.Cleanup{Undo: c.planUndo} }
