package kafka

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kops/ops"
)

// A migration from ZooKeeper runs at a metadata.version from 3.4 to 3.9.
const (
	firstMigrationLevel = 8
	lastMigrationLevel  = 21
)

// brokerModes counts the brokers that answered, by what they show of a migration.
type brokerModes struct{ kraft, zooKeeper, migrationEnabled int }

func (m *brokerModes) add(answer *kmsg.ApiVersionsResponse) {
	switch {
	case offers(answer, kmsg.DescribeQuorum):
		m.kraft++
	case answer.ZkMigrationReady:
		m.migrationEnabled++
	default:
		m.zooKeeper++
	}
}

func (m *brokerModes) migration() ops.Migration {
	switch {
	case m.kraft > 0 && m.zooKeeper+m.migrationEnabled > 0:
		return ops.MigrationHybrid
	case m.migrationEnabled == 0:
		return ops.NotMigrating
	case m.zooKeeper > 0:
		return ops.MigrationPreparing
	}
	return ops.MigrationMetadataLoad
}

// readDualWrite looks for the last phase of a migration, in which the brokers look like any
// on KRaft. active is the active controller's answer, or nil if it could not be asked.
func (r *reading) readDualWrite(ctx context.Context, active *kmsg.ApiVersionsResponse) {
	s := r.snapshot
	level := s.Features[ops.MetadataVersion]
	canMigrate := level >= firstMigrationLevel && level <= lastMigrationLevel && !r.pastMigration.Load()
	// The migration ends as soon as a controller without its flag leads.
	leadsWithoutFlag := active != nil && !active.ZkMigrationReady
	if s.Migration != ops.NotMigrating || s.Quorum == nil || !canMigrate || leadsWithoutFlag {
		return
	}
	// Kafka 4 has no ZooKeeper mode, so a cluster that runs it is past its migration, unless the controller itself shows the flag.
	runsKafka4 := func(broker ops.Broker) bool { return broker.MaxMetadataVersion > lastMigrationLevel }
	if active == nil && slices.ContainsFunc(s.Brokers, runsKafka4) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, controllerReadTimeout)
	defer cancel()
	// During a migration the controller rejects even the level that the cluster already has.
	err := r.ValidateFeatures(ctx, []ops.Finalize{{Feature: ops.MetadataVersion, To: level}})
	switch {
	case err == nil:
		r.pastMigration.Store(true)
	case active != nil, strings.Contains(err.Error(), "migration is in progress"):
		s.Migration = ops.MigrationDualWrite
	default:
		s.Migration = ops.MigrationUnknown
	}
}
