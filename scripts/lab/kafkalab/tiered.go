package kafkalab

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
)

// firstTieredVersion is the first release with tiered storage.
const firstTieredVersion = "3.6.0"

// tieredJar returns where the cache keeps LocalTieredStorage, the remote store of Kafka's own tests.
// It is outside the release's class path, so that clusters without tiered storage do not load it.
func tieredJar(version string) string {
	cache, _ := cacheDir() // The release was installed there, so it is known.
	return filepath.Join(cache, "releases", version, "tiered", "kafka-storage-"+version+"-"+tieredClassifier(version)+".jar")
}

func tieredClassifier(version string) string {
	if atLeast(version, "4.4.0") {
		return "test-fixtures"
	}
	return "test"
}

// install returns a release from the cache, with all that a node of this cluster needs.
func (o Options) install(ctx context.Context, version string) (release, error) {
	r, err := install(ctx, version)
	if err != nil || !o.Tiered || exists(tieredJar(version)) {
		return r, err
	}
	return r, withMavenLock(ctx, func() error {
		if exists(tieredJar(version)) {
			return nil
		}
		return r.resolveTieredJar(ctx)
	})
}

// resolveTieredJar fills a scratch directory and renames it, so that the jar is complete or absent.
func (r release) resolveTieredJar(ctx context.Context) error {
	scratch := filepath.Join(r.dir, "partial-tiered")
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	artifact := "org.apache.kafka:kafka-storage:" + r.version + ":jar:" + tieredClassifier(r.version)
	if err := r.runMaven(ctx, "dependency:copy", "-Dartifact="+artifact, "-DoutputDirectory="+scratch); err != nil {
		return err
	}
	return os.Rename(scratch, filepath.Dir(tieredJar(r.version)))
}

// addTieredStorage gives all brokers one folder as their remote store. It lies beside the nodes' own, and is deleted with them.
func (s *state) addTieredStorage(p properties, n node, dir string) {
	p["remote.log.storage.system.enable"] = "true"
	if !n.isBroker() {
		return // A controller needs only the switch, to accept tiered topics.
	}
	p["remote.log.storage.manager.class.name"] = "org.apache.kafka.server.log.remote.storage.LocalTieredStorage"
	p["remote.log.storage.manager.class.path"] = tieredJar(n.Version)
	p["remote.log.metadata.manager.listener.name"] = clientListener
	p["remote.log.manager.task.interval.ms"] = "1000"
	p["rsm.config.dir"] = filepath.Join(filepath.Dir(dir), "remote")
	p["rlmm.config.remote.log.metadata.topic.num.partitions"] = "1"
	p["rlmm.config.remote.log.metadata.topic.replication.factor"] = strconv.Itoa(s.internalReplicas())
	p["rlmm.config.remote.log.metadata.topic.min.isr"] = "1"
}
