package ops

import "slices"

// Check is one thing that a guard looks at.
type Check struct {
	// Label says what holds if the check passes.
	Label string
	// Codes are the findings that fail it.
	Codes []Code
}

// NewCheck declares a check. It is meant for package-level variables.
func NewCheck(label string, codes ...Code) *Check { return &Check{label, codes} }

// Checklist collects the checks that guards make, in the order that each was first made.
type Checklist struct{ Made []*Check }

// Checked is called by a guard at the place where it makes a check, so that a tick never stands for one that was skipped.
func (s *Snapshot) Checked(check *Check) {
	if s.Checklist != nil && !slices.Contains(s.Checklist.Made, check) {
		s.Checklist.Made = append(s.Checklist.Made, check)
	}
}

// The checks of this package's guards.
var (
	checkPartitions   = NewCheck("Partitions are online and in sync", CodeOffline, CodeUnderMinISR, CodeUnderReplicated, CodeHiddenTopics)
	checkForeignMoves = NewCheck("No other move is in progress", CodeForeignMoves)
	checkReceivers    = NewCheck("Receiving brokers are up", CodeTargetDown, CodeTargetCordoned)
	checkReplication  = NewCheck("Replication, min ISR and rack spread are kept", CodeFactorChange, CodeBelowMinISR, CodeMoveStopsWrites, CodeFewerRacks)
	checkELR          = NewCheck("No offline partition loses its eligible leader replicas", CodeClearsELR)
	checkLongestLog   = NewCheck("The live replica with the longest log is elected", CodeNoCandidate, CodeShorterLog)
	checkGroup        = NewCheck("The group exists and is inactive", CodeActiveGroup, CodeUnknownGroup, CodeCommitPending)
	checkOffsets      = NewCheck("The partitions have leaders, and hold the new offsets", CodeOffline, CodeOutsideLog)
	checkReleases     = NewCheck("Every node runs the release", CodeNodeBehind, CodeReleaseUnknown, CodeStaleRegistration)
	checkStops        = NewCheck("No stop takes a partition below min ISR", CodeOutage, CodeStopUnsafe)
	checkShutdown     = NewCheck("Controlled shutdown is on", CodeHardShutdown)
	checkMajority     = NewCheck("The controllers keep a majority", CodeNoQuorum, CodeFixedVoter, CodeQuorumTolerance)
	checkDisks        = NewCheck("Disks stay under 90%", CodeDiskFull, CodeDiskUnknown)
)
