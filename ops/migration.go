package ops

// CodeMigrating refuses to upgrade a cluster that is on its way from ZooKeeper to KRaft.
var CodeMigrating = Define("migrating", Rule{
	Title: "The cluster is migrating from ZooKeeper to KRaft", Level: Refuse,
	Remedy: "Kafka forbids a change of protocol or metadata.version during a migration. Finish the migration or revert it, and then upgrade. " +
		"kops restart works meanwhile.",
})

// Migration is the phase of a migration from ZooKeeper to KRaft.
type Migration string

// The phases of a migration.
const (
	NotMigrating          Migration = ""
	MigrationPreparing    Migration = "preparing"
	MigrationMetadataLoad Migration = "metadata-load"
	MigrationHybrid       Migration = "hybrid"
	MigrationDualWrite    Migration = "dual-write"
	// MigrationUnknown means that the cluster may be in MigrationDualWrite, which only its controller can tell.
	MigrationUnknown Migration = "unknown"
)

var migrationSigns = map[Migration]string{
	MigrationPreparing:    "some brokers have zookeeper.metadata.migration.enable set, and some do not",
	MigrationMetadataLoad: "every broker is in ZooKeeper mode with the migration enabled, so the KRaft controllers copy the metadata or have done so",
	MigrationHybrid:       "some brokers are in KRaft mode, and some in ZooKeeper mode",
	MigrationDualWrite:    "every broker is in KRaft mode, and the controller still writes to ZooKeeper",
}

// IsUnderWay reports whether a migration was seen.
func (m Migration) IsUnderWay() bool { return migrationSigns[m] != "" }

// Migrating finds a migration that is under way, or that cannot be ruled out. It reads PartQuorum and PartControllers.
func Migrating(s *Snapshot) []Finding {
	switch {
	case s.Migration.IsUnderWay():
		return []Finding{CodeMigrating.On(WholeCluster, "the migration is in its %s phase: %s", s.Migration, migrationSigns[s.Migration])}
	case s.Migration == MigrationUnknown:
		return []Finding{CodeUnchecked.On("migration",
			"the controller did not say whether a migration from ZooKeeper is under way; asking it takes Alter on the cluster, or --bootstrap-controller")}
	}
	return nil
}
