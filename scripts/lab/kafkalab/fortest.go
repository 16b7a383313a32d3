package kafkalab

import (
	"context"
	"os"
	"testing"
)

// ForTest starts a cluster in a temporary directory, and ends it in the test's cleanup.
// It fails the test, and never skips it, if Kafka cannot start. The nodes also die with
// the test process, however it ends, and so do nodes that other processes start later.
func ForTest(tb testing.TB, options Options) *Cluster {
	tb.Helper()
	if options.Dir == "" {
		options.Dir = tb.TempDir()
	}
	c, err := up(tb.Context(), options, true)
	if err != nil {
		tb.Fatalf("start Kafka: %v", err)
	}
	tb.Cleanup(func() {
		if tb.Failed() {
			c.logErrors(tb)
		}
		if err := c.Down(context.Background()); err != nil {
			tb.Errorf("stop Kafka: %v", err)
		}
	})
	return c
}

// logErrors shows the errors in the nodes' logs, which go with the temporary directory.
func (c *Cluster) logErrors(tb testing.TB) {
	tb.Helper()
	statuses, _ := c.Status() // The test may have ended the cluster itself.
	for _, status := range statuses {
		log, _ := os.ReadFile(c.LogFile(status.ID))
		if found := lastErrors(string(log)); found != "" {
			tb.Logf("node %d logged:\n%s", status.ID, found)
		}
	}
}
