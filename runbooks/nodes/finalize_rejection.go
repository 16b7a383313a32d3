package nodes

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"kops/ops"
	"kops/runbooks/engine"
)

// CodeFinalizeRejected is the controller's own refusal, asked for ahead of time.
var CodeFinalizeRejected = ops.Define("finalize-rejected", ops.Rule{
	Title: "The controller would reject the finalization", Level: ops.Refuse, Unwaivable: true,
	Remedy: "Roll any node that it names with kops upgrade roll, or leave out the feature that it names.",
})

// unsupportedBy finds the registration that a controller's rejection blames. Kafka gives it only in words.
var unsupportedBy = regexp.MustCompile(`(Broker|Controller) (\d+) (?:only supports|does not support)`)

// BlamedNode returns the node that the controller's rejection names, if it names one.
func BlamedNode(rejection error) (node ops.Node, named bool) {
	match := unsupportedBy.FindStringSubmatch(rejection.Error())
	if match == nil {
		return ops.Node{}, false
	}
	return ops.Node{ID: ops.Resource{Name: match[2]}.Broker(), Broker: match[1] == "Broker", Controller: match[1] == "Controller"}, true
}

// FinalizeRejected explains the controller's rejection. Registrations outlive their nodes, so it may name one that is gone.
// It reads PartQuorum, and only when there is a BlamedNode.
func FinalizeRejected(s *ops.Snapshot, rejection error) ops.Finding {
	finding := CodeFinalizeRejected.On(ops.WholeCluster, "%v", rejection)
	node, _ := BlamedNode(rejection)
	switch id := node.ID; {
	case node.Broker && !s.IsUp(id):
		finding.Detail = fmt.Sprintf("broker %d is down, and still registered with an older release: %v", id, rejection)
		finding.Remedy = fmt.Sprintf("Start it on the new release. If it is gone for good, run kops decommission --broker %d.", id)
	case node.Controller && s.Quorum != nil && s.Quorum.Voter(id) == nil:
		finding.Detail = fmt.Sprintf("controller %d is not a voter, and is still registered with an older release: %v", id, rejection)
		finding.Remedy = fmt.Sprintf("Kafka keeps a controller's registration, so renew it. On any host, format empty storage with --no-initial-controllers, "+
			"and start the new release there with node.id=%d, process.roles=controller and controller.quorum.auto.join.enable=false. "+
			"It registers without becoming a voter. Stop it once this dry run passes.", id)
	}
	return finding
}

// CheckLive implements Procedure. It lets the controller make its own checks, which see registrations that kops cannot.
func (Finalize) CheckLive(ctx context.Context, cluster ops.Cluster, dryRun engine.Review) ([]ops.Finding, error) {
	finalizations := ops.Only[ops.Finalize](dryRun.Taken)
	if len(finalizations) == 0 {
		return nil, nil
	}
	rejection := cluster.Live().ValidateFeatures(ctx, finalizations)
	switch {
	case rejection == nil:
		return nil, nil
	case errors.Is(rejection, ops.ErrTooEarly):
		finding := ops.CodeUnchecked.On("validation", "the controller cannot judge the finalization yet, because %v", rejection)
		return []ops.Finding{finding.At(ops.Warn).WithRemedy("It is asked when the step's turn comes.")}, nil
	}
	s := &ops.Snapshot{}
	if _, named := BlamedNode(rejection); named {
		var err error
		s, err = cluster.Observe(ctx, ops.Scope{Parts: ops.PartQuorum, Topics: []string{}})
		if err != nil {
			return nil, err
		}
	}
	return []ops.Finding{FinalizeRejected(s, rejection)}, ctx.Err()
}
