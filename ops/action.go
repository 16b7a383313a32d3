package ops

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Kind names a kind of action in journals and JSON output.
type Kind string

// Action is one change to a cluster, as plain data that holds the value it
// expects and the value it wants. Only this package defines actions, so every
// one comes with its guard.
type Action interface {
	fmt.Stringer
	Kind() Kind
	// Subject names the value that changes. Actions that share one overwrite each other.
	Subject() string
	// Holds reports whether the cluster shows the wanted value.
	Holds(*Snapshot) bool
	// Inverse returns the action that takes this one back, or nil if none does.
	Inverse() Action
	// needs returns what Holds and the guard must be able to see.
	needs() need
}

type need struct {
	parts        Part
	topic, group string
	// everyTopic is for actions whose effect reaches topics that they do not name.
	everyTopic  bool
	allSettings bool
	// recovery asks for PartRecovery. A gap in it matters only to some partitions, so the guard reports that itself.
	recovery bool
}

// Job is what a run means to do beyond the current batch. It tells the run's
// own moves from other people's. The zero Job owns nothing.
type Job struct {
	Moves map[TopicPartition]Move
}

// NewJob returns the job that is made of these moves.
func NewJob(moves []Move) Job {
	job := Job{Moves: make(map[TopicPartition]Move, len(moves))}
	for _, move := range moves {
		job.Moves[move.TopicPartition] = move
	}
	return job
}

type kindSpec struct {
	kind   Kind
	zero   Action
	decode func(jsontext.Value) (Action, error)
	guard  func(*Snapshot, []Action, Job) []Finding
}

var kinds []kindSpec

// defineKind declares a kind of action with the guard that judges a batch of them.
func defineKind[A Action](kind Kind, guard func(*Snapshot, []A, Job) []Finding) Kind {
	var zero A
	kinds = append(kinds, kindSpec{
		kind: kind,
		zero: zero,
		decode: func(raw jsontext.Value) (Action, error) {
			var action A
			err := json.Unmarshal(raw, &action, json.RejectUnknownMembers(true))
			return action, err
		},
		guard: func(s *Snapshot, actions []Action, job Job) []Finding {
			if batch := Only[A](actions); len(batch) > 0 {
				return guard(s, batch, job)
			}
			return nil
		},
	})
	return kind
}

// OneOfEachKind returns an empty action of every kind, by which an adapter's test shows that it has left none out.
func OneOfEachKind() []Action {
	actions := make([]Action, len(kinds))
	for i, spec := range kinds {
		actions[i] = spec.zero
	}
	return actions
}

// Guard judges the joint effect of a batch of actions and of the work in flight.
func Guard(s *Snapshot, actions []Action, job Job) []Finding {
	var needed Part
	for _, action := range actions {
		need := action.needs()
		needed |= need.parts
		if need.recovery {
			needed |= PartRecovery &^ s.Asked
		}
	}
	findings := Unchecked(s, needed)
	for _, spec := range kinds {
		findings = append(findings, spec.guard(s, actions, job)...)
	}
	return findings
}

// ScopeOf returns what must be read to guard these actions and to see them hold.
func ScopeOf(actions []Action) Scope {
	var scope Scope
	topics, groups, everyTopic := map[string]bool{}, map[string]bool{}, false
	for _, action := range actions {
		need := action.needs()
		scope.Parts |= need.parts
		if need.recovery {
			scope.Parts |= PartRecovery
		}
		scope.AllSettings = scope.AllSettings || need.allSettings
		everyTopic = everyTopic || need.everyTopic
		topics[need.topic], groups[need.group] = true, true
	}
	delete(topics, "")
	delete(groups, "")
	if !everyTopic {
		scope.Topics = slices.AppendSeq([]string{}, maps.Keys(topics))
		slices.Sort(scope.Topics)
	}
	if len(groups) > 0 {
		scope.Groups = slices.Sorted(maps.Keys(groups))
	}
	return scope
}

// Only returns the actions of one type.
func Only[A Action](actions []Action) []A {
	var matching []A
	for _, action := range actions {
		if typed, ok := action.(A); ok {
			matching = append(matching, typed)
		}
	}
	return matching
}

// Batch returns actions of one type as a list of actions.
func Batch[A Action](typed []A) []Action {
	actions := make([]Action, len(typed))
	for i, action := range typed {
		actions[i] = action
	}
	return actions
}

// Actions is a list of actions that can be stored. Each is written as {"KIND": {...}}.
type Actions []Action

// MarshalJSONTo implements json.MarshalerTo.
func (a Actions) MarshalJSONTo(encoder *jsontext.Encoder) error {
	tagged := make([]map[Kind]Action, len(a))
	for i, action := range a {
		tagged[i] = map[Kind]Action{action.Kind(): action}
	}
	return json.MarshalEncode(encoder, tagged)
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (a *Actions) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var tagged []map[Kind]jsontext.Value
	if err := json.UnmarshalDecode(decoder, &tagged); err != nil {
		return err
	}
	for _, entry := range tagged {
		for kind, raw := range entry {
			i := slices.IndexFunc(kinds, func(spec kindSpec) bool { return spec.kind == kind })
			if i < 0 {
				return fmt.Errorf("unknown kind of action %q", kind)
			}
			action, err := kinds[i].decode(raw)
			if err != nil {
				return err
			}
			*a = append(*a, action)
		}
	}
	return nil
}
