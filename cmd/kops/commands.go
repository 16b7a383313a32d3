package main

// commandTable returns every command, in the order of the help. Each call makes them anew, since they hold what a command line gives.
func commandTable() []*command {
	return []*command{
		menuCommand(),
		demoCommand(),
		checkCommand(),
		snapshotCommand(),
		lagCommand(),

		reassignGroup(),
		generateCommand(), executeCommand(), verifyCommand(), listMovesCommand(), cancelCommand(), throttleCommand(),

		decommissionCommand(),
		electLeadersCommand(),
		restartCommand(),

		upgradeGroup(),
		upgradeStatusCommand(), rollCommand(), finalizeCommand(),

		resetOffsetsCommand(),

		retentionGroup(),
		showRetentionCommand(), setRetentionCommand(),

		group("config", "Show or change the settings of topics and brokers"),
		describeConfigCommand(), setConfigCommand(), deleteConfigCommand(),

		group("topic", "Size, create, describe and grow topics"),
		designTopicCommand(), createTopicCommand(), describeTopicCommand(), addPartitionsCommand(),

		group("dlq", "Inspect and replay dead letters"),
		inspectLettersCommand(), replayLettersCommand(),

		group("window", "Check and run scripted maintenance windows"),
		checkWindowCommand(), runWindowCommand(),

		applyCommand(),

		group("runs", "List, show, resume, abort and undo runs"),
		listRunsCommand(), showRunCommand(), resumeCommand(), abortCommand(), undoCommand(),

		contextsCommand(),
		completionCommand(),
		manualCommand(),
	}
}
