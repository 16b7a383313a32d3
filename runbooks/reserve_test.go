package runbooks

import (
	"os"
	"testing"
)

func TestADiskThatFillsLeavesNoNodeDown(t *testing.T) {
	b := newBench(t, parseCluster(t, threeRacks))
	run := b.newRun(b.planRestart(splitHooks, "", false))
	reserve, heldBytes := b.store.Reserve(run), int64(0)
	// The disk is full from when the first broker is down until the reserve is given up.
	reserve.isFull = func() bool {
		held, err := os.Stat(reserve.path)
		if err == nil {
			heldBytes = held.Size()
		}
		return err == nil && !b.look().IsUp(1)
	}
	b.engine.HasRoom = reserve.Holds
	b.drive(t.Context(), run, Paused)
	if _, err := os.Stat(reserve.path); heldBytes != reserveBytes || err == nil || !b.look().IsUp(1) {
		t.Errorf("%d bytes were held back, and now give %v; broker 1 is %+v", heldBytes, err, b.look().Broker(1))
	}
	b.wantStopped("1")
}
