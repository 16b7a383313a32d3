package main

import (
	"cmp"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/view"
	"kops/ops"
	"kops/plans"
	"kops/plans/configs"
	"kops/runbooks"
	"kops/runbooks/settings"
)

// resourceOptions choose whose settings a command is for.
type resourceOptions struct {
	topicOptions
	brokers  *cmdline.Value[[]ops.BrokerID]
	defaults *cmdline.Value[bool]
}

func declareResourceOptions(flags *cmdline.Set) resourceOptions {
	return resourceOptions{
		topicOptions: declareTopicOptions(flags, "the settings of these `TOPICS`, by name or glob"),
		brokers:      flags.Brokers("broker", "the settings of the brokers with these `IDS`", cmdline.Alias("brokers")),
		defaults:     flags.Switch("broker-defaults", "the defaults of all brokers"),
	}
}

func (o resourceOptions) resources(s *session) ([]ops.Resource, error) {
	if err := cmp.Or(
		cmdline.Require(o.topics, o.brokers, o.defaults),
		cmdline.Exclusive(o.topics, o.brokers, o.defaults),
		cmdline.Exclusive(o.exclude, o.brokers, o.defaults),
	); err != nil {
		return nil, err
	}
	switch {
	case o.topics.IsSet():
		return o.topicOptions.resources(s)
	case o.defaults.Get():
		return []ops.Resource{{Type: ops.DefaultsResource}}, nil
	}
	snapshot, err := s.observe(ops.Scope{Topics: []string{}})
	if err != nil {
		return nil, err
	}
	var resources []ops.Resource
	for _, id := range o.brokers.Get() {
		resources = append(resources, ops.OfBroker(id))
	}
	return resources, plans.CheckBrokers(snapshot, o.brokers.Get())
}

func describeConfigCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "config describe", Summary: "Show settings, and where each comes from", Argument: "[KEY...]",
		Example: "config describe --topic orders --all",
	})
	o, all := declareResourceOptions(c.Flags), c.Flags.Switch("all", "show inherited values too")
	return c.onCluster(func(s *session) error { return describeConfigs(s, o, all.Get()) })
}

func describeConfigs(s *session, o resourceOptions, inherited bool) error {
	keys, err := configs.ParseKeys(s.arguments)
	if err != nil {
		return err
	}
	resources, err := o.resources(s)
	if err != nil {
		return err
	}
	scope := scopeOfResources(resources)
	snapshot, err := s.observe(scope)
	if err != nil {
		return err
	}
	values, report := configs.ValuesOf(snapshot), view.ConfigReport{Findings: ops.AllAt(ops.Warn, ops.Unchecked(snapshot, scope.Parts))}
	for _, resource := range resources {
		if _, readable := snapshot.ConfigsOf(resource); readable {
			listed, err := values.List(resource, keys, inherited)
			if err != nil {
				return err
			}
			report.Resources = append(report.Resources, view.DescribedResource{Resource: resource, Settings: listed})
		} else if resource.Type == ops.BrokerResource && !snapshot.IsUp(resource.Broker()) {
			report.Findings = append(report.Findings, ops.CodeBrokerDown.OnBroker(resource.Broker(), "is down, so its settings cannot be read"))
		}
	}
	if err := show(s, report, func(p view.Page) { p.ShowSettings(report, inherited) }); err != nil || len(report.Resources) == len(resources) {
		return err
	}
	return exitFailed
}

// scopeOfResources reads every setting of the resources, and of the brokers behind them.
func scopeOfResources(resources []ops.Resource) ops.Scope {
	scope := ops.Scope{Parts: ops.PartBrokerConfigs, Topics: []string{}, AllSettings: true}
	for _, resource := range resources {
		if resource.Type == ops.TopicResource {
			scope.Parts, scope.Topics = scope.Parts|ops.PartTopicConfigs, append(scope.Topics, resource.Name)
		}
	}
	return scope
}

func setConfigCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "config set", Summary: "Set overrides, and leave the others alone", Argument: "KEY=VALUE...",
		About:   "A key that affects retention gets the preview and the guards of retention set. A sensitive key is refused.",
		Example: "config set --topic orders min.insync.replicas=2 --execute",
	})
	o := declareResourceOptions(c.Flags)
	return c.changing(func(s *session) (*proposal, error) {
		assignments, err := configs.ParseAssignments(s.arguments)
		if err != nil {
			return nil, err
		}
		return o.propose(s, assignments)
	}, dryRunFirst)
}

func deleteConfigCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "config delete", Summary: "Drop overrides, so that the values are inherited", Argument: "KEY...",
		About:   "The inherited value may keep less. Then it gets the preview and the guards of retention set.",
		Example: "config delete --topic orders retention.ms --execute",
	})
	o := declareResourceOptions(c.Flags)
	return c.changing(func(s *session) (*proposal, error) {
		keys, err := configs.ParseKeys(s.arguments)
		if err != nil {
			return nil, err
		}
		assignments := make([]configs.Assignment, len(keys))
		for i, key := range keys {
			assignments[i].Key = key
		}
		return o.propose(s, assignments)
	}, dryRunFirst)
}

func (o resourceOptions) propose(s *session, assignments []configs.Assignment) (*proposal, error) {
	resources, err := o.resources(s)
	if err != nil {
		return nil, err
	}
	title := "Change the settings of " + view.NameResources(resources)
	return s.proposeConfigs(settings.ConfigRequest{Title: title, Resources: resources, Assignments: assignments})
}

func (s *session) proposeConfigs(request settings.ConfigRequest) (*proposal, error) {
	snapshot, err := s.observe(request.Scope())
	if err != nil {
		return nil, err
	}
	plan, refusals, err := settings.PlanConfigure(s.ctx, s.operator.Cluster, snapshot, request)
	return proposalOf(plan, snapshot), cmp.Or(runbooks.Refusal(refusals...), err)
}
