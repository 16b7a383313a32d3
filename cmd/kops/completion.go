package main

import "kops/cmd/kops/internal/cmdline"

func completionCommand() *command {
	c := newCommand(cmdline.Command{
		Path: "completion", Summary: "Write the completion script for bash, zsh or fish", Argument: "SHELL", Choices: cmdline.Shells(),
		Example: "completion bash > /etc/bash_completion.d/kops",
	})
	return c.offline(func(s *session) error {
		text, err := s.newTable().CompletionScript(s.arguments[0])
		if err != nil {
			return err
		}
		return s.writeText(text)
	})
}

func manualCommand() *command {
	c := newCommand(cmdline.Command{Path: "man", Summary: "Write the manual page", Example: "man > /usr/local/share/man/man1/kops.1"})
	return c.offline(func(s *session) error {
		text, err := s.newTable().Manual()
		if err != nil {
			return err
		}
		return s.writeText(text)
	})
}
