package engine

import "kops/ops"

// CodeUnconfirmed refuses an irreversible change that the approval does not name.
var CodeUnconfirmed = ops.Define("unconfirmed", ops.Rule{
	Title: "A change that cannot be undone is not confirmed", Level: ops.Refuse, Unwaivable: true,
	Remedy: "Review the change again, and confirm each name that it shows.",
})

// Irreversible is a consequence that no undo takes back. The operator confirms it by typing Name.
type Irreversible struct {
	Name        string `json:"name"`
	Consequence string `json:"consequence"`
}

// Unconfirmed returns the names of the irreversible changes that are not among those confirmed, each once.
func Unconfirmed(changes []Irreversible, confirmed []string) []string {
	listed := map[string]bool{}
	for _, name := range confirmed {
		listed[name] = true
	}
	var missing []string
	for _, change := range changes {
		if !listed[change.Name] {
			listed[change.Name] = true
			missing = append(missing, change.Name)
		}
	}
	return missing
}

// NamesOf returns the names by which irreversible changes are confirmed, each once.
func NamesOf(changes []Irreversible) []string { return Unconfirmed(changes, nil) }

// CheckConfirmed finds the irreversible changes that are not among those confirmed.
func CheckConfirmed(changes []Irreversible, confirmed []string) []ops.Finding {
	missing := Unconfirmed(changes, confirmed)
	if len(missing) == 0 {
		return nil
	}
	return []ops.Finding{CodeUnconfirmed.On(ops.WholeCluster, "the change to %s cannot be undone, and has not been confirmed", ops.Some(missing))}
}
