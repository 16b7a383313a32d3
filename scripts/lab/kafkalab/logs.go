package kafkalab

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

const (
	tailLines   = 20
	errorsShown = 3
)

// errorPattern matches a logged error, with the next line if that names an exception.
var errorPattern = regexp.MustCompile(`(?m)^[\d:.]+ ERROR .*(\n[a-z].*)?`)

// failure adds what a node logged to what went wrong with it.
func (c *Cluster) failure(id int, cause error) error {
	log, err := os.ReadFile(c.LogFile(id))
	if err != nil {
		return fmt.Errorf("node %d %w", id, cause)
	}
	report := lastLines(string(log))
	// A stack trace and an orderly shutdown push the reason far from the end.
	if found := lastErrors(string(log)); found != "" {
		report += "\nIts last errors:\n" + found
	}
	return fmt.Errorf("node %d %w; %s ends:\n%s", id, cause, c.LogFile(id), report)
}

func lastErrors(log string) string {
	found := errorPattern.FindAllString(log, -1)
	return strings.Join(found[max(0, len(found)-errorsShown):], "\n")
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
