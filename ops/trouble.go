package ops

import "slices"

// Trouble is a cluster's poor health in brief: the subjects that have each finding.
type Trouble map[Code][]string

// partitionTroubles lists what can be wrong with a partition, from the mildest to the worst.
var partitionTroubles = []Code{CodeUnderReplicated, CodeUnderMinISR, CodeOffline}

// TroubleOf returns what makes the cluster unhealthy, as far as the snapshot shows it.
func TroubleOf(s *Snapshot) Trouble {
	trouble := Trouble{}
	for _, finding := range Health(s) {
		if finding.Blocks() {
			trouble[finding.Code] = append(trouble[finding.Code], finding.Subject)
		}
	}
	for _, subjects := range trouble {
		slices.Sort(subjects)
	}
	return trouble
}

// Worsened finds what is wrong in a later snapshot, and was not then as bad.
func (t Trouble) Worsened(later *Snapshot) []Finding {
	return slices.DeleteFunc(Health(later), func(finding Finding) bool { return !finding.Blocks() || t.wasAsBad(finding) })
}

func (t Trouble) wasAsBad(finding Finding) bool {
	asBad := []Code{finding.Code}
	if i := slices.Index(partitionTroubles, finding.Code); i >= 0 {
		asBad = partitionTroubles[i:]
	}
	return slices.ContainsFunc(asBad, func(code Code) bool {
		_, had := slices.BinarySearch(t[code], finding.Subject)
		return had
	})
}
