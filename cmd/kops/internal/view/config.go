package view

import (
	"cmp"
	"slices"
	"strings"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/plans/configs"
	"kops/runbooks/settings"
)

// DescribedResource is a topic or a broker with its settings.
type DescribedResource struct {
	Resource ops.Resource    `json:"resource"`
	Settings []configs.Value `json:"settings"`
}

// ConfigReport is what config describe prints.
type ConfigReport struct {
	Resources []DescribedResource `json:"resources"`
	Findings  []ops.Finding       `json:"findings"`
}

// ShowSettings draws the settings of each resource, with the inherited ones if asked.
func (p Page) ShowSettings(report ConfigReport, inherited bool) {
	for described := range screen.First(p.Printer, rowsShown, "", report.Resources) {
		p.Linef("%s", screen.Bold.Of("Settings of "+described.Resource.String()))
		if len(described.Settings) == 0 {
			p.Linef("  No overrides. --all shows the inherited values.")
		}
		for _, value := range described.Settings {
			p.Wrapf("  %s = %s", value.Key, showSetting(value))
		}
	}
	if inherited && p.Simulated {
		p.Wrapf("A simulated cluster knows only its overrides, and the keys that kops reasons about.")
	}
	p.Findings(report.Findings)
}

// NameResources names a few resources, and counts the rest.
func NameResources(resources []ops.Resource) string {
	if len(resources) == 1 {
		return resources[0].String()
	}
	return ops.Count(len(resources), string(resources[0].Type))
}

// settingChange is one key of one resource, as it is in force before and after.
type settingChange struct {
	Resource ops.Resource  `json:"resource"`
	Before   configs.Value `json:"before"`
	After    configs.Value `json:"after"`
}

type configDetails struct {
	Changes []settingChange `json:"changes"`
	configs.Assessment
}

// showSetting writes a value for people, then as it is stored and where it comes from.
func showSetting(value configs.Value) string {
	source := string(value.Source)
	if value.Varies {
		source += ", differs between brokers"
	}
	if value.Static {
		source += ", needs a restart"
	}
	switch {
	case value.Source == "":
		return "unset"
	case value.Sensitive:
		return "[hidden] (" + source + ")"
	case value.Human != "":
		return value.Human + " (" + value.Value + ", " + source + ")"
	}
	return cmp.Or(value.Value, `""`) + " (" + source + ")"
}

// showSettingChanges shows each distinct change once, with the resources that it is made to.
func (p Page) showSettingChanges(changes []settingChange) {
	var distinct [][2]configs.Value
	resources := map[[2]configs.Value][]ops.Resource{}
	for _, change := range changes {
		pair := [2]configs.Value{change.Before, change.After}
		if resources[pair] == nil {
			distinct = append(distinct, pair)
		}
		resources[pair] = append(resources[pair], change.Resource)
	}
	if len(distinct) == 0 {
		p.Linef("  No setting differs.")
	}
	for pair := range screen.First(p.Printer, rowsShown, "  ", distinct) {
		key, unit := pair[0].Key, ""
		if strings.HasSuffix(key, ops.SizeKey) {
			unit = ", per partition"
		}
		p.Wrapf("  %s of %s%s", screen.Bold.Of(key), p.listResources(resources[pair]), unit)
		p.Wrapf("    %s", screen.Bad.Of("- "+showSetting(pair[0])))
		p.Wrapf("    %s", screen.Good.Of("+ "+showSetting(pair[1])))
	}
}

func (p Page) listResources(resources []ops.Resource) string {
	if len(resources) == 1 {
		return resources[0].String()
	}
	names := make([]string, len(resources))
	for i, resource := range resources {
		names[i] = resource.Name
	}
	if p.Verbose {
		return NameResources(resources) + " (" + strings.Join(names, ", ") + ")"
	}
	return NameResources(resources) + " (" + ops.Some(names) + ")"
}

func configPreview(plan settings.Configure, snapshot *ops.Snapshot) Preview {
	details, values := configDetails{Assessment: plan.Assess(snapshot)}, configs.ValuesOf(snapshot)
	for _, change := range plan.Pending(snapshot) {
		before, after := values.Now(change.Resource, change.Key), values.With(change.Resource, change.Key, change.To)
		details.Changes = append(details.Changes, settingChange{change.Resource, before, after})
	}
	draw := func(p Page) {
		p.showSettingChanges(details.Changes)
		if configs.ReachesAllTopics(plan.Changes) {
			p.Wrapf("  It reaches %s with no override.", ops.Count(len(details.Effects), "topic"))
		}
		if p.Simulated {
			p.Wrapf("  No broker has validated this, since the cluster is simulated.")
		}
		p.showLosses(details.Assessment)
		p.showGrowth(details.Assessment)
	}
	return Preview{draw: draw, details: detailsOf(details)}
}

// ConfigResults is what became of each resource's changes.
type ConfigResults struct {
	Type    string                  `json:"type"`
	Results []settings.ConfigResult `json:"results"`
}

// ShowConfigResults lists the resources, the unfinished ones first.
func (p Page) ShowConfigResults(results []settings.ConfigResult) {
	for result := range screen.First(p.Printer, rowsShown, "  ", results) {
		mark := screen.Cross
		if result.Holds {
			mark = screen.Tick
		}
		p.Wrapf("  %s %s: %s", mark, result.Resource, result.Detail)
	}
	finished := slices.DeleteFunc(slices.Clone(results), func(result settings.ConfigResult) bool { return !result.Holds })
	if len(results) > 1 {
		p.Linef("  %d of %d are as planned.", len(finished), len(results))
	}
}
