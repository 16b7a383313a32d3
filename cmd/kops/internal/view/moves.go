package view

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/plans"
	"kops/runbooks/replicas"
)

func movesPreview(reassign replicas.Reassign, snapshot *ops.Snapshot) Preview {
	effect := plans.EffectOf(snapshot, reassign.Moves)
	preview := Preview{details: detailsOf(effect)}
	if len(reassign.Moves) > 0 {
		preview.draw = func(p Page) { p.showMoves(reassign, effect, 0) }
	}
	return preview
}

// showMoves draws each broker before and after, and says what that costs. A floor of 0 is left out.
func (p Page) showMoves(reassign replicas.Reassign, effect plans.Effect, floorBytes int64) {
	p.showBrokerEffects(effect.Brokers)
	p.Blank()
	if moves := reassign.Moves; len(moves) > 0 && (p.Verbose || len(moves) <= 6) {
		p.showActions(ops.Batch(moves))
		p.Blank()
	}
	copying := fmt.Sprintf("%s in %s", ops.Bytes(effect.CopiedBytes), ops.Count(effect.Copies, "new replica"))
	if floorBytes > 0 && effect.CopiedBytes >= 1e6 {
		copying += fmt.Sprintf(", %.2f× the floor of %s", float64(effect.CopiedBytes)/float64(floorBytes), ops.Bytes(floorBytes))
	}
	p.Linef("  To copy:   %s", copying)
	if effect.LogDirCopies > 0 {
		p.Linef("             and %s in %s between log directories", ops.Bytes(effect.LogDirBytes), ops.Count(effect.LogDirCopies, "replica"))
	}
	if effect.Reorders > 0 {
		p.Linef("  To order:  %s, which copies nothing", ops.Count(effect.Reorders, "partition"))
	}
	id, bytes, sends := effect.Busiest()
	if bytes == 0 {
		return
	}
	verb := "receives"
	if sends {
		verb = "sends"
	}
	p.Linef("  Busiest:   broker %s %s %s", id, verb, ops.Bytes(bytes))
	if throttle := reassign.Pace.Throttle; throttle == ops.Unlimited {
		p.Linef("  Throttle:  %s", screen.Notice.Of("none"))
	} else {
		seconds := min(float64(bytes)/float64(throttle), 100*365*24*3600)
		p.Linef("  Throttle:  %s a broker, so about %s of copying", throttle, ops.Span(time.Duration(max(1, seconds))*time.Second))
	}
}

func (p Page) showBrokerEffects(brokers []plans.BrokerEffect) {
	// Bars show the share of the disk where that is known and visible. Otherwise they compare the brokers' data.
	var mostBytes int64
	ofDisk := false
	for _, b := range brokers {
		most := max(b.Before.Bytes, b.After.Bytes)
		mostBytes, ofDisk = max(mostBytes, most), ofDisk || (b.DiskBytes > 0 && most > b.DiskBytes/20)
	}
	ofDisk = ofDisk && !slices.ContainsFunc(brokers, func(b plans.BrokerEffect) bool { return b.DiskBytes == 0 && b.After.Bytes > 0 })
	bar := func(b plans.BrokerEffect, usage ops.BrokerUsage) string {
		const width = 8
		if ofDisk && b.DiskBytes > 0 {
			used := usage.Bytes + b.OtherBytes
			return fmt.Sprintf("%s %4s", screen.Bar(float64(used)/float64(b.DiskBytes), width), ops.Percent(used, b.DiskBytes))
		}
		return fmt.Sprintf("%s %6s", screen.Bar(float64(usage.Bytes)/float64(max(1, mostBytes)), width), ops.Bytes(usage.Bytes))
	}
	what := "DATA"
	if ofDisk {
		what = "DISK"
	}
	table := p.NewTable(brokersShown, ">ID", "RACK", what+" BEFORE", what+" AFTER", ">REPLICAS", ">LEADERS")
	for _, b := range mostChanged(brokers, len(screen.Fit(table, brokers))) {
		table.Row(b.ID, OrDash(b.Rack), bar(b, b.Before), bar(b, b.After),
			change(b.Before.Replicas, b.After.Replicas), change(b.Before.Leaders, b.After.Leaders))
	}
	p.Table(table)
}

// mostChanged returns, in order of id, the brokers that gain the most and those that lose the most.
func mostChanged(brokers []plans.BrokerEffect, count int) []plans.BrokerEffect {
	sorted := slices.SortedStableFunc(slices.Values(brokers), func(a, b plans.BrokerEffect) int {
		return cmp.Compare(a.After.Bytes-a.Before.Bytes, b.After.Bytes-b.Before.Bytes)
	})
	sorted = slices.Delete(sorted, count/2, count/2+len(sorted)-count)
	slices.SortFunc(sorted, func(a, b plans.BrokerEffect) int { return cmp.Compare(a.ID, b.ID) })
	return sorted
}

func change(before, after int) string {
	if before == after {
		return fmt.Sprint(before)
	}
	return fmt.Sprintf("%d → %d", before, after)
}

func (p Page) showCancels(cancel replicas.Cancel) {
	if len(cancel.Moves) == 0 {
		p.Linef("  None of these partitions is moving.")
		return
	}
	table := p.NewTable(rowsShown, "PARTITION", "MOVING TO", "GOES BACK TO")
	for _, move := range screen.Fit(table, cancel.Moves) {
		table.Row(move.TopicPartition, move.Destination(), ops.JoinBrokers(move.From))
	}
	p.Table(table)
}
