package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// The lock is the only membership of a coordinator group. Its holder joins under a
// protocol named after its run, so Kafka turns away any other, and as a static
// member, so that a resumed run takes over the membership of the process that died.
const (
	lockGroup    = ops.LockGroup
	lockProtocol = "kops"
	// lockSession is how long the lock outlives a holder that has crashed.
	lockSession    = 15 * time.Second
	lockHeartbeat  = 2 * time.Second
	lockTimeout    = 12 * time.Second
	lockRetryDelay = 100 * time.Millisecond
)

var errLockTakenOver = errors.New("another process has taken over this run's lock")

type lease struct {
	cluster *Cluster
	holder  ops.LockHolder
	stop    context.CancelFunc
	stopped chan struct{}

	// Only the goroutine that keeps the lock uses these, and Release once it has ended.
	coordinator string
	member      string
	generation  int32

	mutex sync.Mutex
	// renewedAt is when the last request that kept the session left. It is zero once the lock is known to be gone.
	renewedAt time.Time
	lost      error
}

// Lock implements ops.Cluster.
func (c *Cluster) Lock(ctx context.Context, holder ops.LockHolder) (ops.Lease, error) {
	exists, err := c.hasOffsetsTopic(ctx)
	if !exists {
		return nil, cmp.Or(err, ops.ErrNoOffsetsTopic)
	}
	l := &lease{cluster: c, holder: holder, stopped: make(chan struct{})}
	for giveUp := time.Now().Add(lockTimeout); ; {
		err := l.join(ctx)
		if err == nil {
			break
		}
		mayPass := kerr.IsRetriable(err) || errors.Is(err, kerr.RebalanceInProgress)
		if !mayPass || time.Now().After(giveUp) || sleep(ctx, lockRetryDelay) != nil {
			return nil, err
		}
	}
	keeping, stop := context.WithCancel(context.WithoutCancel(ctx))
	l.stop = stop
	go l.keep(keeping)
	return l, nil
}

func (l *lease) join(ctx context.Context) (err error) {
	if l.coordinator, err = l.cluster.findCoordinator(ctx, lockGroup); err != nil {
		return err
	}
	holder, err := json.Marshal(l.holder)
	if err != nil {
		return err
	}
	join := kmsg.NewPtrJoinGroupRequest()
	join.Group, join.InstanceID, join.MemberID, join.ProtocolType = lockGroup, &l.holder.RunID, l.member, lockProtocol
	// A lone member is held for the shorter of this and the broker's initial rebalance delay.
	join.SessionTimeoutMillis, join.RebalanceTimeoutMillis = int32(lockSession.Milliseconds()), 3000
	join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "run-" + l.holder.RunID, Metadata: holder}}
	joined, err := send[*kmsg.JoinGroupResponse](ctx, l.cluster, l.coordinator, join, versions{5, 9})
	if err != nil {
		return err
	}
	switch joined.ErrorCode {
	case 0:
	case kerr.InconsistentGroupProtocol.Code:
		other, _ := l.cluster.describeLock(ctx, l.coordinator)
		if other == nil {
			other = &ops.LockHolder{}
		}
		return &ops.LockedError{Holder: *other}
	case kerr.UnknownMemberID.Code:
		l.member = ""
		return kerr.RebalanceInProgress
	default:
		return brokerError(joined.ErrorCode, nil)
	}
	l.member, l.generation = joined.MemberID, joined.Generation
	return l.sync(ctx, joined)
}

// sync makes the group stable, which stores it, so that the lock survives a change of coordinator.
func (l *lease) sync(ctx context.Context, joined *kmsg.JoinGroupResponse) error {
	sentAt := time.Now()
	request := kmsg.NewPtrSyncGroupRequest()
	request.Group, request.Generation, request.MemberID, request.InstanceID = lockGroup, l.generation, l.member, &l.holder.RunID
	request.ProtocolType, request.Protocol = new(lockProtocol), joined.Protocol
	request.GroupAssignment = []kmsg.SyncGroupRequestGroupAssignment{{MemberID: l.member, MemberAssignment: []byte{0}}}
	synced, err := send[*kmsg.SyncGroupResponse](ctx, l.cluster, l.coordinator, request, versions{3, 5})
	if err != nil {
		return err
	}
	return l.renew(sentAt, brokerError(synced.ErrorCode, nil))
}

// renew counts the session from when the request left, so that kops gives up the lock before Kafka does.
func (l *lease) renew(sentAt time.Time, err error) error {
	if err == nil {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		l.renewedAt, l.lost = sentAt, nil
	}
	return err
}

func (l *lease) heartbeat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	sentAt := time.Now()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.Generation, request.MemberID, request.InstanceID = lockGroup, l.generation, l.member, &l.holder.RunID
	response, err := send[*kmsg.HeartbeatResponse](ctx, l.cluster, l.coordinator, request, versions{3, 4})
	if err != nil {
		return err
	}
	return l.renew(sentAt, brokerError(response.ErrorCode, nil))
}

// keep holds the lock, and takes it again when it is lost and free.
func (l *lease) keep(ctx context.Context) {
	defer close(l.stopped)
	for delay := lockHeartbeat; sleep(ctx, delay) == nil; {
		err := l.heartbeat(ctx)
		if err != nil && !errors.Is(err, kerr.FencedInstanceID) {
			if errors.Is(err, kerr.UnknownMemberID) {
				l.fail(ops.ErrLockLapsed, true)
			}
			err = l.join(ctx)
		}
		if errors.Is(err, kerr.FencedInstanceID) {
			l.fail(errLockTakenOver, true)
			return
		}
		delay = lockHeartbeat
		if err != nil {
			_, taken := errors.AsType[*ops.LockedError](err)
			l.fail(err, taken)
			delay = lockHeartbeat / 4
		}
	}
}

// fail records why the lock could not be renewed. Unless it is known to be gone, it holds to the session's end.
func (l *lease) fail(err error, gone bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.lost = err
	if gone {
		l.renewedAt = time.Time{}
	}
}

func (l *lease) Err() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	switch {
	case ops.Elapsed(l.renewedAt, time.Now()) < lockSession:
		return nil
	case l.lost == nil:
		return ops.ErrLockLapsed
	}
	return l.lost
}

// Release leaves the group. If that fails, the session runs out by itself.
func (l *lease) Release(ctx context.Context) {
	l.stop()
	<-l.stopped
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.Members = lockGroup, []kmsg.LeaveGroupRequestMember{{MemberID: l.member, InstanceID: &l.holder.RunID}}
	for ctx.Err() == nil {
		response, err := send[*kmsg.LeaveGroupResponse](ctx, l.cluster, l.coordinator, request, versions{3, 5})
		if err == nil && !kerr.IsRetriable(brokerError(response.ErrorCode, nil)) {
			break
		}
		// The run's last act is often an election, which may have moved the coordinator.
		if address, err := l.cluster.findCoordinator(ctx, lockGroup); sleep(ctx, lockRetryDelay) == nil && err == nil {
			l.coordinator = address
		}
	}
	// Kafka would drop the empty group within minutes, and refuses this if someone has joined since.
	remove := kmsg.NewPtrDeleteGroupsRequest()
	remove.Groups = []string{lockGroup}
	_, _ = send[*kmsg.DeleteGroupsResponse](ctx, l.cluster, l.coordinator, remove, versions{0, 2})
}

func (c *Cluster) describeLock(ctx context.Context, coordinator string) (*ops.LockHolder, error) {
	groups, err := c.describeClassicGroups(ctx, coordinator, []string{lockGroup})
	if err != nil || len(groups) == 0 {
		return nil, err
	}
	if err := brokerError(groups[0].ErrorCode, nil); err != nil || len(groups[0].Members) == 0 {
		return nil, err
	}
	// The details appear only once the group is stable.
	member := groups[0].Members[0]
	holder := ops.LockHolder{RunID: valueOf(member.InstanceID), Operator: "a process at " + member.ClientHost}
	if len(member.ProtocolMetadata) > 0 {
		if err := json.Unmarshal(member.ProtocolMetadata, &holder); err != nil {
			return nil, fmt.Errorf("group %s has a member that is not kops: %w", lockGroup, err)
		}
	}
	return &holder, nil
}

func (r *reading) readLock(ctx context.Context) {
	if r.visible[ops.OffsetsTopic] == nil {
		exists, err := r.hasOffsetsTopic(ctx)
		if err != nil {
			r.miss(ops.PartLock, "", err)
			return
		}
		if !exists {
			r.write(func(s *ops.Snapshot) { s.LacksOffsetsTopic = true })
			return // nobody can hold it, and a read must not create the topic
		}
	}
	coordinator, err := r.findCoordinator(ctx, lockGroup)
	var holder *ops.LockHolder
	if err == nil {
		holder, err = r.describeLock(ctx, coordinator)
	}
	if err != nil {
		r.miss(ops.PartLock, "", err)
	}
	r.write(func(s *ops.Snapshot) { s.Lock = holder })
}
