package main

import (
	"fmt"
	"slices"
	"time"

	"kops/cmd/kops/screen"
	"kops/ops"
)

func init() {
	register(command{
		path: "check", summary: "Say whether the cluster is healthy, and what to do if not",
		about:   "Exits 0 when healthy, with or without advice, and 3 when not.",
		example: "check --bootstrap-server kafka-1:9092 --wait 10m",
		flags:   []flagSpec{{name: "wait", usage: "wait up to `TIME` for the cluster to be healthy"}},
		run:     check,
	})
}

type healthReport struct {
	ClusterID  string        `json:"cluster_id"`
	Healthy    bool          `json:"healthy"`
	Topics     int           `json:"topics"`
	Partitions int           `json:"partitions"`
	Brokers    []brokerRow   `json:"brokers"`
	Quorum     *ops.Quorum   `json:"quorum,omitzero"`
	Findings   []ops.Finding `json:"findings"`
}

type brokerRow struct {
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

func check(s *session) error {
	report, err := s.awaitHealth(s.duration("wait"))
	if err != nil {
		return err
	}
	if err := show(s, report, func() { s.showHealth(report) }); err != nil || report.Healthy {
		return err
	}
	return exitRefused
}

// awaitHealth reads the cluster until it is healthy or the time is up. One that does not answer yet is waited for too.
func (s *session) awaitHealth(patience time.Duration) (healthReport, error) {
	cluster, err := s.cluster()
	if err != nil {
		return healthReport{}, err
	}
	defer s.log.ClearStatus()
	for begin := cluster.Now(); ; {
		var report healthReport
		snapshot, err := s.observe(ops.Scope{Parts: ops.PartHealth})
		if err == nil {
			report = judgeHealth(snapshot)
		}
		waited := cluster.Now().Sub(begin)
		if report.Healthy || waited >= patience || (err != nil && exitCodeOf(err) != exitFailed) {
			return report, err
		}
		s.log.Status(fmt.Sprintf("Waiting for the cluster to be healthy (%s left)", ops.Span(patience-waited)))
		delay := min(max(waited/10, 250*time.Millisecond), 5*time.Second)
		if s.connection.isSimulated() {
			delay = max(waited, time.Second)
		}
		if err := cluster.Wait(s.ctx, min(delay, patience-waited)); err != nil {
			return report, err
		}
	}
}

func judgeHealth(snapshot *ops.Snapshot) healthReport {
	findings := ops.Health(snapshot)
	report := healthReport{
		ClusterID: snapshot.ClusterID, Healthy: !ops.AnyBlocks(findings), Topics: len(snapshot.Topics),
		Quorum: snapshot.Quorum, Findings: slices.Concat(findings, ops.Advice(snapshot)),
	}
	for _, topic := range snapshot.Topics {
		report.Partitions += len(topic.Partitions)
	}
	usage := ops.Usage(snapshot)
	for _, broker := range snapshot.Brokers {
		row := brokerRow{ID: broker.ID, Address: broker.Address, Rack: broker.Rack, State: brokerState(broker), BrokerUsage: usage[broker.ID]}
		row.Probe = snapshot.Probes[broker.ID]
		row.DiskUsedBytes, row.DiskBytes = broker.Disk()
		report.Brokers = append(report.Brokers, row)
	}
	return report
}

func brokerState(broker ops.Broker) string {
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

// showHealthLine gives the verdict alone.
func (s *session) showHealthLine(out *screen.Printer, report healthReport) {
	mark, verdict := screen.Tick, screen.Good.Of("Healthy")
	if !report.Healthy {
		mark, verdict = screen.Cross, screen.Bad.Of("Unhealthy")
	}
	out.Wrapf("%s %s: %s", mark, verdict, s.connection.name())
}

func (s *session) showHealth(report healthReport) {
	s.showHealthLine(s.out, report)
	controllers := ""
	if quorum := report.Quorum; quorum != nil {
		controllers = fmt.Sprintf("; %d of %s caught up", quorum.CaughtUp(), ops.Count(len(quorum.Voters), "controller"))
	}
	s.out.Linef("  %s, %s, %s%s", ops.Count(len(report.Brokers), "broker"), ops.Count(report.Topics, "topic"), ops.Count(report.Partitions, "partition"), controllers)
	s.out.Blank()

	// Where not all brokers fit, those in trouble must be among the ones that do.
	rows := slices.Clone(report.Brokers)
	shown := s.out.Shown(len(rows), brokersShown)
	if shown < len(rows) {
		rows = append(slices.DeleteFunc(rows, isUp), slices.DeleteFunc(slices.Clone(report.Brokers), func(row brokerRow) bool { return !isUp(row) })...)
	}
	table := screen.NewTable(">BROKER", "RACK", "STATE", ">REPLICAS", ">LEADERS", ">DATA", "DISK")
	for _, row := range rows[:shown] {
		state := screen.Plain.Of(row.State)
		if !isUp(row) {
			state.Style = screen.Bad
		}
		if row.Probe == ops.Hangs {
			state = screen.Bad.Of(row.State + ", hangs")
		}
		table.Row(row.ID, orDash(row.Rack), state, row.Replicas, row.Leaders, ops.Bytes(row.Bytes), describeDisk(row))
	}
	s.out.Table(table)
	s.out.More("  ", len(rows)-shown)
	if len(report.Findings) > 0 {
		s.out.Blank()
		s.out.Findings(report.Findings)
	}
}

const brokersShown = 30

func isUp(row brokerRow) bool { return row.State == "up" }

func describeDisk(row brokerRow) string {
	if row.DiskBytes == 0 {
		return "unknown"
	}
	return fmt.Sprintf("%s %3s of %s", screen.Bar(float64(row.DiskUsedBytes)/float64(row.DiskBytes), 8), ops.Percent(row.DiskUsedBytes, row.DiskBytes), ops.Bytes(row.DiskBytes))
}

func orDash(text string) string {
	if text == "" {
		return "-"
	}
	return text
}
