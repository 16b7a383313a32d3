package view

import (
	"testing"

	"kops/ops/sim"
	"kops/plans/configs"
	"kops/runbooks"
	"kops/runbooks/settings"
)

func TestEveryProcedureHasAPreview(t *testing.T) {
	for _, procedure := range runbooks.Catalogue() {
		if plan, configures := procedure.(settings.Configure); configures {
			plan.Survey = &configs.Survey{}
			procedure = plan
		}
		if _, known := PreviewOf(procedure, sim.Example()); !known {
			t.Errorf("%s has no preview", procedure.Kind())
		}
	}
}
