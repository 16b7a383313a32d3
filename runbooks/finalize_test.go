package runbooks

import (
	"errors"
	"strings"
	"testing"

	"kops/ops"
	"kops/runbooks/engine"
	"kops/runbooks/nodes"
	"kops/runbooks/replicas"
)

// beforeELR runs Kafka 4.3 at metadata.version 4.0. One broker has min ISR 2 from its file, and one from a dynamic setting.
const beforeELR = `{"version": 1, "cluster_id": "test", "features": {"metadata.version": 25},
 "quorum": {"leader": 101, "voters": [{"id": 101, "max_metadata_version": 30}]},
 "brokers": [{"id": 1, "max_metadata_version": 30, "static_configs": {"min.insync.replicas": "2"}},
             {"id": 2, "max_metadata_version": 30, "configs": {"min.insync.replicas": "2"}}],
 "topics": [{"name": "orders", "partitions": [{"id": 0, "replicas": [1, 2]}]}]}`

func (b *bench) planELR() nodes.Finalize {
	b.t.Helper()
	plan, err := nodes.PlanFinalize(b.look(), ops.Release{Major: 4, Minor: 3}, map[string]int16{ops.ELRVersion: 1})
	if err != nil {
		b.t.Fatal(err)
	}
	return plan
}

func TestMinISRIsNeverLowerWhileELRIsEnabled(t *testing.T) {
	withLowDefault := strings.NewReplacer(`"static_configs"`, `"configs"`, `"brokers"`, `"broker_defaults": {"min.insync.replicas": "1"}, "brokers"`)
	for _, cluster := range []string{beforeELR, withLowDefault.Replace(beforeELR)} {
		sweep(t, sweepCase{seed: parseCluster(t, cluster), begin: func(b *bench) *engine.Run {
			b.onEvent = func(event engine.Event) {
				for _, broker := range b.look().Brokers {
					if value := broker.Settings[ops.MinISRKey].Value; value != "2" {
						b.t.Errorf("at %s, broker %d has min ISR %s", event.Type, broker.ID, value)
					}
				}
			}
			return b.newRun(b.planELR())
		}})
	}
}

func TestAPlanThatWouldLowerMinISRIsRefused(t *testing.T) {
	b := newBench(t, parseCluster(t, beforeELR))
	plan := b.planELR()
	b.wantRefusal(nodes.Finalize{Release: plan.Release, Features: plan.Features}, ops.CodeMinISRLowered)
	b.meddle(ops.SetConfig{Resource: ops.OfBroker(2), Key: ops.MinISRKey, To: new("3")})
	b.wantRefusal(plan, ops.CodeMinISRLowered)
}

func TestBrokersThatDifferInMinISRGetTheHighestOnlyByWaiver(t *testing.T) {
	b := newBench(t, parseCluster(t, strings.Replace(beforeELR, `"2"`, `"1"`, 1)))
	b.wantRefusal(b.planELR(), ops.CodeMinISRDiffers)
	run := b.run(b.planELR(), engine.Waiver{Code: ops.CodeMinISRDiffers})
	if got := b.look().Topic("orders").MinISR(); got != 2 {
		t.Errorf("min ISR is %d", got)
	}
	if _, err := PlanUndo(t.Context(), b.Cluster, b.reopen(run), replicas.Pace{}); err == nil {
		t.Error("an undo would take the default away from ELR")
	}
}

func TestARejectionNamesARegistrationThatHasOutlivedItsNode(t *testing.T) {
	s := parseCluster(t, beforeELR)
	for rejection, remedy := range map[string]string{
		"Controller 4 only supports versions 7-25":        "node.id=4",
		"Broker 4 does not support this feature.":         "kops decommission --broker 4",
		"Controller 101 only supports versions 7-25":      "kops upgrade roll",
		"Local controller 101 only supports versions 0-1": "kops upgrade roll",
	} {
		if finding := nodes.FinalizeRejected(s, errors.New(rejection)); !strings.Contains(finding.Remedy, remedy) {
			t.Errorf("%s: the remedy is %q", rejection, finding.Remedy)
		}
	}
}
