package view

import (
	"fmt"
	"slices"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
)

// HealthReport is what check prints.
type HealthReport struct {
	ClusterID  string        `json:"cluster_id"`
	Healthy    bool          `json:"healthy"`
	Topics     int           `json:"topics"`
	Partitions int           `json:"partitions"`
	Brokers    []BrokerRow   `json:"brokers"`
	Quorum     *ops.Quorum   `json:"quorum,omitzero"`
	Findings   []ops.Finding `json:"findings"`
}

// BrokerRow is one broker of a HealthReport.
type BrokerRow struct {
	ID      ops.BrokerID `json:"id"`
	Address string       `json:"address,omitempty"`
	Rack    string       `json:"rack,omitempty"`
	State   string       `json:"state"`
	// Probe says how the address of a broker that is down or unreachable answered.
	Probe ops.Probe `json:"probe,omitempty"`
	ops.BrokerUsage
	DiskUsedBytes int64 `json:"disk_used_bytes"`
	DiskBytes     int64 `json:"disk_bytes,omitzero"`
}

// HealthOf judges the health of a snapshot.
func HealthOf(snapshot *ops.Snapshot) HealthReport {
	findings := ops.Health(snapshot)
	report := HealthReport{
		ClusterID: snapshot.ClusterID, Healthy: !ops.AnyBlocks(findings), Topics: len(snapshot.Topics),
		Quorum: snapshot.Quorum, Findings: slices.Concat(findings, ops.Advice(snapshot)),
	}
	for _, topic := range snapshot.Topics {
		report.Partitions += len(topic.Partitions)
	}
	usage := ops.Usage(snapshot)
	for _, broker := range snapshot.Brokers {
		row := BrokerRow{ID: broker.ID, Address: broker.Address, Rack: broker.Rack, State: BrokerState(broker), BrokerUsage: usage[broker.ID]}
		row.Probe = snapshot.Probes[broker.ID]
		row.DiskUsedBytes, row.DiskBytes = broker.Disk()
		report.Brokers = append(report.Brokers, row)
	}
	return report
}

// BrokerState says in a word whether a broker is serving.
func BrokerState(broker ops.Broker) string {
	switch {
	case broker.Unregistered:
		return "unregistered"
	case broker.Down:
		return "down"
	case broker.Unreachable != "":
		return "unreachable"
	case broker.Cordoned:
		return "cordoned"
	}
	return "up"
}

// ShowHealthLine gives the verdict alone.
func (p Page) ShowHealthLine(report HealthReport) {
	mark, verdict := screen.Tick, screen.Good.Of("Healthy")
	if !report.Healthy {
		mark, verdict = screen.Cross, screen.Bad.Of("Unhealthy")
	}
	p.Wrapf("%s %s: %s", mark, verdict, p.Cluster)
}

// ShowHealth draws the brokers, the findings and the verdict.
func (p Page) ShowHealth(report HealthReport) {
	p.ShowHealthLine(report)
	controllers := ""
	if quorum := report.Quorum; quorum != nil {
		controllers = fmt.Sprintf("; %d of %s caught up", quorum.CaughtUp(), ops.Count(len(quorum.Voters), "controller"))
	}
	p.Linef("  %s, %s, %s%s", ops.Count(len(report.Brokers), "broker"), ops.Count(report.Topics, "topic"),
		ops.Count(report.Partitions, "partition"), controllers)
	p.Blank()

	// Where not all brokers fit, those in trouble must be among the ones that do.
	rows := slices.Clone(report.Brokers)
	table := p.NewTable(brokersShown, ">BROKER", "RACK", "STATE", ">REPLICAS", ">LEADERS", ">DATA", "DISK")
	if table.Cuts(len(rows)) {
		healthy := slices.DeleteFunc(slices.Clone(rows), func(row BrokerRow) bool { return !isUp(row) })
		rows = append(slices.DeleteFunc(rows, isUp), healthy...)
	}
	for _, row := range screen.Fit(table, rows) {
		state := screen.Plain.Of(row.State)
		if !isUp(row) {
			state.Style = screen.Bad
		}
		if row.Probe == ops.Hangs {
			state = screen.Bad.Of(row.State + ", hangs")
		}
		table.Row(row.ID, OrDash(row.Rack), state, row.Replicas, row.Leaders, ops.Bytes(row.Bytes), describeDisk(row))
	}
	p.Table(table)
	if len(report.Findings) > 0 {
		p.Blank()
		p.Findings(report.Findings)
	}
}

func isUp(row BrokerRow) bool { return row.State == "up" }

func describeDisk(row BrokerRow) string {
	if row.DiskBytes == 0 {
		return "unknown"
	}
	return fmt.Sprintf("%s %3s of %s", screen.Bar(float64(row.DiskUsedBytes)/float64(row.DiskBytes), 8),
		ops.Percent(row.DiskUsedBytes, row.DiskBytes), ops.Bytes(row.DiskBytes))
}
