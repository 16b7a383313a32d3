package replicas

import (
	"cmp"
	"maps"
	"slices"

	"kops/ops"
)

// DefaultThrottle is each broker's rate when none is given.
const DefaultThrottle ops.Rate = 50_000_000

const (
	// DefaultMaxMoves is high so that near-empty partitions move as fast as the controller takes them.
	DefaultMaxMoves = 400
	// A broker takes on this many seconds of copying, which bounds what a cancel or a crash wastes.
	windowSeconds = 60
	// A broker may always have a few moves, however large: one alone would go at the pace of a busy leader.
	fewestMoves = 4
	// mostInFlight keeps a cluster-wide window within what the controller takes at once.
	mostInFlight = 4000
)

// Findings about the pace of a reassignment.
var (
	CodeThrottleOutrun = ops.Define("throttle-outrun", ops.Rule{
		Title: "Writes would outrun the throttle", Level: ops.Refuse,
		Remedy: "Raise --throttle well above the write rate, or move fewer partitions at once with --max-moves-per-broker.",
	})
	CodeThrottleLow = ops.Define("throttle-low", ops.Rule{
		Title: "The throttle is very low", Level: ops.Warn,
		Remedy: "A bare number is bytes a second. For megabytes, write it like 10MB/s.",
	})
	CodeThrottleReplaced = ops.Define("throttle-replaced", ops.Rule{
		Title: "Brokers already have a throttle", Level: ops.Warn,
		Remedy: "The run uses its own rate, and puts these back when it ends.",
	})
)

var checkThrottle = ops.NewCheck("The throttle outruns the writes", CodeThrottleOutrun)

// Pace limits how hard a reassignment works each broker.
type Pace struct {
	// Throttle is each broker's rate in each direction, or ops.Unlimited to set none.
	Throttle ops.Rate `json:"throttle"`
	// LogDirThrottle, if set, is the rate between a broker's own directories, in place of Throttle.
	LogDirThrottle ops.Rate `json:"log_dir_throttle,omitzero"`
	// MaxMoves and MaxBytes bound what a broker sends, and what it receives, at once. Zero takes the default.
	MaxMoves int   `json:"max_moves_per_broker,omitzero"`
	MaxBytes int64 `json:"max_bytes_per_broker,omitzero"`
}

// window is what one broker is sending, or receiving.
type window struct {
	moves int
	bytes int64
}

// admits reports whether a broker has room for another move.
func (p Pace) admits(w window, bytes int64) bool {
	if w.moves >= cmp.Or(p.MaxMoves, DefaultMaxMoves) {
		return false
	}
	if p.MaxBytes > 0 {
		return w.moves == 0 || w.bytes+bytes <= p.MaxBytes
	}
	const fastest = 250e6
	return w.moves < fewestMoves || w.bytes+bytes <= windowSeconds*int64(min(p.Throttle, fastest))
}

// check judges the throttle against the moves. It reads PartWriteRates and PartBrokerConfigs.
func (p Pace) check(s *ops.Snapshot, moves []ops.Move) []ops.Finding {
	brokers := brokersOf(moves)
	if p.Throttle == ops.Unlimited || len(brokers) == 0 {
		return nil
	}
	findings := append(ops.Unchecked(s, ops.PartBrokerConfigs), p.checkUnits()...)
	for _, id := range slices.Sorted(maps.Keys(brokers)) {
		configs, _ := s.ConfigsOf(ops.OfBroker(id))
		if rate := min(ops.RateOf(configs.Value(ops.LeaderRateKey)), ops.RateOf(configs.Value(ops.FollowerRateKey))); rate != ops.Unlimited {
			findings = append(findings, CodeThrottleReplaced.OnBroker(id, "is limited to %s", rate))
		}
	}
	if s.Asked&ops.PartWriteRates != 0 {
		s.Checked(checkThrottle)
	}
	return append(findings, p.checkWrites(s, moves)...)
}

func (p Pace) checkUnits() []ops.Finding {
	if p.Throttle >= 1e6 {
		return nil
	}
	return []ops.Finding{CodeThrottleLow.On(ops.WholeCluster, "each broker is limited to %s", p.Throttle)}
}

type writeLoad struct {
	rate      ops.Rate
	sizeBytes int64
}

// checkWrites finds the brokers whose throttle would be spent on new records
// alone. A leader's pays for every follower of a moving partition, in sync or not.
func (p Pace) checkWrites(s *ops.Snapshot, moves []ops.Move) []ops.Finding {
	received, sent := map[ops.BrokerID][]writeLoad{}, map[ops.BrokerID][]writeLoad{}
	for _, move := range moves {
		partition := move.Lookup(s)
		if partition == nil || partition.WriteRate == 0 {
			continue
		}
		added := move.Added()
		for _, id := range added {
			received[id] = append(received[id], writeLoad{ops.Rate(partition.WriteRate), partition.SizeBytes})
		}
		if followers := int64(len(move.From) - 1 + len(added)); len(added) > 0 {
			sent[partition.Leader] = append(sent[partition.Leader], writeLoad{ops.Rate(partition.WriteRate * followers), partition.SizeBytes})
		}
	}
	var findings []ops.Finding
	for _, broker := range s.Brokers {
		if rate := max(p.hottestWindow(received[broker.ID]), p.hottestWindow(sent[broker.ID])); rate >= p.Throttle {
			findings = append(findings, CodeThrottleOutrun.OnBroker(broker.ID,
				"would replicate %s of new records for moving partitions, and is throttled to %s", rate, p.Throttle))
		}
	}
	return findings
}

// hottestWindow returns the write rate of the busiest partitions that could be moving at once.
func (p Pace) hottestWindow(loads []writeLoad) ops.Rate {
	slices.SortFunc(loads, func(a, b writeLoad) int { return cmp.Compare(b.rate, a.rate) })
	var total ops.Rate
	var open window
	for _, load := range loads {
		if p.admits(open, load.sizeBytes) {
			total, open = total+load.rate, window{open.moves + 1, open.bytes + load.sizeBytes}
		}
	}
	return total
}

// brokersOf returns the brokers that may send or receive for these moves, and
// for each whether it may copy between its own directories.
func brokersOf(moves []ops.Move) map[ops.BrokerID]bool {
	brokers := map[ops.BrokerID]bool{}
	for _, move := range moves {
		if len(move.Added()) == 0 && move.LogDirs == nil {
			continue
		}
		for _, ids := range [][]ops.BrokerID{move.From, move.To} {
			for _, id := range ids {
				brokers[id] = brokers[id] || move.DirOn(id) != ""
			}
		}
	}
	return brokers
}
