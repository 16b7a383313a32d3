// Command kops walks Kafka operators through guarded procedures.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	shortenHints()
	ctx, interrupt := context.WithCancel(context.Background())
	restoreTerminal := rememberTerminal()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// A dropped connection is a first interrupt too, unless nohup says to outlive it.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	// Piping a run into head must not kill it between two steps.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		<-signals
		interrupt()
		for received := range signals {
			if received != syscall.SIGHUP {
				time.AfterFunc(time.Second, func() { os.Exit(int(exitUnfinished)) }) // the output may be blocked
				restoreTerminal()
				fmt.Fprintln(os.Stderr, "\nStopped at once. Any run that had begun is in: runs list")
				os.Exit(int(exitUnfinished))
			}
		}
	}()
	code := runProgram(ctx, os.Args, streams{in: os.Stdin, out: os.Stdout, err: os.Stderr})
	restoreTerminal()
	os.Exit(int(code))
}
