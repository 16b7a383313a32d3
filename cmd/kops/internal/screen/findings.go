package screen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kops/ops"
)

// The marks that begin a verdict or a finding.
var (
	Tick    = Good.Of("✓")
	Cross   = Bad.Of("✗")
	Caution = Notice.Of("!")
)

const detailsShown = 5

// Findings writes findings grouped by cause, the blocking ones first, each with its remedy.
func (p *Printer) Findings(findings []ops.Finding) {
	for _, group := range groupFindings(findings) {
		mark := Caution
		if group[0].Blocks() {
			mark = Cross
		}
		p.group(mark, group, "")
		// Where the binary is renamed, "kops" is likely to be another tool.
		p.Wrapf("    → %s", strings.ReplaceAll(group[0].Remedy, "kops ", p.program+" "))
	}
}

// Waived writes the findings that the operator has set aside.
func (p *Printer) Waived(findings []ops.Finding) {
	for _, group := range groupFindings(findings) {
		p.group(Caution, group, ", waived")
	}
}

func (p *Printer) group(mark Styled, group []ops.Finding, suffix string) {
	rule, _ := group[0].Code.Rule()
	p.Wrapf("%s %s %s", mark, Bold.Of(cmp.Or(rule.Title, string(group[0].Code))), Dim.Of(fmt.Sprintf("[%s%s]", group[0].Code, suffix)))
	for finding := range First(p, detailsShown, "    ", group) {
		p.Wrapf("    %s", finding.Detail)
	}
}

func groupFindings(findings []ops.Finding) [][]ops.Finding {
	type cause struct {
		code   ops.Code
		blocks bool
		remedy string
	}
	var groups [][]ops.Finding
	places, seen := map[cause]int{}, map[ops.Finding]bool{}
	for _, finding := range findings {
		key := cause{finding.Code, finding.Blocks(), finding.Remedy}
		if _, known := places[key]; !known {
			places[key], groups = len(groups), append(groups, nil)
		}
		if !seen[finding] {
			seen[finding], groups[places[key]] = true, append(groups[places[key]], finding)
		}
	}
	blocking := slices.DeleteFunc(slices.Clone(groups), func(group []ops.Finding) bool { return !group[0].Blocks() })
	warning := slices.DeleteFunc(groups, func(group []ops.Finding) bool { return group[0].Blocks() })
	return append(blocking, warning...)
}
