package main

import (
	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/view"
	"kops/ops"
	"kops/plans"
)

func snapshotCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "snapshot", Summary: "Write the cluster to a file, to practise on with --sim",
		About:   "The file holds placement, sizes, settings and group offsets, and no records or secrets.",
		Example: "snapshot --bootstrap-server kafka-1:9092 --out prod.json",
	})
	out := c.Flags.Text("out", "write to `FILE` instead of standard output", cmdline.Is(cmdline.WritesFile))
	return c.onCluster(func(s *session) error { return takeSnapshot(s, out.Get()) })
}

type savedSnapshot struct {
	File     string        `json:"file"`
	Findings []ops.Finding `json:"findings"`
}

// snapshotParts is all that a snapshot file of a real cluster holds.
const snapshotParts = ops.PartHealth | ops.PartControllers | ops.PartOffsets | ops.PartGroups

func takeSnapshot(s *session, path string) error {
	operator, err := s.connect()
	if err != nil {
		return err
	}
	scope := ops.Scope{Parts: snapshotParts, AllSettings: true, Reach: ops.EveryTopic}
	if operator.IsSimulated() {
		scope.Parts |= ops.PartWriteRates // a file may give them, at no cost
	}
	snapshot, err := s.observe(scope)
	if err != nil {
		return err
	}
	text, err := plans.EncodeSnapshot(snapshot)
	if err != nil {
		return err
	}
	gaps := ops.AllAt(ops.Warn, ops.Unchecked(snapshot, snapshotParts))
	s.log.Findings(gaps)
	if path == "" {
		return s.spool.Write(s.streams.out, text)
	}
	if err := plans.WriteFile(path, text); err != nil {
		return err
	}
	return show(s, savedSnapshot{path, gaps}, func(p view.Page) {
		p.Wrapf("Saved %s to %s. To practise on it, pass --sim %s.", p.Cluster, path, path)
	})
}
