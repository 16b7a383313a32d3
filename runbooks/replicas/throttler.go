package replicas

import (
	"cmp"
	"maps"
	"slices"

	"kops/ops"
	"kops/runbooks/engine"
)

// Findings about a run's throttles.
var (
	CodeThrottleChanged = ops.Define("throttle-changed", ops.Rule{
		Title: "Someone changed the throttle", Level: ops.Warn,
		Remedy: "The run goes on at the new rate, and still restores what was there before it began.",
	})
	CodeThrottleLeft = ops.Define("throttle-left", ops.Rule{
		Title: "Throttles could not be restored", Level: ops.Wait,
		Remedy: "When the broker is up and nothing is moving, resume the run. If it is closed, run kops reassign throttle --clear --brokers ID.",
	})
)

// The keys of a throttler's notes.
var (
	rateNote     = engine.DefineNote[ops.Rate]("throttle-rate")
	baselineNote = engine.DefineNote[baseline]("throttle-before")
	dirRateNote  = engine.DefineNote[ops.Rate]("throttle-log-dir-rate")
)

// baseline is a broker's or a topic's throttle configs from before the run touched them.
type baseline struct {
	Resource ops.Resource `json:"resource"`
	Configs  ops.Configs  `json:"configs,omitempty"`
	// TopicID is that of the topic that had the Configs. A later one of the same name has a baseline of its own.
	TopicID string `json:"topic_id,omitempty"`
	// Ours holds, for each list, the entries that the run's moves may add. Only they are ever removed.
	Ours map[string]string `json:"ours,omitempty"`
	// InUse marks a broker whose rates were throttling someone else's moves. They get them back as soon as the run is over.
	InUse bool `json:"in_use,omitzero"`
	// Restored marks a broker that is done with. If the run needs it again, its baseline is read afresh.
	Restored bool `json:"restored,omitzero"`

	parsed map[string]ops.ReplicaList
}

func (b *baseline) note() engine.Note { return baselineNote.For(b.Resource.String()).New(*b) }

func brokerBaselines(h *engine.History) []baseline {
	return slices.DeleteFunc(baselineNote.All(h), func(before baseline) bool { return before.Resource.Type != ops.BrokerResource })
}

// Throttler sets, keeps and restores a run's throttles.
type Throttler struct {
	pace Pace
	// rate is the operator's latest wish, and inForce that rate after any backing off.
	rate, inForce ops.Rate
	// active is false for an unthrottled run, until someone gives it a rate.
	active bool
	// overruled means that the operator set a rate during trouble, which is then not lowered.
	overruled bool

	// before is nil until it has been loaded from the history.
	before map[ops.Resource]*baseline
	rates  map[ops.BrokerID]*brokerRates
	lists  map[string]*topicLists
	// unclaimed holds each topic's moves until its baseline records their entries.
	unclaimed map[string][]ops.Move
}

// brokerRates is what a throttler knows of one broker's rates.
type brokerRates struct {
	// expected holds the values that are the run's own doing, and not yet known to be replaced.
	expected map[string][]ops.ConfigValue
	// shown is the rate that was last read back.
	shown ops.Rate
}

// NewThrottler returns a Throttler, which loads what it needs from the history when first used.
func NewThrottler(pace Pace) *Throttler {
	return &Throttler{
		pace: pace, rate: pace.Throttle, inForce: pace.Throttle, active: pace.Throttle != ops.Unlimited || pace.LogDirThrottle != 0,
		rates: map[ops.BrokerID]*brokerRates{}, lists: map[string]*topicLists{}, unclaimed: map[string][]ops.Move{},
	}
}

func (t *Throttler) load(h *engine.History) {
	if t.before != nil {
		return
	}
	t.before = map[ops.Resource]*baseline{}
	for _, before := range baselineNote.All(h) {
		if !before.Restored {
			t.before[before.Resource] = &before
		}
	}
	if rate, noted := dirRateNote.Latest(h); noted {
		t.pace.LogDirThrottle = rate
	}
	if rate, noted := rateNote.Latest(h); noted {
		t.rate, t.inForce, t.active = rate, rate, t.active || rate != ops.Unlimited
	}
}

// rememberBrokers journals the rates of the live brokers before the first change to them.
func (t *Throttler) rememberBrokers(d *engine.Decision, s *ops.Snapshot, brokers []*ops.Broker) {
	var inUse map[ops.BrokerID]bool
	for _, broker := range brokers {
		resource := ops.OfBroker(broker.ID)
		if before := t.before[resource]; before != nil {
			before.forgetCleared(d, broker)
			continue
		}
		if inUse == nil {
			inUse = throttledBrokers(s)
		}
		before := &baseline{Resource: resource, Configs: onlyThrottles(broker.Configs)}
		before.InUse = inUse[broker.ID] && len(before.Configs) > 0
		t.before[resource], d.Notes = before, append(d.Notes, before.note())
	}
}

// forgetCleared drops the rates of someone else's moves once their owner has removed them, or the run would bring them back for good.
func (b *baseline) forgetCleared(d *engine.Decision, broker *ops.Broker) {
	count := len(b.Configs)
	maps.DeleteFunc(b.Configs, func(key, _ string) bool { return b.InUse && broker.Configs.Value(key) == nil })
	if len(b.Configs) < count {
		d.Notes = append(d.Notes, b.note())
	}
}

func onlyThrottles(configs ops.Configs) ops.Configs {
	throttles := maps.Clone(configs)
	maps.DeleteFunc(throttles, func(key, _ string) bool { return !ops.IsThrottleKey(key) })
	return throttles
}

// holdRates sets the rate on the live brokers, and keeps it there until the
// last move ends. A rate that someone else sets becomes the run's.
func (t *Throttler) holdRates(d *engine.Decision, s *ops.Snapshot, h *engine.History, brokers map[ops.BrokerID]bool, halvings int) {
	if !rateNote.Exists(h) && len(brokers) > 0 {
		d.Notes = append(d.Notes, rateNote.New(t.rate))
	}
	t.overruled = t.overruled && halvings > 0
	var live []*ops.Broker
	for i := range s.Brokers {
		broker := &s.Brokers[i]
		if _, involved := brokers[broker.ID]; !involved || broker.Down {
			continue
		}
		if broker.Configs == nil {
			delete(t.rates, broker.ID)
			d.Findings = append(d.Findings, ops.Unchecked(s, ops.PartBrokerConfigs)...)
			continue
		}
		live = append(live, broker)
		if t.rates[broker.ID] == nil {
			t.rates[broker.ID] = t.recallRates(h, broker)
		}
	}
	t.rememberBrokers(d, s, live)
	for _, broker := range live {
		t.adoptRates(d, broker, brokers[broker.ID], halvings > 0)
	}
	if !t.active {
		return
	}
	t.inForce = t.rate
	if halvings > 0 && !t.overruled && t.rate != ops.Unlimited {
		t.inForce = max(1, t.rate>>halvings)
		d.Findings = append(d.Findings, CodeThrottleLowered.On(t.inForce.String(), "partitions are out of sync, so the rate is now %s", t.inForce))
	}
	rate := t.inForce.Value()
	wanted := []ops.ConfigValue{rate, rate, cmp.Or(t.pace.LogDirThrottle, t.inForce).Value()}
	for _, broker := range live {
		if brokers[broker.ID] {
			t.setRates(d, h, broker, wanted)
		} else {
			t.setRates(d, h, broker, wanted[:2])
		}
	}
}

// adoptRates takes a rate that someone else has set on a broker as the run's own.
func (t *Throttler) adoptRates(d *engine.Decision, broker *ops.Broker, changesDirs, backingOff bool) {
	known := t.rates[broker.ID]
	for _, key := range []string{ops.LeaderRateKey, ops.FollowerRateKey} {
		if rate, changed := known.changed(broker, key); changed && (rate != t.inForce || !t.active) {
			t.rate, t.inForce, t.active, t.overruled = rate, rate, true, backingOff
			d.Notes = append(d.Notes, rateNote.New(rate))
			d.Findings = append(d.Findings, CodeThrottleChanged.On(rate.String(), "the rate is now %s", rate))
		}
	}
	if rate, changed := known.changed(broker, ops.LogDirRateKey); changed && changesDirs && rate != cmp.Or(t.pace.LogDirThrottle, t.inForce) {
		t.pace.LogDirThrottle, t.active = rate, true
		d.Notes = append(d.Notes, dirRateNote.New(rate))
		d.Findings = append(d.Findings, CodeThrottleChanged.On(rate.String(), "the rate between directories is now %s", rate))
	}
}

// changed returns a rate on the broker that is not the run's own doing, and expects it from then on.
func (b *brokerRates) changed(broker *ops.Broker, key string) (ops.Rate, bool) {
	value := broker.Configs.Value(key)
	if value == nil || slices.ContainsFunc(b.expected[key], func(own ops.ConfigValue) bool { return ops.SameValue(own, value) }) {
		return 0, false
	}
	b.expected[key] = []ops.ConfigValue{value}
	return ops.RateOf(value), true
}

func (t *Throttler) recallRates(h *engine.History, broker *ops.Broker) *brokerRates {
	resource := ops.OfBroker(broker.ID)
	original, resumed := broker.Configs, t.before[resource] != nil
	if resumed {
		original = t.before[resource].Configs
	}
	known := &brokerRates{expected: map[string][]ops.ConfigValue{}}
	for _, key := range ops.RateKeys {
		known.expected[key] = []ops.ConfigValue{original.Value(key)}
		for attempt := range h.MayBeInForce(ops.SetConfig{Resource: resource, Key: key}) {
			if change := attempt.Action.(ops.SetConfig); resumed {
				known.expected[key] = append(known.expected[key], change.From, change.To)
			}
		}
	}
	return known
}

// setRates takes the values in the order of ops.RateKeys.
func (t *Throttler) setRates(d *engine.Decision, h *engine.History, broker *ops.Broker, values []ops.ConfigValue) {
	known, keys := t.rates[broker.ID], ops.RateKeys[:len(values)]
	if known.shown == t.inForce && slices.EqualFunc(keys, values, func(key string, value ops.ConfigValue) bool { return broker.Configs[key] == *value }) {
		return
	}
	known.shown = t.inForce
	resource := ops.OfBroker(broker.ID)
	for i, key := range keys {
		wanted := values[i]
		change := ops.SetConfig{Resource: resource, Key: key, From: broker.Configs.Value(key), To: wanted}
		if isInForce(h, change) {
			known.expected[key] = []ops.ConfigValue{wanted}
			continue
		}
		if !slices.ContainsFunc(known.expected[key], func(own ops.ConfigValue) bool { return ops.SameValue(own, wanted) }) {
			known.expected[key] = append(known.expected[key], wanted)
		}
		// The first throttle is new work. After it, the rate protects moves that are in flight.
		known.shown = 0
		if h.HasActed() {
			d.Finish = append(d.Finish, change)
		} else {
			d.Start = append(d.Start, change)
		}
	}
}

// isInForce reports whether a config shows the wanted value and will go on
// doing so: a read may be too early to show the run's own last write.
func isInForce(h *engine.History, change ops.SetConfig) bool {
	if !ops.SameValue(change.From, change.To) {
		return false
	}
	last := h.Last(change)
	return last == nil || last.Outcome == ops.Rejected || (last.Outcome == ops.Applied && ops.SameValue(last.Action.(ops.SetConfig).To, change.To))
}

// covers reports whether a transfer's whole throttle has been read back.
func (t *Throttler) covers(s *ops.Snapshot, candidate *transfer) bool {
	lacksRate := func(id ops.BrokerID) bool {
		return s.IsUp(id) && (t.rates[id] == nil || (t.active && t.rates[id].shown != t.inForce))
	}
	return candidate.listed && !slices.ContainsFunc(candidate.move.From, lacksRate) && !slices.ContainsFunc(candidate.move.To, lacksRate)
}
