package view

import (
	"cmp"
	"path/filepath"
	"strings"

	"kops/cmd/kops/internal/screen"
	"kops/plans"
)

// ContextRow leaves out the hooks, whose commands may hold secrets.
type ContextRow struct {
	Name            string `json:"name"`
	Default         bool   `json:"default"`
	BootstrapServer string `json:"bootstrap_server,omitempty"`
	CommandConfig   string `json:"command_config,omitempty"`
	ClusterID       string `json:"cluster_id,omitempty"`
	ReadOnly        bool   `json:"read_only"`

	BootstrapController string `json:"bootstrap_controller,omitempty"`
	ControllerConfig    string `json:"controller_config,omitempty"`
}

// Contexts is the list of named clusters.
type Contexts struct {
	File     string       `json:"file"`
	Contexts []ContextRow `json:"contexts"`
}

// ContextsOf lists a contexts file.
func ContextsOf(file plans.Contexts, path string) Contexts {
	listing := Contexts{File: path}
	for _, name := range file.Names() {
		context := file.Contexts[name]
		listing.Contexts = append(listing.Contexts, ContextRow{
			Name: name, Default: name == file.Default, ClusterID: context.ClusterID, ReadOnly: context.ReadOnly,
			BootstrapServer: string(context.BootstrapServer), CommandConfig: context.CommandConfig,
			BootstrapController: string(context.BootstrapController), ControllerConfig: context.ControllerConfig,
		})
	}
	return listing
}

// ShowContexts gives each context a row.
func (p Page) ShowContexts(listing Contexts) {
	if len(listing.Contexts) == 0 {
		p.Wrapf("There are no contexts in %s.", listing.File)
		return
	}
	table := p.NewTable(screen.AllRows, "CONTEXT", "CHANGES", "ADDRESS")
	for _, row := range listing.Contexts {
		name, changes := row.Name, "allowed"
		if row.ReadOnly {
			changes = "read-only"
		}
		if row.Default {
			name += " (default)"
		}
		address, _, _ := strings.Cut(cmp.Or(row.BootstrapServer, "in "+filepath.Base(row.CommandConfig)), ",")
		table.Row(name, changes, address)
	}
	p.Table(table)
}
