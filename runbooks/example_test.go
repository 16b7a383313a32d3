package runbooks_test

import (
	"context"
	"fmt"
	"os"

	"kops/ops"
	"kops/ops/sim"
	"kops/plans/placement"
	"kops/runbooks"
	"kops/runbooks/engine"
	"kops/runbooks/replicas"
)

// A program plans a reassignment, has it reviewed, and executes it. With kafka.New in place of
// the simulated cluster, and no Simulation in the target, the same code works on real brokers.
func ExampleOperator() {
	ctx := context.Background()
	stateDir, err := os.MkdirTemp("", "kops-example-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(stateDir)
	operator := &runbooks.Operator{
		Cluster:  sim.New(sim.Example()),
		Target:   engine.Target{Simulation: "example"},
		Store:    runbooks.NewStore(stateDir),
		Name:     "example",
		Simulate: func(s *ops.Snapshot) ops.Simulation { return sim.New(s) },
	}

	snapshot, err := operator.Observe(ctx, replicas.ReassignScope)
	if err != nil {
		panic(err)
	}
	drain, err := placement.Plan(snapshot, placement.Request{Drain: []ops.BrokerID{4}})
	if err != nil {
		panic(err)
	}
	reassign := replicas.Reassign{Pace: replicas.Pace{Throttle: replicas.DefaultThrottle}, Moves: drain.Moves}

	change, err := operator.Review(ctx, runbooks.Proposal{Procedure: reassign, Snapshot: snapshot}, runbooks.Options{Execute: true})
	if err != nil {
		panic(err)
	}
	defer change.Close()
	fmt.Println("refused:", change.Review.Refused)

	ending, err := operator.Execute(ctx, change, runbooks.Consent{})
	if err != nil {
		panic(err)
	}
	after, err := operator.Observe(ctx, ops.Scope{})
	if err != nil {
		panic(err)
	}
	fmt.Println("state:", ending.State)
	fmt.Println("replicas on broker 4:", ops.Usage(after)[4].Replicas)
	// Output:
	// refused: false
	// state: done
	// replicas on broker 4: 0
}
