package main

import (
	"fmt"
	"time"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/view"
	"kops/ops"
)

func checkCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "check", Summary: "Say whether the cluster is healthy, and what to do if not",
		About:   "Exits 0 when healthy, with or without advice, and 3 when not.",
		Example: "check --bootstrap-server kafka-1:9092 --wait 10m",
	})
	wait := c.Flags.Duration("wait", "wait up to `TIME` for the cluster to be healthy")
	return c.onCluster(func(s *session) error {
		report, err := s.awaitHealth(wait.Get())
		if err != nil {
			return err
		}
		if err := show(s, report, func(p view.Page) { p.ShowHealth(report) }); err != nil || report.Healthy {
			return err
		}
		return exitRefused
	})
}

// awaitHealth reads the cluster until it is healthy or the time is up. One that does not answer yet is waited for too.
func (s *session) awaitHealth(limit time.Duration) (view.HealthReport, error) {
	operator, err := s.connect()
	if err != nil {
		return view.HealthReport{}, err
	}
	cluster := operator.Cluster
	defer s.log.ClearStatus()
	for begin := cluster.Now(); ; {
		var report view.HealthReport
		snapshot, err := s.observe(ops.Scope{Parts: ops.PartHealth})
		if err == nil {
			report = view.HealthOf(snapshot)
		}
		waited := cluster.Now().Sub(begin)
		if report.Healthy || waited >= limit || (err != nil && exitCodeOf(err) != exitFailed) {
			return report, err
		}
		s.log.Status(fmt.Sprintf("Waiting for the cluster to be healthy (%s left)", ops.Span(limit-waited)))
		delay := min(max(waited/10, 250*time.Millisecond), 5*time.Second)
		if operator.IsSimulated() {
			delay = max(waited, time.Second)
		}
		if err := cluster.Wait(s.ctx, min(delay, limit-waited)); err != nil {
			return report, err
		}
	}
}
