package kafkalab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

const minimumJava = 17

// fastFlags trade peak speed for a quick start and little CPU.
var fastFlags = []string{
	"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms64m", "-Xmn32m", "-Xmx512m",
	"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote",
	// The JVM's own warnings go to stdout by default, where they would corrupt a tool's output.
	"-Xlog:disable", "-Xlog:all=error:stderr",
}

// stockFlags are the heap and performance defaults of kafka-run-class.sh.
var stockFlags = []string{
	"-Xmx256M", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
	"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15", "-Djava.awt.headless=true",
}

var (
	toolLogFlags = []string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"}
	nodeLogFlags = []string{
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
		"-Dorg.slf4j.simpleLogger.showThreadName=false",
		"-Dorg.slf4j.simpleLogger.log.state.change.logger=warn",
	}
)

// arguments returns the Java command line that runs a class of this release.
func (r release) arguments(flags []string, class string, args ...string) []string {
	return slices.Concat(flags, []string{"-cp", r.classpath(), class}, args)
}

// findJava prefers JAVA_HOME, as Maven and Kafka's scripts do.
func findJava() (string, error) {
	name := "java"
	if home := os.Getenv("JAVA_HOME"); home != "" {
		name = filepath.Join(home, "bin", "java")
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("the lab needs Java %d or later: install it, then put java on PATH or set JAVA_HOME: %w", minimumJava, err)
	}
	return path, nil
}

func checkJava(ctx context.Context, java string) error {
	banner, err := exec.CommandContext(ctx, java, "-version").CombinedOutput()
	if err != nil {
		return fmt.Errorf("the lab needs Java %d or later, but %s does not run: %w\n%s", minimumJava, java, err, banner)
	}
	if javaMajor(string(banner)) < minimumJava {
		return fmt.Errorf("the lab needs Java %d or later, but %s reports:\n%s", minimumJava, java, banner)
	}
	return nil
}

var javaVersionPattern = regexp.MustCompile(`version "(?:1\.)?(\d+)`)

func javaMajor(banner string) int {
	match := javaVersionPattern.FindStringSubmatch(banner)
	if match == nil {
		return 0
	}
	major, _ := strconv.Atoi(match[1]) // The pattern admits only digits.
	return major
}

func (r release) toolFlags() []string {
	return slices.Concat(fastFlags, r.archiveFlags(), toolLogFlags)
}

func (r release) nodeFlags() []string {
	return slices.Concat(fastFlags, r.archiveFlags(), nodeLogFlags)
}
