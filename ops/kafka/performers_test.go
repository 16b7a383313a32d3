package kafka

import (
	"testing"

	"kops/ops"
)

func TestEveryKindOfActionIsAHookOrHasAPerformerAndAnACL(t *testing.T) {
	for _, action := range ops.OneOfEachKind() {
		_, isHook := action.(ops.HookAction)
		_, isPerformed := performers[action.Kind()]
		needed := permissionsFor(ops.AccessRequest{Actions: []ops.Action{action}})
		if isPerformed == isHook || (isPerformed && len(needed) == 0) {
			t.Errorf("%s: it is a hook: %v; it has a performer: %v; it needs %v", action.Kind(), isHook, isPerformed, needed)
		}
	}
}
