package runbooks

import (
	"os"
	"path/filepath"
	"testing"

	"kops/runbooks/engine"
)

func TestADiskThatFillsLeavesNoNodeDown(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	run := b.newRun(b.planRestart(splitHooks, "", false))
	reserve, heldBytes := b.store.Reserve(run), int64(0)
	path := filepath.Join(b.store.RunDir(run.Header.ID), "reserve")
	// The disk is full from when the first broker is down until the reserve is given up.
	reserve.IsFull = func() bool {
		held, err := os.Stat(path)
		if err == nil {
			heldBytes = held.Size()
		}
		return err == nil && !b.look().IsUp(1)
	}
	b.engine.HasRoom = reserve.Holds
	b.drive(t.Context(), run, engine.Paused)
	if _, err := os.Stat(path); heldBytes == 0 || err == nil || !b.look().IsUp(1) {
		t.Errorf("%d bytes were held back, and now give %v; broker 1 is %+v", heldBytes, err, b.look().Broker(1))
	}
	b.wantStopped("1")
}
