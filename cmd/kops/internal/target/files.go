package target

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"kops/plans"
	"kops/runbooks"
	"kops/runbooks/journal"
)

// ReadContexts returns the contexts file and its path. Only one that is named, here or by the environment, must exist.
func ReadContexts(named string) (plans.Contexts, string, error) {
	if path := cmp.Or(named, os.Getenv(Variable("config"))); path != "" {
		file, err := plans.ReadContexts(path)
		return file, path, err
	}
	base := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return plans.Contexts{}, "$XDG_CONFIG_HOME/kops/config.yaml", nil
		}
		base = filepath.Join(home, ".config")
	}
	path := filepath.Join(base, "kops", "config.yaml")
	file, err := plans.ReadContexts(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return file, path, err
}

// startDir is where kops was started. A window's steps run in another directory.
var startDir, _ = os.Getwd()

// Store returns the runs in the state directory.
func (s Settings) Store() (journal.Store, error) {
	base := os.Getenv("XDG_STATE_HOME")
	switch {
	case filepath.IsAbs(s.StateDir):
		return runbooks.NewStore(s.StateDir), nil
	case s.StateDir != "":
		return runbooks.NewStore(filepath.Join(startDir, s.StateDir)), nil
	case filepath.IsAbs(base):
		return runbooks.NewStore(filepath.Join(base, "kops")), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return journal.Store{}, plans.Invalid("there is no home directory to keep journals in; pass --state-dir")
	}
	return runbooks.NewStore(filepath.Join(home, ".local", "state", "kops")), nil
}
