package placement

import "math"

// gauge prices one kind of load on one broker. Loads are in average replicas,
// and costs in copies of an average replica.
type gauge struct {
	load, share float64
	// aim is the range that the search steers the load into.
	aim bound
	// tolerance is how far from its share the load may be and count as even.
	tolerance float64
	// worth is the most that a unit of load outside aim is charged, leaving aside curve.
	worth float64
	// curve adds a charge that grows with distance, so that the worst broker is helped first.
	curve float64
	// stiffness is how steeply the charge rises to worth, which it reaches at knee.
	stiffness, knee float64
	// price is the charge that has proved necessary to hold the load at the
	// edge of aim. It acts by shifting aim to band.
	price float64
	band  bound
	// cost is the charge for the present load, and slope its rate of change.
	// The charge is convex, so slope times an amount never overstates a change.
	cost, slope float64
}

func newGauge(load, share, worth float64) gauge {
	return gauge{load: load, share: share, worth: worth, curve: worth / (20 * max(1, share))}
}

func (g *gauge) scaleWorth(factor float64) { g.worth, g.curve = factor*g.worth, factor*g.curve }

// wholeRange returns the counts within a fraction of a share, or next to it.
func wholeRange(share, fraction float64) bound {
	return bound{
		least: min(math.Floor(share), math.Ceil(share*(1-fraction))),
		most:  max(math.Ceil(share), math.Floor(share*(1+fraction))),
	}
}

func (g *gauge) costAt(load float64) float64 {
	excess := load - g.band.most
	if excess <= 0 {
		excess = g.band.least - load
		if excess <= 0 {
			return 0
		}
	}
	if excess < g.knee {
		return excess * excess * (g.stiffness/2 + g.curve)
	}
	return g.worth*(excess-g.knee/2) + excess*excess*g.curve
}

// change returns what adding this much load would add to the cost.
func (g *gauge) change(amount float64) float64 { return g.costAt(g.load+amount) - g.cost }

func (g *gauge) add(amount float64) {
	g.load += amount
	g.cost = g.costAt(g.load)
	excess := g.excess()
	g.slope = 2 * g.curve * excess
	if math.Abs(excess) < g.knee {
		g.slope += g.stiffness * excess
	} else if excess != 0 {
		g.slope += math.Copysign(g.worth, excess)
	}
}

// excess returns how far the load is above the band, or negated, below it.
func (g *gauge) excess() float64 {
	return g.load - g.band.clamp(g.load)
}

// soften makes the charge reach worth only at this fraction of the share. At
// zero, it forgets the price and charges the true cost of the load.
func (g *gauge) soften(fraction float64) {
	g.knee, g.band = fraction*max(1, g.share), g.aim
	if fraction == 0 {
		g.price = 0
	} else {
		g.stiffness = g.worth / g.knee
		shift := g.price / g.stiffness
		g.band = bound{g.aim.least - shift, g.aim.most - shift}
	}
}

// learn adopts the present charge for one more unit as the price.
func (g *gauge) learn() {
	g.price = bound{-g.worth, g.worth}.clamp(g.stiffness * g.excess())
}

// isEven reports whether the load is within this fraction of the tolerance.
func (g *gauge) isEven(fraction float64) bool {
	return math.Abs(g.load-g.share) <= fraction*g.tolerance || g.aim.clamp(g.load) == g.load
}
