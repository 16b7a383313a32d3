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
	"strings"
)

var versionPattern = regexp.MustCompile(`^\d+\.\d+\.\d+$`)

func atLeast(version, minimum string) bool {
	numbers := func(version string) (parsed []int) {
		for part := range strings.SplitSeq(version, ".") {
			number, _ := strconv.Atoi(part) // Options.supports reports malformed versions.
			parsed = append(parsed, number)
		}
		return parsed
	}
	return slices.Compare(numbers(version), numbers(minimum)) >= 0
}

// slf4j-simple serves every release with one configuration, and starts faster than Log4j.
const projectTemplate = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>kops</groupId><artifactId>lab</artifactId><version>1</version><packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>%[1]s</version></dependency>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-tools</artifactId><version>%[1]s</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
`

// release is one Kafka version in the cache, with the Java that runs it.
type release struct {
	version string
	dir     string
	java    string
	// classListDir, if set, is where JVMs record their classes for the archive.
	classListDir string
}

// install returns a release from the cache, resolving its jars on first use.
func install(ctx context.Context, version string) (release, error) {
	java, err := findJava()
	if err != nil {
		return release{}, err
	}
	cache, err := cacheDir()
	if err != nil {
		return release{}, err
	}
	r := release{version: version, dir: filepath.Join(cache, "releases", version), java: java}
	if exists(r.jarDir()) {
		return r, nil
	}
	if err := os.MkdirAll(r.dir, 0o755); err != nil {
		return release{}, fmt.Errorf("create the jar cache: %w", err)
	}
	return r, withMavenLock(ctx, func() error {
		if exists(r.jarDir()) {
			return nil
		}
		return r.resolve(ctx)
	})
}

// withMavenLock takes one lock for all releases: Maven's local repository is not safe for concurrent use.
func withMavenLock(ctx context.Context, work func() error) error {
	cache, err := cacheDir()
	if err != nil {
		return err
	}
	return withLock(ctx, filepath.Join(cache, "maven.lock"), work)
}

func (r release) jarDir() string { return filepath.Join(r.dir, "jars") }

func (r release) classpath() string { return filepath.Join(r.jarDir(), "*") }

// resolve fills a scratch directory and renames it, so that jarDir is complete or absent.
func (r release) resolve(ctx context.Context) error {
	scratch := filepath.Join(r.dir, "partial")
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(r.dir, "pom.xml"), fmt.Appendf(nil, projectTemplate, r.version), 0o644); err != nil {
		return err
	}
	err := r.runMaven(ctx, "dependency:copy-dependencies",
		"-DincludeScope=runtime", "-DexcludeArtifactIds=slf4j-reload4j,slf4j-log4j12,logback-classic",
		"-DoutputDirectory="+scratch)
	if err != nil {
		return err
	}
	return os.Rename(scratch, r.jarDir())
}

func (r release) runMaven(ctx context.Context, args ...string) error {
	maven, err := exec.LookPath("mvn")
	if err != nil {
		return fmt.Errorf("the lab needs Maven to fetch Kafka %s: install it and put mvn on PATH: %w", r.version, err)
	}
	if err := checkJava(ctx, r.java); err != nil {
		return err
	}
	command := exec.CommandContext(ctx, maven, append([]string{"--batch-mode", "--quiet"}, args...)...)
	command.Dir = r.dir
	command.Env = append(os.Environ(), "MAVEN_OPTS=-XX:TieredStopAtLevel=1 "+os.Getenv("MAVEN_OPTS"))
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("mvn could not resolve Kafka %s: %w\n%s", r.version, err, lastLines(string(output)))
	}
	return nil
}
