package ops

import (
	"slices"
	"strings"
)

// Findings about disks.
var (
	CodeDiskFull = Define("disk-full", Rule{
		Title: "A disk would pass 90% full", Level: Wait,
		Remedy: "Free space, or move less at a time with kops reassign generate --max-bytes.",
	})
	CodeDiskUnknown = Define("disk-unknown", Rule{
		Title: "Disk capacity is unknown", Level: Warn,
		Remedy: "Kafka reports it from 3.3. Check the free space yourself.",
	})
)

// dirLoad is what a log directory will hold once the copies that are under way or about to start are made.
type dirLoad struct {
	incomingBytes int64
	replicas      int
}

type diskForecast struct {
	snapshot *Snapshot
	dirs     map[BrokerID][]dirLoad
}

// diskPeaks checks each disk that is about to receive data. Replicas that are
// leaving earn no credit: Kafka deletes them last, and in no promised order.
func diskPeaks(s *Snapshot, moves []Move, logMoves []MoveLog) []Finding {
	forecast := diskForecast{snapshot: s, dirs: map[BrokerID][]dirLoad{}}
	for _, move := range moves {
		_, partition := s.Partition(move.TopicPartition)
		for _, id := range move.Added() {
			forecast.add(id, move.DirOn(id), partition.SizeBytes, 1)
		}
	}
	for _, move := range logMoves {
		if _, partition := s.Partition(move.TopicPartition); partition != nil {
			forecast.add(move.Broker, move.To, partition.SizeBytes, 1)
		}
	}
	forecast.addCopiesUnderWay()

	var findings []Finding
	for i := range s.Brokers {
		if loads, receives := forecast.dirs[s.Brokers[i].ID]; receives {
			s.Checked(checkDisks)
			findings = append(findings, judgeDisks(&s.Brokers[i], loads)...)
		}
	}
	return findings
}

// addCopiesUnderWay counts what is still to come on the brokers that the batch will write to.
func (f diskForecast) addCopiesUnderWay() {
	severalDirs := slices.ContainsFunc(f.snapshot.Brokers, func(b Broker) bool { return len(b.LogDirs) > 1 })
	for _, partition := range f.snapshot.Partitions() {
		for _, id := range partition.Adding {
			if _, receives := f.dirs[id]; receives {
				f.add(id, partition.DirOn(id), max(0, partition.SizeBytes-partition.BytesOn(id)), 0)
			}
		}
		for i := 0; severalDirs && i < len(partition.Logs); i++ {
			if log := partition.Logs[i]; log.Future && f.dirs[log.Broker] != nil {
				f.add(log.Broker, log.Dir, max(0, partition.SizeBytes-log.SizeBytes), 0)
			}
		}
	}
}

func (f diskForecast) add(id BrokerID, path string, bytes int64, replicas int) {
	broker := f.snapshot.Broker(id)
	if broker == nil {
		return
	}
	loads, known := f.dirs[id]
	if !known {
		for _, dir := range broker.LogDirs {
			loads = append(loads, dirLoad{replicas: dir.Replicas})
		}
		f.dirs[id] = loads
	}
	if i := broker.DirFor(path, func(i int) int { return loads[i].replicas }); i >= 0 {
		loads[i].incomingBytes += bytes
		loads[i].replicas += replicas
	}
}

// DirFor returns the index of the directory that a new replica goes to, or -1.
// Unless one is named, Kafka takes the one with the fewest logs, however full it is.
func (b *Broker) DirFor(path string, replicasIn func(dir int) int) int {
	chosen := -1
	for i, dir := range b.LogDirs {
		if path != "" && dir.Path == path {
			return i
		}
		if !dir.Offline && (chosen < 0 || replicasIn(i) < replicasIn(chosen)) {
			chosen = i
		}
	}
	return chosen
}

func judgeDisks(broker *Broker, loads []dirLoad) []Finding {
	incoming := make([]int64, len(loads))
	for i, load := range loads {
		incoming[broker.volumeOf(i)] += load.incomingBytes
	}
	var findings []Finding
	for i, dir := range broker.LogDirs {
		peak := dir.UsedBytes + incoming[i]
		switch {
		case incoming[i] == 0:
		case dir.TotalBytes == 0:
			return []Finding{CodeDiskUnknown.OnBroker(broker.ID, "receives data, and does not say how large its disk is")}
		case float64(peak) > DiskCeiling*float64(dir.TotalBytes):
			findings = append(findings, CodeDiskFull.OnBroker(broker.ID, "would reach %s of %s%s: %s in use and %s to come",
				Percent(peak, dir.TotalBytes), Bytes(dir.TotalBytes), broker.in(dir), Bytes(dir.UsedBytes), Bytes(incoming[i])))
		}
	}
	return findings
}

// in names a directory where the broker has more than one.
func (b *Broker) in(dir LogDir) string {
	if len(b.LogDirs) == 1 {
		return ""
	}
	return " in " + dir.Path
}

func checkDir(broker *Broker, key TopicPartition, path string) []Finding {
	var online []string
	for _, dir := range broker.LogDirs {
		if !dir.Offline {
			online = append(online, dir.Path)
		}
	}
	if slices.Contains(online, path) {
		return nil
	}
	if len(broker.LogDirs) == 0 {
		return nil // the gap in PartDisks says that they could not be read
	}
	return []Finding{CodeInvalidPlan.OnPartition(key, "asks for directory %s on broker %d, which has: %s", path, broker.ID, strings.Join(online, ", "))}
}
