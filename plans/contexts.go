package plans

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"kops/ops"
)

// Contexts is the file that gives clusters names.
type Contexts struct {
	Version string `yaml:"version"`
	// Default is the context to use when nothing else names a cluster.
	Default  string             `yaml:"default"`
	Contexts map[string]Context `yaml:"contexts"`
}

// Context is all that belongs to one cluster.
type Context struct {
	BootstrapServer AddressList `yaml:"bootstrap_server"`
	// CommandConfig is the path of a properties file. ReadContexts makes it independent of the working directory.
	CommandConfig string `yaml:"command_config"`
	// BootstrapController and ControllerConfig are the same for the controllers' listener.
	BootstrapController AddressList `yaml:"bootstrap_controller"`
	ControllerConfig    string      `yaml:"controller_config"`
	ClusterID           string      `yaml:"cluster_id"`
	Throttle            string      `yaml:"throttle"`
	ReadOnly            bool        `yaml:"read_only"`
	Hooks               Hooks       `yaml:"hooks"`
}

// Hooks holds a context's shell commands.
type Hooks struct {
	Stop     string `yaml:"stop"`
	Start    string `yaml:"start"`
	Restart  string `yaml:"restart"`
	Install  string `yaml:"install"`
	Protocol string `yaml:"protocol"`
	BootID   string `yaml:"boot_id"`
	Gate     string `yaml:"gate"`
	Notify   string `yaml:"notify"`
}

// AddressList holds addresses joined by commas. The file may also give them as a YAML list.
type AddressList string

// UnmarshalYAML implements yaml.Unmarshaler.
func (a *AddressList) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.SequenceNode {
		return node.Decode((*string)(a))
	}
	var addresses []string
	err := node.Decode(&addresses)
	*a = AddressList(strings.Join(addresses, ","))
	return err
}

// ReadContexts reads a contexts file, and checks every context in it.
func ReadContexts(path string) (Contexts, error) {
	var file Contexts
	if err := ReadYAML(path, &file); err != nil {
		return Contexts{}, err
	}
	for _, name := range file.Names() {
		context := file.Contexts[name]
		if err := context.resolve(filepath.Dir(path)); err != nil {
			return Contexts{}, Invalid("%s: context %s: %w", path, name, err)
		}
		file.Contexts[name] = context
	}
	if _, known := file.Contexts[file.Default]; file.Default != "" && !known {
		return Contexts{}, Invalid("%s: the default is %q, and there is no such context%s", path, file.Default, ops.DidYouMean(file.Default, file.Names()))
	}
	return file, nil
}

// Names returns the names of the contexts, sorted.
func (c Contexts) Names() []string { return slices.Sorted(maps.Keys(c.Contexts)) }

func (c *Context) resolve(folder string) error {
	if c.BootstrapServer == "" && c.CommandConfig == "" {
		return Invalid("it needs bootstrap_server, or a command_config that has bootstrap.servers")
	}
	if c.Throttle != "" {
		if _, err := ParseRate(c.Throttle); err != nil {
			return Invalid("throttle: %w", err)
		}
	}
	if c.ControllerConfig != "" && c.BootstrapController == "" {
		return Invalid("controller_config needs bootstrap_controller")
	}
	return cmp.Or(resolvePath(&c.CommandConfig, folder), resolvePath(&c.ControllerConfig, folder))
}

func resolvePath(path *string, folder string) error {
	if rest, inHome := strings.CutPrefix(*path, "~/"); inHome {
		home, err := os.UserHomeDir()
		*path = filepath.Join(home, rest)
		return err
	}
	if *path != "" && !filepath.IsAbs(*path) {
		*path = filepath.Join(folder, *path)
	}
	return nil
}
