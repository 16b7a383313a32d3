package ops

import (
	"strconv"
	"strings"
)

// BrokerID is a Kafka node id.
type BrokerID int32

// NoLeader is the leader of an offline partition.
const NoLeader BrokerID = -1

// Limits that guards and planners share.
const (
	// DiskCeiling is the share of a disk that no change may fill it beyond.
	DiskCeiling = 0.90
	// DiskAdvice is the share of a disk above which it is reported as filling up.
	DiskAdvice = 0.85
	// ReplicaCeiling is the most replicas that one broker should hold.
	ReplicaCeiling = 4000
)

// Broker is one Kafka broker.
type Broker struct {
	ID      BrokerID
	Address string
	Rack    string
	// Down means that the cluster does not count the broker as alive.
	Down bool
	// Unregistered means that replica lists name the broker but the cluster does not.
	Unregistered bool
	// Unreachable holds the reason why a live broker does not answer kops.
	Unreachable string
	// Cordoned means that the broker accepts no new replicas.
	Cordoned bool
	LogDirs  []LogDir
	// Configs holds the broker's own dynamic overrides.
	Configs Configs
	// Settings holds the values in force, whatever their source.
	Settings Settings
	// MaxMetadataVersion is the highest level that its software supports; 0 if unknown.
	MaxMetadataVersion int16
	// UncappedMinISR marks a broker older than Kafka 3.7, where that matters and its release was not read.
	UncappedMinISR bool
}

// LogDir is one of a broker's log directories.
type LogDir struct {
	Path string `json:"path"`
	// TotalBytes is the size of the volume, or 0 when Kafka does not say.
	TotalBytes int64 `json:"total_bytes,omitzero"`
	// UsedBytes counts everything on the volume, or only the replicas when its size is unknown.
	UsedBytes int64 `json:"used_bytes,omitzero"`
	// ReplicaBytes and Replicas count the logs in this directory alone.
	ReplicaBytes int64 `json:"-"`
	Replicas     int   `json:"-"`
	Offline      bool  `json:"offline,omitzero"`
}

// CanReceive reports whether new replicas may be placed on the broker.
func (b *Broker) CanReceive() bool { return !b.Down && !b.Cordoned }

// Disk returns the bytes in use and the capacity, which is 0 when unknown.
func (b *Broker) Disk() (usedBytes, totalBytes int64) {
	known := true
	for i, dir := range b.LogDirs {
		if dir.Offline || b.volumeOf(i) != i {
			continue
		}
		known = known && dir.TotalBytes > 0
		usedBytes += dir.UsedBytes
		totalBytes += dir.TotalBytes
	}
	if !known {
		return usedBytes, 0
	}
	return usedBytes, totalBytes
}

// volumeOf returns the first directory on the same volume as directory i.
// Kafka does not name volumes. Two directories share one when they report the
// same size and use, and that use is enough to hold the logs of both.
func (b *Broker) volumeOf(i int) int {
	const driftBytes = 16 << 20 // writes land between the two readings
	dir := b.LogDirs[i]
	for j, other := range b.LogDirs[:i] {
		both := dir.ReplicaBytes + other.ReplicaBytes
		drift := dir.UsedBytes - other.UsedBytes
		if dir.TotalBytes > 0 && dir.TotalBytes == other.TotalBytes && both > 0 && dir.UsedBytes >= both && max(drift, -drift) < driftBytes {
			return j
		}
	}
	return i
}

func (id BrokerID) String() string { return strconv.Itoa(int(id)) }

// JoinBrokers writes ids as "1,2,3".
func JoinBrokers(ids []BrokerID) string {
	words := make([]string, len(ids))
	for i, id := range ids {
		words[i] = id.String()
	}
	return strings.Join(words, ",")
}

// Without returns the ids that are not in drop, in order.
func Without(ids, drop []BrokerID) []BrokerID {
	var kept []BrokerID
next:
	for _, id := range ids {
		for _, dropped := range drop {
			if id == dropped {
				continue next
			}
		}
		kept = append(kept, id)
	}
	return kept
}

// SameBrokers reports whether two lists name the same brokers, in any order.
func SameBrokers(a, b []BrokerID) bool { return len(a) == len(b) && len(Without(a, b)) == 0 }
