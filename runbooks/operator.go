// Package runbooks is the front door to kops's procedures. An Operator reviews, starts,
// resumes, aborts and undoes runs, and carries out maintenance windows. Commands,
// walk-throughs, windows and Go programs all go through it, so all meet the same checks.
package runbooks

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/journal"
)

// CodeReadOnly refuses any change through an Operator that is ReadOnly.
var CodeReadOnly = ops.Define("read-only", ops.Rule{
	Title: "Changes to this cluster are switched off", Level: ops.Refuse, Unwaivable: true,
	Remedy: "Use a context that is not read-only.",
})

// Operator works on one cluster, for one person. It is not safe for concurrent use.
type Operator struct {
	Cluster ops.Cluster
	// Target names the cluster. Every read must show its ClusterID, which the first read fills in if it is empty.
	Target engine.Target
	// Place says where the cluster is, for people.
	Place string
	// ReadOnly, if set, says why nothing may be changed.
	ReadOnly string
	// Store comes from NewStore.
	Store journal.Store
	// Name says who is at work, and Command how they asked. Both are journalled.
	Name, Command string
	// Simulate returns a copy of a cluster for a dry run, and leaves the snapshot untouched.
	Simulate func(*ops.Snapshot) ops.Simulation
	// Hooks, if set, returns Cluster with the means to run the hooks of a run. Without it, any hook fails.
	Hooks func(*engine.Run) ops.HookRunner
	// Follow, if set, is called for each execution of a run. It must call work once, and return its error.
	Follow func(run *engine.Run, work func(Follower) error) error

	// step is set on the copy that is given to one step of a window.
	step *windowStep
}

// Follower is whoever follows a run while it is executed. Any of its fields may be left out.
type Follower struct {
	// Watch is told of each event. It must not block.
	Watch func(engine.Event)
	// Attended means that a person is there, to stop or start a node that has no hook.
	Attended bool
	// Ask is for what the cluster cannot show: whether a hook did its work.
	Ask func(question string) (answer, known bool)
}

// Options says how a run is to go.
type Options struct {
	// Execute means that the caller goes on to execute the change unless it is refused. Only then is
	// a node that a run left down brought back ahead of the review, which could not pass without it.
	Execute bool
	Waivers []engine.Waiver
	// StallTimeout is engine.DefaultStallTimeout if it is zero.
	StallTimeout time.Duration
	// Until, if set, is when the run stops starting anything new.
	Until time.Time
	// Gate, if set, is a health probe that must pass before anything new starts.
	Gate *ops.Hook
}

// IsSimulated reports whether the cluster is only a file.
func (o *Operator) IsSimulated() bool { return o.Target.Simulation != "" }

// ClusterName says which cluster this is. Every preview and confirmation uses it.
func (o *Operator) ClusterName() string {
	return fmt.Sprintf("cluster %s (%s)", o.Target.ClusterID, o.Place)
}

// Observe reads the cluster, and refuses if it is not the one that is expected.
func (o *Operator) Observe(ctx context.Context, scope ops.Scope) (*ops.Snapshot, error) {
	snapshot, err := o.Cluster.Observe(ctx, scope)
	if err != nil {
		return nil, err
	}
	o.Target.ClusterID = cmp.Or(o.Target.ClusterID, snapshot.ClusterID)
	if snapshot.ClusterID != o.Target.ClusterID {
		return nil, Refusal(ops.CodeWrongCluster.On(ops.WholeCluster,
			"%s is cluster %s, and cluster %s is expected", o.Place, snapshot.ClusterID, o.Target.ClusterID))
	}
	return snapshot, nil
}

// identify makes sure that Target.ClusterID is known, and true.
func (o *Operator) identify(ctx context.Context) error {
	_, err := o.Observe(ctx, ops.Scope{Topics: []string{}})
	return err
}

// CheckWritable returns the refusal that any change would meet, so that nobody is asked to consent in vain.
func (o *Operator) CheckWritable() error {
	if o.ReadOnly != "" {
		return Refusal(CodeReadOnly.On(ops.WholeCluster, "%s", o.ReadOnly))
	}
	return nil
}
