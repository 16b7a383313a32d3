package main

import (
	"kops/ops"
	"kops/plans"
)

func init() {
	register(command{
		path: "snapshot", summary: "Write the cluster to a file, to practise on with --sim",
		about:   "The file holds placement, sizes, settings and group offsets, and no records or secrets.",
		example: "snapshot --bootstrap-server kafka-1:9092 --out prod.json",
		flags:   []flagSpec{{name: "out", usage: "write to `FILE` instead of standard output"}},
		run:     takeSnapshot,
	})
}

type savedSnapshot struct {
	File     string        `json:"file"`
	Findings []ops.Finding `json:"findings"`
}

func takeSnapshot(s *session) error {
	snapshot, err := s.observe(wholeCluster)
	if err != nil {
		return err
	}
	text, err := plans.EncodeSnapshot(snapshot)
	if err != nil {
		return err
	}
	gaps := ops.AllAt(ops.Warn, ops.Unchecked(snapshot, wholeCluster.Parts))
	s.log.Findings(gaps)
	path := s.text("out")
	if path == "" {
		return s.spool.Write(s.streams.out, text)
	}
	if err := plans.WriteFile(path, text); err != nil {
		return err
	}
	return show(s, savedSnapshot{path, gaps}, func() {
		s.out.Wrapf("Saved %s to %s. To practise on it, pass --sim %s.", s.connection.name(), path, path)
	})
}
