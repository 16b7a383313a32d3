package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"kops/ops"
)

// reading is one call of Observe. Its readers run side by side, and hold the mutex to write to the snapshot.
type reading struct {
	*Cluster
	scope ops.Scope
	// visible holds every topic in the metadata, in scope or not.
	visible map[string]*ops.Topic
	live    map[ops.BrokerID]string

	writing  sync.Mutex
	snapshot *ops.Snapshot
}

// Observe implements ops.Cluster.
func (c *Cluster) Observe(ctx context.Context, scope ops.Scope) (*ops.Snapshot, error) {
	r := &reading{Cluster: c, scope: scope, snapshot: &ops.Snapshot{Time: c.Now(), Asked: scope.Parts, Probes: map[ops.BrokerID]ops.Probe{}}}
	if err := r.readPlacement(ctx); err != nil {
		return nil, err
	}
	c.mutex.Lock()
	r.snapshot.Controller = c.controller
	c.mutex.Unlock()
	var readers sync.WaitGroup
	toProbe := r.addressesToProbe()
	readers.Go(func() { r.probeAll(ctx, toProbe) })
	for part, read := range map[ops.Part]func(context.Context){
		ops.PartDisks:         r.readDisks,
		ops.PartTopicConfigs:  r.readTopicConfigs,
		ops.PartBrokerConfigs: r.readBrokerConfigs,
		ops.PartQuorum:        r.readQuorum,
		ops.PartOffsets:       r.readOffsets,
		ops.PartGroups:        r.readGroups,
		ops.PartLock:          r.readLock,
	} {
		if scope.Parts&part != 0 {
			readers.Go(func() { read(ctx) })
		}
	}
	readers.Wait()
	r.addTopicsChangingDir(ctx)
	r.readMinISRRule(ctx)
	r.readRecovery(ctx)
	if scope.Parts&ops.PartControllers != 0 {
		r.readControllers(ctx)
	}
	if scope.Parts&ops.PartLiveness != 0 {
		r.readLiveness(ctx)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r.snapshot.Sort()
	slices.SortFunc(r.snapshot.Gaps, func(a, b ops.Gap) int {
		return cmp.Or(cmp.Compare(a.Part, b.Part), cmp.Compare(a.Subject, b.Subject))
	})
	return r.snapshot, nil
}

func (r *reading) write(change func(*ops.Snapshot)) {
	r.writing.Lock()
	defer r.writing.Unlock()
	change(r.snapshot)
}

func (r *reading) miss(part ops.Part, subject string, err error) {
	r.write(func(s *ops.Snapshot) {
		s.Gaps = append(s.Gaps, ops.Gap{Part: part, Subject: subject, Reason: err.Error(), Unsupported: errors.Is(err, errUnsupported)})
	})
}

// eachBroker asks something of every live broker, and records those that do not tell.
func (r *reading) eachBroker(part ops.Part, read func(id ops.BrokerID, address string) error) {
	inParallel(r.live, func(id ops.BrokerID, address string) {
		err := read(id, address)
		if err == nil {
			return
		}
		r.miss(part, id.String(), err)
		if _, silent := errors.AsType[*addressError](err); silent && !errors.Is(err, errUnsupported) {
			r.write(func(s *ops.Snapshot) { s.Broker(id).Unreachable = err.Error() })
		}
	})
}
