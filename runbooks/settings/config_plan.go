package settings

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"kops/ops"
	"kops/plans"
	"kops/plans/configs"
)

// CodeStaticConfig refuses a key that a running broker cannot change.
var CodeStaticConfig = ops.Define("static-config", ops.Rule{
	Title: "A running broker cannot change this setting", Level: ops.Refuse, Unwaivable: true,
	Remedy: "Edit each broker's properties file, then roll the cluster with kops restart.",
})

// ConfigRequest asks for the same assignments on each of some resources.
type ConfigRequest struct {
	Title       string
	Resources   []ops.Resource
	Assignments []configs.Assignment
	// Step, if set, lowers the time limit in stages. Pause, between them, defaults to the brokers' check interval.
	Step, Pause time.Duration
}

// Scope returns what PlanConfigure must see.
func (r ConfigRequest) Scope() ops.Scope { return configScope(r.changes(&ops.Snapshot{})) }

func (r ConfigRequest) changes(s *ops.Snapshot) []ops.SetConfig {
	var changes []ops.SetConfig
	for _, resource := range r.Resources {
		configs, _ := s.ConfigsOf(resource)
		for _, assignment := range r.Assignments {
			changes = append(changes, ops.SetConfig{Resource: resource, Key: assignment.Key, From: configs.Value(assignment.Key), To: assignment.Value})
		}
	}
	return changes
}

// PlanConfigure plans a request on a snapshot of its Scope. It returns findings instead when there is nothing that could be planned.
func PlanConfigure(ctx context.Context, cluster ops.Cluster, s *ops.Snapshot, r ConfigRequest) (Configure, []ops.Finding, error) {
	if len(r.Resources) == 0 || len(r.Assignments) == 0 {
		return Configure{}, nil, plans.Invalid("nothing is selected")
	}
	// Without the present values there is no telling what a key is, or what to put back.
	if unseen := ops.Guard(s, ops.Batch(r.changes(s)), ops.Job{}); slices.ContainsFunc(r.Resources, func(resource ops.Resource) bool {
		_, readable := s.ConfigsOf(resource)
		return !readable
	}) && len(unseen) > 0 {
		return Configure{}, unseen, nil
	}
	topic := s.Topic(r.Resources[0].Name)
	rehearsed := r.Resources[0].Type == ops.TopicResource && topic != nil && topic.Rehearsed
	describedByBroker := cluster.Live() != nil && !rehearsed
	if refusals, err := r.checkKeys(configs.ValuesOf(s).Settings(r.Resources[0]), describedByBroker); err != nil || len(refusals) > 0 {
		return Configure{}, refusals, err
	}
	plan := Configure{Title: r.Title, Changes: r.changes(s)}
	effects := plan.previewLoss(ctx, cluster, s)
	if r.Step == 0 {
		return plan, nil, nil
	}
	return plan, nil, plan.stage(s, effects, r)
}

// commonStaticKeys stands in for the broker's own word on a simulated cluster.
var commonStaticKeys = []string{
	"log.retention.hours", "log.retention.minutes", "log.retention.check.interval.ms", "log.roll.hours", "log.dirs", "log.dir",
	"broker.id", "node.id", "broker.rack", "process.roles", "auto.create.topics.enable", "auto.leader.rebalance.enable",
	"delete.topic.enable", "default.replication.factor", "num.partitions", "inter.broker.protocol.version", "offsets.retention.minutes",
}

var listenerPrefix = regexp.MustCompile(`^listener\.name\.[^.]+\.`)

// checkKeys judges the keys by the resource's description, and puts the values into their stored form.
// A broker accepts any key at all, and from then on hides its value, so a typo is caught here.
func (r *ConfigRequest) checkKeys(known ops.Settings, live bool) (refusals []ops.Finding, err error) {
	resource := r.Resources[0]
	r.Assignments = slices.Clone(r.Assignments)
	for i, assignment := range r.Assignments {
		key, ofBroker := assignment.Key, resource.Type != ops.TopicResource
		base := listenerPrefix.ReplaceAllString(key, "")
		setting, described := known[base]
		inheritance, ofTopics := ops.TopicKeys[key]
		switch {
		case ops.IsSensitiveKey(key) || setting.Sensitive:
			return nil, configs.Sensitive(key)
		case slices.ContainsFunc(r.Assignments[:i], func(earlier configs.Assignment) bool { return earlier.Key == key }):
			return nil, plans.Invalid("%s is given twice", key)
		case ofBroker && slices.Contains(ops.RateKeys, key):
		case ofBroker && ofTopics && len(inheritance.BrokerKeys) > 0 && inheritance.BrokerKeys[0] != key:
			return nil, plans.Invalid("%s is a topic's key; a broker's is %s", key, inheritance.BrokerKeys[0])
		case !ofBroker && !ofTopics && configs.TopicKey(ops.BrokerResource, key) != "":
			return nil, plans.Invalid("%s is a broker's key; a topic's is %s", key, configs.TopicKey(ops.BrokerResource, key))
		case live && !described:
			return nil, plans.Invalid("there is no setting %q for %s%s", key, resource, ops.DidYouMean(key, slices.Sorted(maps.Keys(known))))
		case ofBroker && ((setting.ReadOnly && base == key) || (!live && slices.Contains(commonStaticKeys, key))):
			refusals = append(refusals, staticKey(key))
			continue
		}
		if assignment.Value != nil {
			stored, err := configs.Stored(resource.Type, key, *assignment.Value)
			if err != nil {
				return nil, err
			}
			r.Assignments[i].Value = &stored
		}
	}
	return refusals, nil
}

func staticKey(key string) ops.Finding {
	finding := CodeStaticConfig.On(key, "%s is read only when a broker starts", key)
	if topicKey := configs.TopicKey(ops.BrokerResource, key); topicKey != "" {
		finding.Detail += "; " + ops.TopicKeys[topicKey].BrokerKeys[0] + " overrides it, and can be changed now"
	}
	return finding
}

func (c *Configure) stage(s *ops.Snapshot, effects []configs.Effect, r ConfigRequest) error {
	step := configs.Limit(r.Step.Milliseconds())
	c.Staging = Staging{StepMs: step, PauseMs: r.Pause.Milliseconds(), FromMs: map[string]configs.Limit{}}
	if r.Pause == 0 {
		c.Staging.PauseMs = checkIntervalMs(s)
	}
	for _, effect := range effects {
		name, from := effect.Topic.Name, effect.Before.Time
		switch {
		case effect.Cut.Size >= 0:
			return plans.Invalid("--step lowers only the time, and the size limit of topic %s would fall at once; change that separately", name)
		case effect.Cut.Time < 0:
			continue
		case from < 0 || !effect.Before.Deletes:
			age, known := c.Survey.Age(name)
			if !known && c.Survey.Untimed != "" {
				return plans.Invalid("topic %s has no time limit to step down from, and the age of its records is unknown: %s", name, c.Survey.Untimed)
			}
			from = effect.Cut.Time + (max(0, age-effect.Cut.Time)+step-1)/step*step
		}
		c.Staging.FromMs[name] = from
	}
	return c.Staging.check(c.Cuts)
}

// checkIntervalMs returns how long the slowest broker may take to act on a new limit.
func checkIntervalMs(s *ops.Snapshot) (longest int64) {
	const builtIn = 300_000
	for _, broker := range configs.Described(s) {
		if interval, err := strconv.ParseInt(broker.Settings["log.retention.check.interval.ms"].Value, 10, 64); err == nil {
			longest = max(longest, interval)
		}
	}
	if longest == 0 {
		return builtIn
	}
	return longest
}
