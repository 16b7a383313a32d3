package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"kops/cmd/kops/internal/screen"
	"kops/ops"
	"kops/runbooks/nodes"
)

func (p Page) showRounds(snapshot *ops.Snapshot, plan nodes.Restart) {
	if len(plan.Rounds) == 0 {
		p.Linef("  Every node is there already.")
		return
	}
	table := p.NewTable(brokersShown, ">ROUND", "NODE", "RACK", "HOST", "")
	for i, round := range screen.Fit(table, plan.Rounds) {
		for _, node := range round {
			table.Row(i+1, node, OrDash(node.Rack), OrDash(node.Host()), strings.Join(remarksOn(snapshot, plan, node), ", "))
		}
	}
	p.Table(table)
	p.Blank()
	for _, name := range []ops.HookName{ops.HookBootID, ops.HookStop, ops.HookInstall, ops.HookProtocol, ops.HookStart, ops.HookRestart} {
		if plan.Hooks.Has(name) {
			p.Linef("  %s %s", fmt.Sprintf("%-9s", name+":"), plan.Hooks.Commands[name])
		}
	}
	if !plan.Hooks.Has(ops.HookStop) && !plan.Hooks.Has(ops.HookRestart) {
		p.Linef("  restart:  by hand, when kops asks")
	}
	p.Linef("  settle:   %s in all ISRs after each round", ops.Span(time.Duration(plan.SettleSeconds*float64(time.Second))))
}

func remarksOn(snapshot *ops.Snapshot, plan nodes.Restart, node ops.Node) []string {
	var remarks []string
	if release := snapshot.ReleaseOf(node); plan.Upgrade != nil && release != (ops.Release{}) {
		remarks = append(remarks, "on "+release.String())
	}
	switch {
	case snapshot.Probes[node.ID] == ops.Hangs:
		remarks = append(remarks, "hangs")
	case snapshot.HasLeft(node):
		remarks = append(remarks, "down")
	case slices.Contains(plan.Sick, node.ID):
		remarks = append(remarks, "sick")
	}
	switch {
	case node.ID == snapshot.ActiveController():
		remarks = append(remarks, "active controller")
	case node.Broker && node.Controller:
		remarks = append(remarks, "controller")
	}
	return remarks
}

func (p Page) showRoll(snapshot *ops.Snapshot, plan nodes.Restart) {
	p.showRounds(snapshot, plan)
	if plan.Upgrade == nil {
		return
	}
	if plan.Upgrade.Canary {
		p.Linef("  canary:   pause after the first broker")
	}
	if plan.Upgrade.TakesOver != "" {
		p.Wrapf("  This takes over run %s, which is then closed.", plan.Upgrade.TakesOver)
	}
}
