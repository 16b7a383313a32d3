package ops

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// KindCreateTopic is the kind of CreateTopic.
var KindCreateTopic = defineKind("create-topic", guardEach(CreateTopic.guard))

// Findings about new topics.
var (
	CodeTopicDiffers = Define("topic-differs", Rule{
		Title: "The topic exists, and is not as asked", Level: Refuse, Unwaivable: true,
		Remedy: "Choose another name, or change it with kops topic add-partitions, config set or reassign generate.",
	})
	CodeNameCollides = Define("name-collides", Rule{
		Title: "The name collides with another topic's", Level: Refuse, Unwaivable: true,
		Remedy: "Kafka's metrics do not tell '.' from '_'. Choose another name.",
	})
	CodeFactorBelowMinISR = Define("factor-below-min-isr", Rule{
		Title: "The replication factor is below min ISR", Level: Refuse,
		Remedy: "Raise --replication-factor, or pass a lower --set min.insync.replicas=N.",
	})
)

// guardEach makes a guard for actions that have no joint effect.
func guardEach[A Action](guard func(A, *Snapshot) []Finding) func(*Snapshot, []A, Job) []Finding {
	return func(s *Snapshot, batch []A, _ Job) (findings []Finding) {
		for _, action := range batch {
			findings = append(findings, guard(action, s)...)
		}
		return findings
	}
}

var (
	legalTopicName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)
	// kafkasOwnTopics are made by the brokers, with the shape that they need.
	kafkasOwnTopics = []string{"__consumer_offsets", "__transaction_state", "__share_group_state", "__cluster_metadata", "__remote_log_metadata"}
)

// CheckTopicName says why a name cannot be given to a new topic.
func CheckTopicName(name string) error {
	const longest = 249
	switch {
	case !legalTopicName.MatchString(name) || name == "." || name == "..":
		return fmt.Errorf("%q is not a topic name: Kafka takes ASCII letters, digits, '.', '_' and '-', and not . or .. alone", name)
	case len(name) > longest:
		return fmt.Errorf("the topic name has %d characters, and Kafka takes at most %d", len(name), longest)
	case slices.Contains(kafkasOwnTopics, name):
		return fmt.Errorf("%s is Kafka's own topic, which the brokers create", name)
	}
	return nil
}

// NamesCollide reports whether Kafka's metrics would take two topic names for one.
func NamesCollide(a, b string) bool {
	return strings.ReplaceAll(a, ".", "_") == strings.ReplaceAll(b, ".", "_")
}

// IsKafkasOwn reports whether the brokers keep their own state in the topic. They do not mark every such one as internal.
func (t *Topic) IsKafkasOwn() bool { return t.Internal || slices.Contains(kafkasOwnTopics, t.Name) }

// CreateTopic creates a topic, and leaves its placement to the controller.
type CreateTopic struct {
	Topic      string  `json:"topic"`
	Partitions int     `json:"partitions"`
	Factor     int     `json:"replication_factor"`
	Configs    Configs `json:"configs,omitempty"`
}

// Kind implements Action.
func (CreateTopic) Kind() Kind { return KindCreateTopic }

// Subject implements Action.
func (c CreateTopic) Subject() string { return "topic " + c.Topic }

func (c CreateTopic) String() string {
	return fmt.Sprintf("create topic %s with %s and replication factor %d", c.Topic, Count(c.Partitions, "partition"), c.Factor)
}

// Holds implements Action.
func (c CreateTopic) Holds(s *Snapshot) bool {
	topic := s.Topic(c.Topic)
	return topic != nil && len(c.differences(s, topic)) == 0
}

// Inverse implements Action. There is none: a topic may hold records from its first moment.
func (CreateTopic) Inverse() Action { return nil }

// needs leaves out topic configs, so that other topics' need not be readable. Those of a topic that exists are asked for by differences.
func (c CreateTopic) needs() need {
	need := need{everyTopic: true, allSettings: true}
	if c.Configs.Value(MinISRKey) == nil {
		need.parts = PartBrokerConfigs
	}
	return need
}

// differences says how an existing topic is not as asked. A value that it inherits is as good as its own.
func (c CreateTopic) differences(s *Snapshot, topic *Topic) []Finding {
	var findings []Finding
	differs := func(format string, args ...any) {
		findings = append(findings, CodeTopicDiffers.On(c.Topic, "topic %s has %s", c.Topic, fmt.Sprintf(format, args...)))
	}
	if len(topic.Partitions) != c.Partitions {
		differs("%s, not %d", Count(len(topic.Partitions), "partition"), c.Partitions)
	}
	if i := slices.IndexFunc(topic.Partitions, func(p Partition) bool { return len(p.Target()) != c.Factor }); i >= 0 {
		differs("replication factor %d, not %d", len(topic.Partitions[i].Target()), c.Factor)
	}
	if unread := Unchecked(s.About(c.Topic), PartTopicConfigs); len(unread) > 0 {
		return append(findings, unread...)
	}
	for _, key := range slices.Sorted(maps.Keys(c.Configs)) {
		if value := topic.Settings[key].Value; !sameSetting(key, &value, c.Configs.Value(key)) {
			differs("%s=%s, not %s", key, value, c.Configs[key])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(topic.Configs)) {
		if c.Configs.Value(key) == nil && !IsThrottleKey(key) {
			differs("%s=%s, which was not asked for", key, topic.Configs[key])
		}
	}
	return findings
}

// About returns the snapshot without the gaps in other topics' configs and offsets, which a change to these does not need.
func (s *Snapshot) About(topics ...string) *Snapshot {
	narrowed := *s
	narrowed.Gaps = slices.DeleteFunc(slices.Clone(s.Gaps), func(gap Gap) bool {
		topic := gap.Subject
		if gap.Part == PartOffsets {
			topic = topic[:max(0, strings.LastIndex(topic, "-"))]
		}
		return gap.Part&(PartTopicConfigs|PartOffsets) != 0 && topic != "" && !slices.Contains(topics, topic)
	})
	return &narrowed
}

// InheritedMinISR returns the min ISR of a topic that sets none. Where brokers differ, it is the highest.
func (s *Snapshot) InheritedMinISR() int {
	highest, _ := strconv.Atoi(s.BrokerDefaults[MinISRKey])
	for _, broker := range s.Brokers {
		own, _ := strconv.Atoi(broker.Settings[MinISRKey].Value)
		highest = max(highest, own)
	}
	return max(1, highest)
}

// MinISR returns the min ISR that the topic would have, or 0 if what it sets is no count.
func (c CreateTopic) MinISR(s *Snapshot) int {
	text, set := c.Configs[MinISRKey]
	if !set {
		return s.InheritedMinISR()
	}
	count, _ := strconv.Atoi(strings.TrimSpace(text))
	return max(0, count)
}

func (c CreateTopic) guard(s *Snapshot) []Finding {
	if topic := s.Topic(c.Topic); topic != nil {
		return c.differences(s, topic)
	}
	minISR := c.MinISR(s)
	if err := CheckTopicName(c.Topic); err != nil {
		return []Finding{CodeInvalidPlan.On(c.Topic, "%v", err)}
	}
	if min(c.Partitions, c.Factor, minISR) < 1 {
		return []Finding{CodeInvalidPlan.On(c.Topic, "the partitions, replication factor and min ISR of topic %s must be whole numbers of 1 or more", c.Topic)}
	}
	findings := guardNewPartitions(s, c.Topic, c.Partitions, c.Factor)
	for _, other := range s.Topics {
		if NamesCollide(other.Name, c.Topic) {
			findings = append(findings, CodeNameCollides.On(c.Topic, "%s collides with topic %s", c.Topic, other.Name))
		}
	}
	shape := fmt.Sprintf("topic %s would have replication factor %d and min ISR %d", c.Topic, c.Factor, minISR)
	switch {
	case c.Factor < minISR:
		findings = append(findings, CodeFactorBelowMinISR.On(c.Topic, "%s", shape))
	case c.Factor == minISR:
		findings = append(findings, CodeNoTolerance.On(c.Topic, "%s", shape).
			WithRemedy("A replication factor above min ISR keeps it writable while a broker restarts."))
	}
	return findings
}
