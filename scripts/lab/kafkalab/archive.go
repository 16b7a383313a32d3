package kafkalab

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

// A class-data-sharing archive takes a third off the start of every JVM. The first cluster
// on a release records the classes that it loads, and the archive is made from those.

// archiveFile is named for this Java and these jars, since it is valid for no others.
func (r release) archiveFile() string {
	hash := sha256.New()
	for _, path := range []string{r.java, r.jarDir()} {
		if info, err := os.Stat(path); err == nil {
			_, _ = fmt.Fprintln(hash, path, info.ModTime().UnixNano()) // Hashes never fail.
		}
	}
	return filepath.Join(r.dir, fmt.Sprintf("classes-%x.jsa", hash.Sum(nil)[:6]))
}

// archiveLog marks an attempt, so that a Java that cannot make archives is asked only once.
func (r release) archiveLog() string { return r.archiveFile() + ".log" }

func (r release) archiveFlags() []string {
	if r.classListDir != "" {
		return []string{"-XX:DumpLoadedClassList=" + filepath.Join(r.classListDir, "%p.classes")}
	}
	if archive := r.archiveFile(); exists(archive) {
		return []string{"-XX:SharedArchiveFile=" + archive}
	}
	return nil
}

// makeArchive only saves time, so its failure goes to archiveLog and not to the caller.
func (c *Cluster) makeArchive(ctx context.Context, r release) {
	c.recordTools(ctx, r)
	output, err := r.dumpArchive(ctx)
	if err != nil {
		output = fmt.Appendln(output, err)
	}
	if ctx.Err() == nil {
		_ = renameio.WriteFile(r.archiveLog(), output, 0o644)
	}
}

// recordTools loads the admin client and the tools' parsers, by commands that only read.
func (c *Cluster) recordTools(ctx context.Context, r release) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	for name, args := range map[string][]string{
		"topics":              {"--describe"},
		"configs":             {"--describe", "--entity-type", "brokers"},
		"reassign-partitions": {"--list"},
	} {
		if command, err := c.toolCommand(ctx, func(release) []string { return r.toolFlags() }, name, args); err == nil {
			_ = command.Run() // A tool that is refused has loaded its classes too.
		}
	}
}

func (r release) dumpArchive(ctx context.Context) ([]byte, error) {
	entries, err := os.ReadDir(r.classListDir)
	if err != nil {
		return nil, err
	}
	var lists []string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".classes" {
			content, err := os.ReadFile(filepath.Join(r.classListDir, entry.Name()))
			if err != nil {
				return nil, err
			}
			lists = append(lists, string(content))
		}
	}
	merged := filepath.Join(r.classListDir, "merged.list")
	if err := os.WriteFile(merged, []byte(mergeClassLists(lists)), 0o644); err != nil {
		return nil, err
	}
	// Another process may be making, or using, the same archive.
	scratch := r.archiveFile() + "." + randomID()
	output, err := exec.CommandContext(ctx, r.java, slices.Concat(fastFlags, []string{
		"-Xshare:dump", "-XX:SharedClassListFile=" + merged, "-XX:SharedArchiveFile=" + scratch, "-cp", r.classpath(),
	})...).CombinedOutput()
	if err != nil {
		return output, errors.Join(err, os.RemoveAll(scratch))
	}
	return output, os.Rename(scratch, r.archiveFile())
}

// mergeClassLists drops repeats, the ids that each JVM numbers for itself, and any last
// line that a running JVM is still writing.
func mergeClassLists(lists []string) string {
	var merged strings.Builder
	seen := map[string]bool{}
	for _, list := range lists {
		for line := range strings.Lines(list) {
			line, complete := strings.CutSuffix(line, "\n")
			line, _, _ = strings.Cut(line, " id: ")
			if complete && !seen[line] {
				seen[line] = true
				merged.WriteString(line + "\n")
			}
		}
	}
	return merged.String()
}
