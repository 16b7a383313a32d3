//go:build kafka

package main

import (
	"strings"
	"testing"

	"kops/scripts/lab/kafkalab"
)

const retireBroker5 = `version: 1
name: Retire broker 5
duration: 1h
steps:
  - run: check --wait 1m
  - run: retention set --topics clicks --time 3d --confirm clicks
  - exec: echo "$KOPS_HOOK" >>execs
  - run: reset-offsets --group billing --all-topics --by-duration 2h --quiet-period 1s
  - name: Drain and remove
    run: decommission --broker 5 --throttle 100MB/s --stop-cmd 'labnode stop'
`

const closesMidDrain = `version: 1
name: Retire broker 4
duration: 15s
steps:
  - run: reset-offsets --group billing --all-topics --shift-by 3 --quiet-period 0
  - run: decommission --broker 4 --throttle 100kB/s --stop-cmd 'labnode stop'
`

func TestWindowsOnKafka(t *testing.T) {
	shared := newLab(t, kafkalab.Options{Brokers: 5, Properties: shortQuotaWindow})
	shared.createTopic("orders", 5, 3, 60, "min.insync.replicas=2")
	shared.createTopic("clicks", 1, 3, 1)
	shared.tool("consumer-groups", "--reset-offsets", "--group", "billing", "--topic", "clicks", "--to-latest", "--execute")
	verifyWrites := shared.underLoad()
	position := func(l *lab, offset string) {
		l.Helper()
		l.wantText(l.tool("consumer-groups", "--describe", "--group", "billing"), `billing +clicks +0 +`+offset+` `)
	}

	t.Run("steps are reviewed as commands are", func(t *testing.T) { testWindowsAreReviewedAsCommandsAre(shared.in(t)) })

	t.Run("a window runs unattended", func(t *testing.T) {
		l := shared.in(t)
		l.write("five.yaml", retireBroker5)
		l.wantText(l.kops(0, "window", "check", "five.yaml"), "It fits", "This cannot be undone")
		l.kops(0, "window", "run", "five.yaml", "--yes", "--notify-cmd", "cat >>notices")
		l.wantGone("5")
		position(l, "0")
		l.wantText(l.tool("configs", "--describe", "--topic", "clicks"), "retention.ms=259200000")
		l.wantText(l.read("execs")+l.read("notices"), `^exec\n\{"event":"start".*\n(\{"event":"pause".*\n)*\{"event":"finish".*\n$`)
		l.kops(2, "window", "run", "five.yaml", "--yes")
	})

	t.Run("one that closes mid-drain finishes on resume", func(t *testing.T) {
		l := shared.in(t)
		l.write("four.yaml", closesMidDrain)
		l.wantText(l.kops(4, "window", "run", "four.yaml", "--yes"), "the time ran out")
		l.kops(4, "runs", "resume", "--yes")
		resumed := l.begin("runs", "resume", "--until", "1h", "--yes")
		resumed.prints(`\] Drain`)
		l.awaitMoves()
		l.kops(0, "reassign", "throttle", "--rate", "100MB/s", "--execute", "--yes")
		resumed.exits(0)
		l.wantGone("4")
		position(l, "3")
	})

	t.Run("a walk-through, with a restart by hand", func(t *testing.T) {
		l := shared.in(t)
		c := openConsole(t, l.dir, l.env, "elect-leaders", "--away-from", "3", "--execute")
		c.answers("Go ahead on cluster", "y"+enter).ends(0)
		c = openConsole(t, l.dir, l.env, "restart", "--brokers", "3", "--settle", "1s", "--execute")
		c.answers("Go ahead on cluster", "y"+enter).sees("Your turn: restart broker 3")
		l.must(l.Stop(t.Context(), 3))
		l.must(l.Start(t.Context(), 3))
		c.sees("Done: Restart 1 node").ends(0)
		c = openConsole(t, l.dir, l.env, "reassign")
		c.sees(`What for\?`).types("leaders" + enter).sees(`Which topics\?`).types(enter).executes()
		c.answers("Go ahead on cluster", "y"+enter).sees("Complete").ends(0)
		if !strings.Contains(l.tool("topics", "--describe"), "Leader: 3") {
			t.Error("broker 3 leads nothing")
		}
	})
	verifyWrites()
}

const buildsOnEarlierSteps = `version: 1
name: Grow
steps:
  - run: topic add-partitions --topic plain --to 3 --confirm plain
  - run: topic create --topic fresh --partitions 1
  - run: config set --topic fresh segment.index.bytes=2000000
  - run: topic add-partitions --topic fresh --to 2 --confirm fresh
`

func testWindowsAreReviewedAsCommandsAre(l *lab) {
	l.createTopic("plain", 1, 3, 1)
	for steps, refusal := range map[string]struct {
		exitCode int
		text     string
	}{
		"config set --topic plain retenton.ms=5":                                                 {2, `step 1: there is no setting "retenton.ms"`},
		"config set --topic plain compression.type=rar":                                          {3, "config-rejected"},
		"topic create --topic odd --partitions 1 --set compression.type=rar":                     {3, "topic-rejected"},
		"topic create --topic odd --partitions 1\n  - run: config set --topic odd retenton.ms=5": {3, "config-rejected"},
	} {
		l.write("wrong.yaml", "version: 1\nname: Wrong\nsteps:\n  - run: "+steps+"\n")
		l.wantText(l.kops(refusal.exitCode, "window", "check", "wrong.yaml"), refusal.text)
	}
	l.write("grow.yaml", buildsOnEarlierSteps)
	l.kops(0, "window", "run", "grow.yaml", "--yes")
	l.wantText(l.tool("topics", "--describe"), `Topic: plain\s.*PartitionCount: 3`, `Topic: fresh\s.*PartitionCount: 2.*segment.index.bytes=2000000`)
}
