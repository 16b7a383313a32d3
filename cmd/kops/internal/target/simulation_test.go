package target

import (
	"errors"
	"testing"

	"github.com/gofrs/flock"

	"kops/ops"
	"kops/runbooks"
	"kops/runbooks/engine"
)

func TestASimulationIsChangedByOneProcessAtATime(t *testing.T) {
	const path = "../../testdata/cluster.json"
	simulation, err := openSimulation(path)
	other := flock.New(path)
	defer other.Close()
	if err := errors.Join(err, other.RLock()); err != nil {
		t.Fatal(err)
	}
	err = simulation.Change(t.Context(), func() error {
		t.Fatal("it went ahead")
		return nil
	})
	if refused, _ := errors.AsType[runbooks.RefusedError](err); !ops.AnyBlocks(refused.Findings) || refused.Findings[0].Code != engine.CodeLocked {
		t.Errorf("got %v", err)
	}
}
