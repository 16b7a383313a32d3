package main

import (
	"kops/cmd/kops/internal/cmdline"
	"kops/cmd/kops/internal/target"
	"kops/cmd/kops/internal/view"
)

func contextsCommand() *command {
	c := newCommand(cmdline.Command{Path: "contexts", Summary: "List the clusters in the contexts file", Example: "contexts"})
	config := target.DeclareConfigFlag(c.Flags)
	return c.offline(func(s *session) error {
		file, path, err := target.ReadContexts(config.Get())
		if err != nil {
			return err
		}
		listing := view.ContextsOf(file, path)
		return show(s, listing, func(p view.Page) { p.ShowContexts(listing) })
	})
}
