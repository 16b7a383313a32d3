package view

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/plans/configs"
)

// RetentionReport holds the retention of each topic.
type RetentionReport struct {
	AsOf     time.Time        `json:"as_of"`
	Untimed  string           `json:"untimed,omitempty"`
	Topics   []configs.Status `json:"topics"`
	Findings []ops.Finding    `json:"findings"`
}

var sourceMarks = map[ops.Source]string{ops.FromTopic: "t", ops.FromBroker: "b", ops.FromBrokerDefault: "d", ops.FromStatic: "s", ops.FromBuiltIn: "k"}

// ShowStatuses draws what each topic keeps.
func (p Page) ShowStatuses(report RetentionReport) {
	const topicsShown = 50
	legend := map[string]bool{}
	cell := func(value configs.Value) string {
		mark := cmp.Or(sourceMarks[value.Source], "?")
		legend["("+mark+") "+cmp.Or(string(value.Source), "unknown")] = true
		if value.Varies {
			mark, legend["(*) differs between brokers"] = mark+"*", true
		}
		return cmp.Or(value.Human, value.Value, "none") + " (" + mark + ")"
	}
	table := p.NewTable(topicsShown, "TOPIC", "POLICY", "TIME", "SIZE", ">ON DISK", ">OLDEST", "BINDS")
	for _, status := range screen.Fit(table, report.Topics) {
		oldest := "?"
		if status.OldestAgeMs != nil {
			oldest = status.OldestAgeMs.Roughly()
		} else if status.Empty {
			oldest = "empty"
		}
		table.Row(status.Topic, cell(status.Policy), cell(status.Time), cell(status.Size), ops.PreciseBytes(status.DiskBytes), oldest, status.Binds)
		if status.Tiered {
			table.Row("", "local", cell(status.LocalTime), cell(status.LocalSize))
		}
	}
	p.Table(table)
	p.Blank()
	if len(report.Topics) > 0 {
		p.Wrapf("  Set by: %s.", strings.Join(slices.Sorted(maps.Keys(legend)), ", "))
		p.Wrapf("  SIZE is per partition. ON DISK counts all replicas.")
	}
	if slices.ContainsFunc(report.Topics, func(status configs.Status) bool { return status.Tiered }) {
		p.Wrapf("  ON DISK leaves out remote storage, whose size Kafka does not report.")
	}
	if report.Untimed != "" {
		p.Wrapf("  Ages are unknown: %s.", report.Untimed)
	}
	p.Findings(report.Findings)
}

func (p Page) showLosses(a configs.Assessment) {
	if len(a.Losses) == 0 {
		return
	}
	losses := slices.Clone(a.Losses)
	// A loss of unknown size may be the largest, so it must not be the one that is left off.
	rank := func(loss configs.Loss) int64 {
		if loss.BytesUnknown != "" {
			return math.MaxInt64
		}
		return loss.EstimatedBytes
	}
	slices.SortStableFunc(losses, func(a, b configs.Loss) int { return cmp.Compare(rank(b), rank(a)) })
	p.Blank()
	p.Linef("  Deletable as of %s:", a.AsOf.Format(time.RFC3339))
	table := p.NewTable(rowsShown, "TOPIC", ">RECORDS", ">OF", ">EST. BYTES", ">EST. AT MOST")
	row := func(loss configs.Loss) {
		records := humanize.Comma(loss.Records)
		if loss.WorstCase || loss.RecordsEstimated {
			records = "up to " + records
		}
		bytes, mostBytes := ops.PreciseBytes(loss.EstimatedBytes), ops.PreciseBytes(loss.EstimatedMostBytes)
		if loss.BytesUnknown != "" {
			bytes, mostBytes = "unknown", "unknown"
		}
		table.Row(loss.Topic, records, humanize.Comma(loss.OfRecords), bytes, mostBytes)
	}
	shown := screen.Fit(table, losses)
	for _, loss := range shown {
		row(loss)
	}
	total := configs.Total(losses)
	total.Topic = "all " + ops.Count(len(losses), "topic")
	if len(losses) > 1 {
		row(total)
	}
	p.Table(table)
	p.Wrapf("  Bytes are estimates, for all replicas. Kafka deletes whole segments, so it may free less.")
	if total.EstimatedRemoteBytes > 0 {
		p.Wrapf("  They include about %s in remote storage, estimated from a sample of records.", ops.PreciseBytes(total.EstimatedRemoteBytes))
	}
	for _, loss := range shown {
		if loss.BytesUnknown != "" {
			p.Wrapf("  The bytes of topic %s are unknown: %s.", loss.Topic, loss.BytesUnknown)
		}
	}
	if total.RecordsEstimated {
		p.Wrapf("  The records lost to a size limit are an estimate too, on the high side.")
	}
	if total.WorstCase {
		p.Wrapf("  This is the worst case, in which every record goes: %s.", cmp.Or(a.Untimed, "the size of a log, or of its remote part, is unknown"))
	}
	if len(total.Unknown) > 0 {
		p.Wrapf("  Not counted, since their offsets cannot be read: %s.", ops.Count(len(total.Unknown), "partition"))
	}
}

func (p Page) showGrowth(a configs.Assessment) {
	if len(a.Growth) == 0 {
		return
	}
	growth, disks := slices.Clone(a.Growth), slices.Clone(a.Disks)
	slices.SortStableFunc(growth, func(a, b configs.Growth) int { return cmp.Compare(b.ProjectedBytes, a.ProjectedBytes) })
	slices.SortStableFunc(disks, func(a, b configs.Disk) int { return cmp.Compare(b.ProjectedBytes, a.ProjectedBytes) })
	p.Blank()
	p.Linef("  Estimated as write rate × retention × replicas:")
	table := p.NewTable(rowsShown, "TOPIC", ">WRITES", ">NOW", ">PROJECTED")
	for _, topic := range screen.Fit(table, growth) {
		table.Row(topic.Topic, ops.PreciseBytes(int64(topic.Rate))+"/s", ops.PreciseBytes(topic.Bytes), ops.PreciseBytes(topic.ProjectedBytes))
	}
	p.Table(table)
	if slices.ContainsFunc(growth, func(topic configs.Growth) bool { return topic.RateAssumed }) {
		p.Wrapf("  The rate assumes that a topic holds just its present retention: %s.", cmp.Or(a.Untimed, "it could not be measured"))
	}
	if len(disks) == 0 {
		return
	}
	table = p.NewTable(rowsShown, "BROKER", ">USED", ">PROJECTED", ">DISK", ">FULL")
	for _, disk := range screen.Fit(table, disks) {
		capacity, share := "unknown", "?"
		if disk.TotalBytes > 0 {
			capacity, share = ops.PreciseBytes(disk.TotalBytes), ops.Percent(disk.ProjectedBytes, disk.TotalBytes)
		}
		table.Row(disk.Broker, ops.PreciseBytes(disk.UsedBytes), ops.PreciseBytes(disk.ProjectedBytes), capacity, share)
	}
	p.Blank()
	p.Table(table)
}
