package placement_test

import (
	"math"
	"slices"

	"kops/ops"
)

// score measures a layout with none of the planner's code. Its shares hold for
// equal disks in racks of equal size.
type score struct {
	// The worst broker's distance from the mean, in percent.
	disk, replicas, leaders float64
	// crowded is the percentage of replicas beyond one over a broker's share of their topic.
	crowded    float64
	rackFaults int
	// deficitBytes is the least copying that would make the disks even.
	deficitBytes float64
}

func (c cluster) score(drained ids) score {
	var brokers ids
	var bytes, replicas, leaders []float64
	loads := c.loads()
	for _, b := range c.Brokers {
		if load := loads[b.ID]; !slices.Contains(drained, b.ID) {
			brokers = append(brokers, b.ID)
			bytes = append(bytes, float64(load.Bytes))
			replicas = append(replicas, float64(load.Replicas))
			leaders = append(leaders, float64(load.Leaders))
		}
	}
	s := score{disk: worstPercent(bytes), replicas: worstPercent(replicas), leaders: worstPercent(leaders)}
	for _, held := range bytes {
		s.deficitBytes += max(0, mean(bytes)-held)
	}
	racks := c.RackCount(brokers)
	for _, t := range c.Topics {
		held, share := map[ops.BrokerID]float64{}, 0.0
		for _, p := range t.Partitions {
			for _, id := range p.Replicas {
				held[id]++
				share += 1 / float64(len(brokers))
			}
			if c.RackCount(p.Replicas) < min(racks, len(p.Replicas)) {
				s.rackFaults++
			}
		}
		for _, count := range held {
			s.crowded += max(0, count-1-share)
		}
	}
	s.crowded *= 100 / (mean(replicas) * float64(len(brokers)))
	return s
}

func mean(values []float64) float64 {
	sum := 0.0
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

func worstPercent(values []float64) float64 {
	return 100 * math.Max(slices.Max(values)/mean(values)-1, 1-slices.Min(values)/mean(values))
}
