package runbooks

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"kops/runbooks/engine"
)

// checkKeys refuses a plan that has lost a key in editing, which would read as
// partition 0, as offset 0 or as "delete this setting". A key is required if kops
// would write it, so a field that is added to a procedure must be omitempty or omitzero.
func checkKeys(given jsontext.Value, procedure engine.Procedure) error {
	whole, err := json.Marshal(procedure, json.Deterministic(true))
	if err != nil {
		return err
	}
	given = given.Clone()
	if err := given.Compact(); err != nil {
		return err
	}
	return findLoss("plan", given, whole)
}

// findLoss looks only into the values that differ, so a plan that nobody edited costs one comparison.
func findLoss(path string, given, whole jsontext.Value) error {
	switch {
	case bytes.Equal(given, whole):
	case given == nil || given.Kind() == 'n':
		return fmt.Errorf("%s is missing, or null", path)
	case whole.Kind() == '{':
		givenMembers, members := partsOf[map[string]jsontext.Value](given), partsOf[map[string]jsontext.Value](whole)
		for _, key := range slices.Sorted(maps.Keys(members)) {
			if err := findLoss(path+"/"+key, givenMembers[key], members[key]); err != nil {
				return err
			}
		}
	case whole.Kind() == '[':
		givenEntries, entries := partsOf[[]jsontext.Value](given), partsOf[[]jsontext.Value](whole)
		if len(givenEntries) != len(entries) {
			return fmt.Errorf("%s must have one action in each entry", path)
		}
		for i := range entries {
			if err := findLoss(fmt.Sprint(path, "/", i), givenEntries[i], entries[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func partsOf[Parts map[string]jsontext.Value | []jsontext.Value](value jsontext.Value) (parts Parts) {
	_ = json.Unmarshal(value, &parts) // it has been decoded once already
	return parts
}
