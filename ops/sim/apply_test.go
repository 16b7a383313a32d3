package sim

import (
	"testing"

	"kops/ops"
)

func TestEveryKindOfActionIsSimulated(t *testing.T) {
	for _, action := range ops.OneOfEachKind() {
		if _, simulated := appliers[action.Kind()]; !simulated {
			t.Errorf("the simulator has no %s", action.Kind())
		}
	}
}
