package main

import (
	"slices"

	"kops/cmd/kops/internal/cmdline"
	"kops/ops"
	"kops/plans"
	"kops/plans/configs"
)

// topicOptions choose topics by name or glob.
type topicOptions struct{ topics, exclude *cmdline.Value[[]string] }

const onlyTheseTopics = "only these `TOPICS`, by name or glob"

func declareTopics(flags *cmdline.Set, usage string) *cmdline.Value[[]string] {
	return flags.Names("topics", usage, cmdline.Alias("topic"), cmdline.Is(cmdline.NamesTopics))
}

func declareTopicOptions(flags *cmdline.Set, usage string) topicOptions {
	return topicOptions{declareTopics(flags, usage), flags.Names("exclude", "leave out these `TOPICS`")}
}

func (o topicOptions) selectIn(snapshot *ops.Snapshot) ([]string, error) {
	return plans.SelectTopics(snapshot, o.topics.Get(), o.exclude.Get())
}

// resources returns the selected topics. A glob passes over the internal ones, which must be named.
func (o topicOptions) resources(s *session) ([]ops.Resource, error) {
	snapshot, err := s.observe(ops.Scope{})
	if err != nil {
		return nil, err
	}
	selected, err := o.selectIn(snapshot)
	if err != nil {
		return nil, err
	}
	var resources []ops.Resource
	for _, name := range selected {
		if !configs.IsInternal(snapshot.Topic(name)) || slices.Contains(o.topics.Get(), name) {
			resources = append(resources, ops.OfTopic(name))
		}
	}
	if len(resources) == 0 && o.topics.IsSet() {
		return nil, plans.Invalid("no topic is selected; a glob leaves out internal topics, so give those by name")
	}
	return resources, nil
}

func declareOneTopic(flags *cmdline.Set, usage string) *cmdline.Value[string] {
	return flags.Text("topic", usage, cmdline.Is(cmdline.NamesTopics))
}

// observeTopic reads the topic that a flag names.
func (s *session) observeTopic(flag *cmdline.Value[string], parts ops.Part) (*ops.Snapshot, *ops.Topic, error) {
	if err := cmdline.Require(flag); err != nil {
		return nil, nil, err
	}
	name := flag.Get()
	snapshot, err := s.observe(ops.Scope{Parts: parts, Topics: []string{name}, AllSettings: true})
	if err == nil && snapshot.Topic(name) == nil {
		// Only a wider read knows which name may have been meant.
		if snapshot, err = s.observe(ops.Scope{}); err == nil {
			err = plans.UnknownTopic(snapshot, name)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	return snapshot.About(name), snapshot.Topic(name), nil
}
