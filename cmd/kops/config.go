package main

import (
	"slices"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/plans/retention"
	"kops/runbooks/engine"
	"kops/runbooks/settings"
)

func init() {
	resourceFlags := []flagSpec{
		{name: "topics", aliases: []string{"topic"}, kind: listFlag, usage: "the settings of these `TOPICS`, by name or glob"},
		excludeFlag,
		{name: "broker", aliases: []string{"brokers"}, kind: listFlag, usage: "the settings of the brokers with these `IDS`"},
		{name: "broker-defaults", kind: switchFlag, usage: "the defaults of all brokers"},
	}
	register(command{
		path: "config describe", summary: "Show settings, and where each comes from", argument: "[KEY...]",
		example: "config describe --topic orders --all",
		flags:   append(slices.Clone(resourceFlags), flagSpec{name: "all", kind: switchFlag, usage: "show inherited values too"}),
		run:     describeConfigs,
	}, command{
		path: "config set", summary: "Set overrides, and leave the others alone", argument: "KEY=VALUE...",
		about:   "A key that affects retention gets the preview and the guards of retention set. A sensitive key is refused.",
		example: "config set --topic orders min.insync.replicas=2 --execute",
		flags:   resourceFlags,
		plan: func(s *session) (*proposal, error) {
			assignments, err := retention.ParseAssignments(s.arguments)
			if err != nil {
				return nil, err
			}
			return s.planConfigs(assignments)
		},
	}, command{
		path: "config delete", summary: "Drop overrides, so that the values are inherited", argument: "KEY...",
		about:   "The inherited value may keep less. Then it gets the preview and the guards of retention set.",
		example: "config delete --topic orders retention.ms --execute",
		flags:   resourceFlags,
		plan: func(s *session) (*proposal, error) {
			keys, err := retention.ParseKeys(s.arguments)
			if err != nil {
				return nil, err
			}
			assignments := make([]retention.Assignment, len(keys))
			for i, key := range keys {
				assignments[i].Key = key
			}
			return s.planConfigs(assignments)
		},
	})

	liveChecks = append(liveChecks, func(s *session, run *engine.Run, review engine.Review) ([]ops.Finding, error) {
		if s.connection.cluster.Live() == nil || run.IsAborting() {
			return nil, nil
		}
		return run.Procedure.CheckLive(s.ctx, s.connection.cluster, review)
	})
}

func (s *session) configResources() ([]ops.Resource, error) {
	s.require("topics", "broker", "broker-defaults")
	s.exclusive("topics", "broker", "broker-defaults")
	s.exclusive("exclude", "broker", "broker-defaults")
	switch {
	case s.has("topics"):
		return s.topicResources()
	case s.has("broker-defaults"):
		return []ops.Resource{{Type: ops.DefaultsResource}}, s.mistake
	}
	ids := s.brokers("broker")
	snapshot, err := s.observe(ops.Scope{Topics: []string{}})
	if err != nil {
		return nil, err
	}
	resources := make([]ops.Resource, len(ids))
	for i, id := range ids {
		resources[i] = ops.OfBroker(id)
	}
	return resources, plans.CheckBrokers(snapshot, ids)
}

func nameResources(resources []ops.Resource) string {
	if len(resources) == 1 {
		return resources[0].String()
	}
	return ops.Count(len(resources), string(resources[0].Type))
}

func (s *session) planConfigs(assignments []retention.Assignment) (*proposal, error) {
	resources, err := s.configResources()
	if err != nil {
		return nil, err
	}
	return s.proposeConfigs(settings.ConfigRequest{Title: "Change the settings of " + nameResources(resources), Resources: resources, Assignments: assignments})
}

func (s *session) proposeConfigs(request settings.ConfigRequest) (*proposal, error) {
	snapshot, err := s.observe(request.Scope())
	if err != nil {
		return nil, err
	}
	plan, refusals, err := settings.PlanConfigure(s.ctx, s.connection.cluster, snapshot, request)
	if len(refusals) > 0 {
		return nil, refusedError{refusals}
	}
	return &proposal{procedure: plan, snapshot: snapshot}, err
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

type describedResource struct {
	Resource ops.Resource      `json:"resource"`
	Settings []retention.Value `json:"settings"`
}

type configReport struct {
	Resources []describedResource `json:"resources"`
	Findings  []ops.Finding       `json:"findings"`
}

func describeConfigs(s *session) error {
	keys, err := retention.ParseKeys(s.arguments)
	if err != nil {
		return err
	}
	resources, err := s.configResources()
	if err != nil {
		return err
	}
	scope := scopeOfResources(resources)
	snapshot, err := s.observe(scope)
	if err != nil {
		return err
	}
	values, report := retention.ValuesOf(snapshot), configReport{Findings: ops.AllAt(ops.Warn, ops.Unchecked(snapshot, scope.Parts))}
	for _, resource := range resources {
		if _, readable := snapshot.ConfigsOf(resource); readable {
			settings, err := values.List(resource, keys, s.has("all"))
			if err != nil {
				return err
			}
			report.Resources = append(report.Resources, describedResource{resource, settings})
		} else if resource.Type == ops.BrokerResource && !snapshot.IsUp(resource.Broker()) {
			report.Findings = append(report.Findings, ops.CodeBrokerDown.OnBroker(resource.Broker(), "is down, so its settings cannot be read"))
		}
	}
	if err := show(s, report, func() { s.showSettings(report) }); err != nil || len(report.Resources) == len(resources) {
		return err
	}
	return exitFailed
}

func (s *session) showSettings(report configReport) {
	shown := s.out.Shown(len(report.Resources), rowsShown)
	for _, described := range report.Resources[:shown] {
		s.out.Linef("%s", screen.Bold.Of("Settings of "+described.Resource.String()))
		if len(described.Settings) == 0 {
			s.out.Linef("  No overrides. --all shows the inherited values.")
		}
		for _, value := range described.Settings {
			s.out.Wrapf("  %s = %s", value.Key, showSetting(value))
		}
	}
	s.out.More("", len(report.Resources)-shown)
	if s.has("all") && s.connection.isSimulated() {
		s.out.Wrapf("A simulated cluster knows only its overrides, and the keys that kops reasons about.")
	}
	s.out.Findings(report.Findings)
}
