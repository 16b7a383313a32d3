package kafkalab

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Verify stops the writer and reads the topic back with Kafka's console consumer. It fails
// if an acknowledged record is missing, or if none was acknowledged, which proves nothing.
// Like any consumer, it may cause __consumer_offsets to be created.
func (w *Writer) Verify(ctx context.Context) error {
	if stats := w.Stop(); stats.Acknowledged == 0 {
		return errors.Join(fmt.Errorf("no write to %s was acknowledged", w.producer.topic), stats.LastError)
	}
	s, err := loadState(w.cluster.dir)
	if err != nil {
		return err
	}
	if len(w.cluster.liveBrokers(s)) >= s.internalReplicas() {
		return w.readBack(ctx, slices.Concat(w.acknowledged...), "--from-beginning")
	}
	// With too few brokers to create the offsets topic there are no consumer groups, and
	// without a group the console consumer reads one partition at a time.
	for partition, wanted := range w.acknowledged {
		if err := w.readBack(ctx, wanted, "--partition", strconv.Itoa(partition), "--offset", "earliest"); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) readBack(ctx context.Context, wanted []string, args ...string) error {
	topic := w.producer.topic
	// The consumer gives up only after a silence long enough to outlast an election.
	command, err := w.cluster.ToolCommand(ctx, "console-consumer", append(args, "--topic", topic, "--timeout-ms", "20000")...)
	if err != nil {
		return err
	}
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	missing, readErr := findMissing(stdout, wanted)
	// SIGTERM lets the consumer leave its group. With its output closed it cannot block.
	_ = stdout.Close()
	_ = command.Process.Signal(syscall.SIGTERM)
	_ = command.Wait() // The records decide, not the exit code.
	if len(missing) == 0 {
		return nil
	}
	if err := errors.Join(readErr, ctx.Err()); err != nil {
		return fmt.Errorf("read %s back: %w", topic, err)
	}
	return fmt.Errorf("%d of %d acknowledged records are missing from %s, such as %v (writer:partition:sequence); the consumer said:\n%s",
		len(missing), len(wanted), topic, missing[:min(5, len(missing))], lastLines(stderr.String()))
}

// findMissing reads lines until it has seen every wanted one, and returns those it never saw.
func findMissing(lines io.Reader, wanted []string) ([]string, error) {
	missing := make(map[string]bool, len(wanted))
	for _, value := range wanted {
		missing[value] = true
	}
	scanner := bufio.NewScanner(lines)
	scanner.Buffer(make([]byte, 1<<16), 64<<20)
	for len(missing) > 0 && scanner.Scan() {
		delete(missing, scanner.Text())
	}
	return slices.Sorted(maps.Keys(missing)), scanner.Err()
}
