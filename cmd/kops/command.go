package main

import (
	"strings"

	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/target"
	"kops/plans"
)

// The headings under which the help lists the flags that commands share.
const (
	changeHeading = "Dry run and consent:"
	targetHeading = "Cluster:"
	outputHeading = "Output:"
)

// command is one thing that kops does. Its own flags are in an options struct, which its functions hold.
type command struct {
	cmdline.Command
	// act is for a command that only reads, or that drives runs by itself.
	act func(*session) error
	// plan is for a command that changes the cluster. The dry run, the consent and the run follow from what it proposes.
	plan func(*session) (*proposal, error)
	// guide, if set, asks for what a person at a terminal has left out.
	guide *guide

	// run is nil for a command that starts no run, and target for one that needs no cluster.
	run    *runOptions
	target *target.Flags
	output outputOptions
	// formats lists what --output takes besides text and JSON.
	formats []outputFormat
}

func newCommand(description cmdline.Command) *command {
	description.Flags = &cmdline.Set{}
	return &command{Command: description}
}

func group(path, summary string) *command {
	return newCommand(cmdline.Command{Path: path, Summary: summary})
}

// offline finishes the declaration of a command that needs no cluster.
func (c *command) offline(act func(*session) error) *command {
	c.Ignored = &cmdline.Set{}
	target.DeclareFlags(c.Ignored)
	c.Flags.Under(outputHeading)
	c.act, c.output = act, declareOutputOptions(c.Flags)
	return c
}

// onCluster finishes the declaration of a command that works on a cluster.
func (c *command) onCluster(act func(*session) error) *command {
	c.Flags.Under(targetHeading)
	c.target = target.DeclareFlags(c.Flags)
	c.Flags.Under(outputHeading)
	c.act, c.output = act, declareOutputOptions(c.Flags)
	return c
}

// changing finishes the declaration of a command that proposes a change.
func (c *command) changing(plan func(*session) (*proposal, error), mode runMode) *command {
	c.plan, c.run = plan, declareRunOptions(c.Flags, mode)
	c.run.out = c.Flags.Text("out", "save the plan to `FILE`, for apply", cmdline.Is(cmdline.WritesFile))
	return c.onCluster(nil)
}

// guidedBy lets a walk-through ask for the command's flags.
func (c *command) guidedBy(isNeeded func(*session) bool, walk func(*walk) error) *command {
	c.guide = &guide{isNeeded, walk}
	return c
}

type outputFormat string

const (
	textFormat     outputFormat = "text"
	jsonFormat     outputFormat = "json"
	markdownFormat outputFormat = "markdown"
)

type outputOptions struct {
	format  *cmdline.Value[string]
	verbose *cmdline.Value[bool]
}

const outputVariable = "KOPS_OUTPUT"

func declareOutputOptions(flags *cmdline.Set) outputOptions {
	return outputOptions{
		format: flags.Text("output", "write `FORMAT`: text or json", cmdline.Alias("o"), cmdline.Default(string(textFormat)),
			cmdline.Env(outputVariable), cmdline.OneOf(string(textFormat), string(jsonFormat)), cmdline.Is(cmdline.ForWholeWindow)),
		verbose: flags.Switch("verbose", "show long lists whole"),
	}
}

func (c *command) checkFormat(format outputFormat) error {
	var names []string
	for _, known := range append([]outputFormat{textFormat, jsonFormat}, c.formats...) {
		if format == known {
			return nil
		}
		names = append(names, string(known))
	}
	return plans.Invalid("--output takes %s, not %q", strings.Join(names, " or "), format)
}
