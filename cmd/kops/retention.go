package main

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"kops/cmd/kops/screen"
	"kops/ops"
	"kops/plans"
	"kops/plans/retention"
	"kops/runbooks/settings"
)

func init() {
	register(command{
		path: "retention show", summary: "Show what each topic keeps, and which limit binds",
		example: "retention show --topics 'orders*'",
		flags:   []flagSpec{topicsFlag, excludeFlag},
		run:     showRetention,
	}, command{
		path: "retention set", summary: "Change what topics keep, after seeing the loss or the growth",
		about:   "Each limit takes a value with a unit, unlimited, or inherit to drop the override.",
		example: "retention set --topics orders --time 14d --execute",
		flags: []flagSpec{
			topicsFlag, excludeFlag,
			{name: "time", usage: "keep records for `TIME`, such as 14d"},
			{name: "size", usage: "keep `SIZE` in each partition, such as 50GiB"},
			{name: "policy", usage: "the cleanup `POLICY`: delete, compact or compact,delete"},
			{name: "local-time", usage: "keep tiered records on the brokers for `TIME`"},
			{name: "local-size", usage: "keep `SIZE` of each tiered partition on the brokers"},
			{name: "step", usage: "lower the time in stages of `TIME`, such as 12h"},
			{name: "pause", usage: "wait `TIME` between stages (default: the brokers' check interval)"},
		},
		plan: planRetention,
	})
}

func planRetention(s *session) (*proposal, error) {
	s.require("topics")
	s.require("time", "size", "policy", "local-time", "local-size")
	request := settings.ConfigRequest{Step: s.duration("step"), Pause: s.duration("pause")}
	for _, limit := range [][2]string{{"time", ops.TimeKey}, {"size", ops.SizeKey}, {"local-time", ops.LocalTimeKey}, {"local-size", ops.LocalSizeKey}} {
		if flag, key := limit[0], limit[1]; s.has(flag) {
			value := parsed(&s.options, flag, func(text string) (ops.ConfigValue, error) { return retention.ParseLimit(key, text) })
			request.Assignments = append(request.Assignments, retention.Assignment{Key: key, Value: value})
		}
	}
	if s.has("policy") {
		request.Assignments = append(request.Assignments, retention.Assignment{Key: ops.PolicyKey, Value: parsed(&s.options, "policy", retention.ParsePolicy)})
	}
	for _, pair := range [][2]string{{"step", "time"}, {"pause", "step"}} {
		if flag, needed := pair[0], pair[1]; s.has(flag) && !s.has(needed) {
			s.failf("--%s needs --%s", flag, needed)
		} else if s.has(flag) && s.duration(flag) < time.Millisecond {
			s.failf("--%s must be more than 0", flag)
		}
	}
	var err error
	if request.Resources, err = s.topicResources(); err != nil {
		return nil, err
	}
	request.Title = "Change the retention of " + nameResources(request.Resources)
	return s.proposeConfigs(request)
}

// topicResources returns the selected topics. A glob passes over the internal ones, which must be named.
func (s *session) topicResources() ([]ops.Resource, error) {
	named := s.names("topics")
	snapshot, err := s.observe(ops.Scope{})
	if err != nil {
		return nil, err
	}
	topics, err := s.selectTopics(snapshot)
	if err != nil {
		return nil, err
	}
	var resources []ops.Resource
	for _, name := range topics {
		if !retention.IsInternal(snapshot.Topic(name)) || slices.Contains(named, name) {
			resources = append(resources, ops.OfTopic(name))
		}
	}
	if len(resources) == 0 && len(named) > 0 {
		return nil, plans.Invalid("no topic is selected; a glob leaves out internal topics, so give those by name")
	}
	return resources, nil
}

type retentionReport struct {
	AsOf     time.Time          `json:"as_of"`
	Untimed  string             `json:"untimed,omitempty"`
	Topics   []retention.Status `json:"topics"`
	Findings []ops.Finding      `json:"findings"`
}

func showRetention(s *session) error {
	resources, err := s.topicResources()
	if err != nil {
		return err
	}
	scope := scopeOfResources(resources)
	scope.Parts |= ops.PartDisks | ops.PartOffsets
	snapshot, err := s.observe(scope)
	if err != nil {
		return err
	}
	var topics []*ops.Topic
	for _, name := range scope.Topics {
		if topic := snapshot.Topic(name); topic != nil {
			topics = append(topics, topic)
		}
	}
	survey := settings.SurveyTopics(s.ctx, s.connection.cluster, snapshot, topics)
	report := retentionReport{AsOf: survey.AsOf, Untimed: survey.Untimed}
	report.Topics, report.Findings = retention.Statuses(snapshot, topics, survey)
	report.Findings = append(report.Findings, ops.AllAt(ops.Warn, ops.Unchecked(snapshot, scope.Parts))...)
	if err := show(s, report, func() { s.showStatuses(report) }); err != nil || len(report.Topics) == len(resources) {
		return err
	}
	return exitFailed
}

var sourceMarks = map[ops.Source]string{ops.FromTopic: "t", ops.FromBroker: "b", ops.FromBrokerDefault: "d", ops.FromStatic: "s", ops.FromBuiltIn: "k"}

func (s *session) showStatuses(report retentionReport) {
	const topicsShown = 50
	legend := map[string]bool{}
	cell := func(value retention.Value) string {
		mark := cmp.Or(sourceMarks[value.Source], "?")
		legend["("+mark+") "+cmp.Or(string(value.Source), "unknown")] = true
		if value.Varies {
			mark, legend["(*) differs between brokers"] = mark+"*", true
		}
		return cmp.Or(value.Human, value.Value, "none") + " (" + mark + ")"
	}
	table := screen.NewTable("TOPIC", "POLICY", "TIME", "SIZE", ">ON DISK", ">OLDEST", "BINDS")
	shown := s.out.Shown(len(report.Topics), topicsShown)
	for _, status := range report.Topics[:shown] {
		oldest := "?"
		if status.OldestAgeMs != nil {
			oldest = status.OldestAgeMs.Roughly()
		} else if status.Empty {
			oldest = "empty"
		}
		table.Row(status.Topic, cell(status.Policy), cell(status.Time), cell(status.Size), retention.Bytes(status.DiskBytes), oldest, status.Binds)
		if status.Tiered {
			table.Row("", "local", cell(status.LocalTime), cell(status.LocalSize))
		}
	}
	s.out.Table(table)
	s.out.More("  ", len(report.Topics)-shown)
	s.out.Blank()
	if shown > 0 {
		s.out.Wrapf("  Set by: %s.", strings.Join(slices.Sorted(maps.Keys(legend)), ", "))
		s.out.Wrapf("  SIZE is per partition. ON DISK counts all replicas.")
	}
	if slices.ContainsFunc(report.Topics, func(status retention.Status) bool { return status.Tiered }) {
		s.out.Wrapf("  ON DISK leaves out remote storage, whose size Kafka does not report.")
	}
	if report.Untimed != "" {
		s.out.Wrapf("  Ages are unknown: %s.", report.Untimed)
	}
	s.out.Findings(report.Findings)
}
