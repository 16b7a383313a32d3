package main

import (
	"os/exec"
	"syscall"
	"testing"
)

func TestWalkReassign(t *testing.T) {
	c := newConsole(t, "reassign")
	c.sees(`What for\?`).types(enter).sees(`Which topics\?`).types(down + enter)
	c.sees(`orders +8.0 GB in 4 partitions`).types(enter).sees("choose at least one").types("ord " + enter)
	c.answers("Throttle for each broker", "fast"+enter).sees("not an amount of data").answers("Throttle for each broker", "80MB/s"+enter)
	c.sees(`1. Move replicas`, `✓ Disks stay under 90%`).executes().agrees()
	c.sees("Complete", "Done: Reassign", "kops reassign generate --topics orders --out plan.json", "kops reassign execute --throttle 80MB/s --plan plan.json")
	c.ends(0).changed(true)
}

func TestWalkDecommissionSavesAPlan(t *testing.T) {
	c := newConsole(t, "decommission", "--throttle", "1GB/s")
	c.sees(`broker 1 +rack a +10 GB in 6 replicas`).types(" " + enter).sees(`Once they are empty\?`).types(enter)
	c.sees(`What now\?`).types("save"+enter).answers("File:", "cluster.json"+enter).sees("exists").answers("File:", enter)
	c.sees("kops apply plan.json", "kops decommission --broker 1 --throttle 1GB/s --execute").ends(0).changed(false)
	openConsole(t, c.Dir, []string{"KOPS_SIM=cluster.json"}, "apply", "plan.json").agrees().sees("Broker 1 is empty").ends(0)
}

func TestWalkShowsARefusalAndOffersNothing(t *testing.T) {
	c := newConsole(t, "decommission")
	c.sees("broker 4").types(down+" "+enter).sees(`Once they are empty\?`).types(enter).answers("Throttle", enter)
	c.sees("✗ Replication, min ISR and rack spread are kept", "Refused").ends(3).changed(false)
}

func TestWalkRestart(t *testing.T) {
	c := newConsole(t, "restart")
	c.sees(`Which nodes\?`).types(enter).sees(`How is a node restarted\?`).types(down+enter).answers("Restart command", "./restart it"+enter)
	c.sees(`How many at once\?`).types(down + enter).executes().agrees()
	c.sees("Done: Restart 7 nodes", `kops restart --restart-cmd './restart it' --parallel rack --execute`).ends(0)
}

func TestWalkUpgrade(t *testing.T) {
	c := newConsole(t, "upgrade", "--restart-cmd", "r", "--parallel", "rack")
	c.sees("No upgrade is under way").answers("Release to roll to", "4.4"+enter).answers("Install command", "i"+enter)
	c.sees("Pause after the first").types(down + enter).executes().agrees().sees("Phase 1 is done").ends(0)

	c = openConsole(t, c.Dir, []string{"KOPS_SIM=cluster.json"}, "upgrade")
	c.sees(`Which phase\?`).types(down+enter).executes().answers("Type 4.4 to go ahead", "yes"+enter).sees("Nothing was changed").ends(1).changed(false)
}

func TestWalkResetOffsets(t *testing.T) {
	c := newConsole(t, "reset-offsets")
	c.sees(`billing +Empty +lag 958`).types(" " + enter).sees(`Where to\?`).types("start" + enter).sees(`In which topics\?`).types(enter)
	c.executes().agrees().sees("Done", "kops reset-offsets --group billing --all-topics --to-earliest --execute").ends(0).changed(true)
}

func TestWalkRetention(t *testing.T) {
	c := newConsole(t, "retention")
	c.sees(`clicks +2.0 GB`).types("cli "+enter).sees(`Change what\?`).types(enter).answers("Keep for",
		"3"+enter).sees("no unit").answers("Keep for", "3h"+enter)
	c.executes().answers("Type clicks to go ahead", "clicks"+enter).sees("Done", "kops retention set --topics clicks --time 3h --execute").ends(0).changed(true)
}

func TestMenuOffersToResume(t *testing.T) {
	c := newConsole(t)
	c.sees("Healthy: cluster prod", `What do you want to do\?`).types("decom" + enter).sees("Brokers to take out").types(ctrlC).ends(4)

	paused := exec.CommandContext(t.Context(), "kops", "decommission", "--broker", "1", "--execute", "--yes", "--until", "1m")
	if paused.Dir, paused.Env = c.Dir, c.Env; codeOf(paused.Run()) != 4 {
		t.Fatal("the run did not pause")
	}
	c = openConsole(t, c.Dir, []string{"KOPS_SIM=cluster.json"})
	c.sees("Resume the paused run: Decommission broker 1").types(enter).agrees().sees("Done: Decommission").ends(0)
}

func TestNothingButYesMeansYes(t *testing.T) {
	const question = "Go ahead on cluster prod"
	for name, reply := range map[string]func(*console) *console{
		"enter":                func(c *console) *console { return c.answers(question, enter).ends(1) },
		"ctrl-c":               func(c *console) *console { return c.answers(question, "y"+ctrlC).ends(4) },
		"ctrl-d":               func(c *console) *console { return c.answers(question, "y"+ctrlD).ends(4) },
		"a signal to a prompt": func(c *console) *console { return c.answers(question, "y").signal(syscall.SIGTERM).ends(4) },
	} {
		t.Run(name, func(t *testing.T) { reply(newConsole(t, "decommission", "--broker", "1", "--execute")).changed(false) })
	}
}

func (c *console) signal(signal syscall.Signal) *console {
	if err := c.Process.Signal(signal); err != nil {
		c.Fatal(err)
	}
	return c
}

func TestKeysTypedAheadAnswerNothing(t *testing.T) {
	c := newConsole(t, "decommission")
	c.sees("Brokers to take out").types(" "+enter).sees(`Once they are empty\?`).types(enter).answers("Throttle", enter+down+enter+"y"+enter)
	c.sees(`What now\?`).types(enter).ends(0).changed(false)
}

func TestCtrlCLeavesEveryWalkThrough(t *testing.T) {
	for path, question := range map[string]string{
		"reassign": "What for", "decommission": "Brokers to take out", "restart": "Which nodes", "reset-offsets": "Groups:", "retention": "Topics:",
	} {
		t.Run(path, func(t *testing.T) { newConsole(t, path).sees(question).types(ctrlC).ends(4).changed(false) })
	}
	t.Run("upgrade", func(t *testing.T) {
		newConsole(t, "upgrade").answers("Release to roll to", ctrlC).ends(4).changed(false)
	})
}
