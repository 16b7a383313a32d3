package ops

import "slices"

// JudgeGrowth checks a broker's disks once its logs have grown by these bytes, given by directory.
func (b *Broker) JudgeGrowth(bytesByDir map[string]int64) []Finding {
	if len(b.LogDirs) == 0 {
		return nil // the gap in PartDisks says so
	}
	loads := make([]dirLoad, len(b.LogDirs))
	for path, bytes := range bytesByDir {
		loads[max(0, slices.IndexFunc(b.LogDirs, func(dir LogDir) bool { return dir.Path == path }))].incomingBytes += bytes
	}
	return judgeDisks(b, loads)
}
