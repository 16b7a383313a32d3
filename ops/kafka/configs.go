package kafka

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

const (
	// resourcesPerRequest keeps a reply small.
	resourcesPerRequest = 1000
	// keysPerRequest is the controller's cap on the records of one change.
	keysPerRequest = 10_000
)

var sources = map[kmsg.ConfigSource]ops.Source{
	kmsg.ConfigSourceDynamicTopicConfig:         ops.FromTopic,
	kmsg.ConfigSourceDynamicBrokerConfig:        ops.FromBroker,
	kmsg.ConfigSourceDynamicDefaultBrokerConfig: ops.FromBrokerDefault,
	kmsg.ConfigSourceStaticBrokerConfig:         ops.FromStatic,
	kmsg.ConfigSourceDefaultConfig:              ops.FromBuiltIn,
}

var configVersions = versions{1, 4}

func (r *reading) describeConfigs(resourceType kmsg.ConfigResourceType, names ...string) kmsg.Request {
	request := kmsg.NewPtrDescribeConfigsRequest()
	// A broker's own overrides are read from the synonyms: see settingsOf.
	request.IncludeSynonyms = r.scope.AllSettings || resourceType == kmsg.ConfigResourceTypeBroker
	for _, name := range names {
		resource := kmsg.DescribeConfigsRequestResource{ResourceType: resourceType, ResourceName: name}
		if !r.scope.AllSettings {
			resource.ConfigNames = ops.GuardKeys
		}
		request.Resources = append(request.Resources, resource)
	}
	return request
}

// settingsOf splits a description into the resource's own overrides and the values in force.
func settingsOf(described kmsg.DescribeConfigsResponseResource, own ops.Source) (ops.Configs, ops.Settings) {
	configs, settings := ops.Configs{}, make(ops.Settings, len(described.Configs))
	for _, entry := range described.Configs {
		setting := ops.Setting{Source: sources[entry.Source], Sensitive: entry.IsSensitive, ReadOnly: entry.ReadOnly}
		if !entry.IsSensitive {
			setting.Value = valueOf(entry.Value)
			for _, link := range entry.ConfigSynonyms {
				setting.Chain = append(setting.Chain, ops.Synonym{Key: link.Name, Value: valueOf(link.Value), Source: sources[link.Source]})
			}
			// A key can take its source from a synonym, and then it is not itself set.
			if setting.Source == own && entry.Value != nil && (len(setting.Chain) == 0 || setting.Chain[0].Key == entry.Name) {
				configs[entry.Name] = setting.Value
				// A broker names an override as the source a moment before it takes the new value, and
				// meanwhile gives the old one, such as the cluster's default. The synonym is never behind.
				if own == ops.FromBroker && len(setting.Chain) > 0 {
					configs[entry.Name] = setting.Chain[0].Value
				}
			}
		}
		settings[entry.Name] = setting
	}
	return configs, settings
}

func (r *reading) readTopicConfigs(ctx context.Context) {
	for names := range slices.Chunk(r.snapshot.TopicNames(), resourcesPerRequest) {
		response, err := askAny[*kmsg.DescribeConfigsResponse](ctx, r.Cluster, func() kmsg.Request {
			return r.describeConfigs(kmsg.ConfigResourceTypeTopic, names...)
		}, configVersions)
		if err != nil {
			r.miss(ops.PartTopicConfigs, "", err)
			return
		}
		for _, described := range response.Resources {
			if err := brokerError(described.ErrorCode, described.ErrorMessage); err != nil {
				r.miss(ops.PartTopicConfigs, described.ResourceName, err)
			} else if topic := r.visible[described.ResourceName]; topic != nil {
				topic.Configs, topic.Settings = settingsOf(described, ops.FromTopic)
			}
		}
	}
}

func (r *reading) readBrokerConfigs(ctx context.Context) {
	defaultsFrom := ops.NoLeader
	r.eachBroker(ops.PartBrokerConfigs, func(id ops.BrokerID, address string) error {
		response, err := send[*kmsg.DescribeConfigsResponse](ctx, r.Cluster, address,
			r.describeConfigs(kmsg.ConfigResourceTypeBroker, id.String(), ""), configVersions)
		if err != nil {
			return err
		}
		for _, described := range response.Resources {
			if err := brokerError(described.ErrorCode, described.ErrorMessage); err != nil {
				return err
			}
			r.write(func(s *ops.Snapshot) {
				if broker := s.Broker(id); described.ResourceName != "" {
					broker.Configs, broker.Settings = settingsOf(described, ops.FromBroker)
				} else if defaultsFrom == ops.NoLeader || id < defaultsFrom {
					defaultsFrom = id
					s.BrokerDefaults, _ = settingsOf(described, ops.FromBrokerDefault)
				}
			})
		}
		return nil
	})
}

func (c *Cluster) setConfigs(ctx context.Context, changes []ops.SetConfig) []error {
	failures := c.alterConfigs(ctx, changes, false)
	errs := make([]error, len(changes))
	for i, change := range changes {
		errs[i] = failures[change.Resource]
	}
	return errs
}

// ValidateConfigs implements ops.Live.
func (c *Cluster) ValidateConfigs(ctx context.Context, changes []ops.SetConfig) []ops.Result {
	failures := c.alterConfigs(ctx, changes, true)
	results := make([]ops.Result, len(changes))
	for i, change := range changes {
		results[i] = resultOf(failures[change.Resource])
	}
	return results
}

// alterConfigs makes the changes, atomically for each resource, and returns each resource's error.
func (c *Cluster) alterConfigs(ctx context.Context, changes []ops.SetConfig, validateOnly bool) map[ops.Resource]error {
	byResource := map[ops.Resource][]ops.SetConfig{}
	mostKeys := 1
	for _, change := range changes {
		byResource[change.Resource] = append(byResource[change.Resource], change)
		mostKeys = max(mostKeys, len(byResource[change.Resource]))
	}
	// A broker's own configs must go through that broker. The rest share requests.
	batches := map[int][]ops.Resource{}
	var shared []ops.Resource
	for resource := range maps.Keys(byResource) {
		if resource.Type == ops.BrokerResource {
			batches[len(batches)] = []ops.Resource{resource}
		} else {
			shared = append(shared, resource)
		}
	}
	for resources := range slices.Chunk(shared, max(1, min(resourcesPerRequest, keysPerRequest/mostKeys))) {
		batches[len(batches)] = resources
	}
	outcomes := make([]map[ops.Resource]error, len(batches))
	inParallel(batches, func(i int, resources []ops.Resource) {
		request := kmsg.NewPtrIncrementalAlterConfigsRequest()
		request.ValidateOnly = validateOnly
		for _, resource := range resources {
			request.Resources = append(request.Resources, alteration(resource, byResource[resource]))
		}
		outcomes[i] = c.sendAlterations(ctx, resources, request)
	})
	failures := map[ops.Resource]error{}
	for _, outcome := range outcomes {
		maps.Copy(failures, outcome)
	}
	return failures
}

func alteration(resource ops.Resource, changes []ops.SetConfig) kmsg.IncrementalAlterConfigsRequestResource {
	altered := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: resource.Name}
	if resource.Type == ops.TopicResource {
		altered.ResourceType = kmsg.ConfigResourceTypeTopic
	}
	for _, change := range changes {
		config := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: change.Key, Op: kmsg.IncrementalAlterConfigOpSet, Value: change.To}
		if change.To == nil {
			config.Op = kmsg.IncrementalAlterConfigOpDelete
		}
		altered.Configs = append(altered.Configs, config)
	}
	return altered
}

func (c *Cluster) sendAlterations(ctx context.Context, resources []ops.Resource, request kmsg.Request) map[ops.Resource]error {
	var response *kmsg.IncrementalAlterConfigsResponse
	var err error
	if first := resources[0]; first.Type == ops.BrokerResource {
		response, err = sendToBroker[*kmsg.IncrementalAlterConfigsResponse](ctx, c, first.Broker(), request, versions{0, 1})
	} else {
		response, err = sendToController(ctx, c, request, versions{0, 1}, func(*kmsg.IncrementalAlterConfigsResponse) int16 { return 0 })
	}
	failures := make(map[ops.Resource]error, len(resources))
	for _, resource := range resources {
		failures[resource] = orUnanswered(err)
	}
	if err != nil {
		return failures
	}
	for _, answer := range response.Resources {
		resource := ops.Resource{Type: ops.BrokerResource, Name: answer.ResourceName}
		if answer.ResourceType == kmsg.ConfigResourceTypeTopic {
			resource.Type = ops.TopicResource
		} else if answer.ResourceName == "" {
			resource.Type = ops.DefaultsResource
		}
		failures[resource] = brokerError(answer.ErrorCode, answer.ErrorMessage)
	}
	return failures
}
