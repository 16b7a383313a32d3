package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// switchSource is laid over ops/finding.go at build time, so the product holds no way to disable a guard.
// With no guard named, it records the lines that make findings.
const switchSource = `
var disabledPlace, _ = os.ReadFile(%q)
var placesSeen sync.Map

func switched(level Level) Level {
	for depth := 2; depth < 5 && level != Warn; depth++ {
		_, file, line, _ := runtime.Caller(depth)
		place := fmt.Sprintf("%%s:%%d\n", file, line)
		if place == string(disabledPlace) {
			return Warn
		}
		if _, seen := placesSeen.LoadOrStore(place, true); !seen && len(disabledPlace) == 0 {
			log, _ := os.OpenFile(%q, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
			log.WriteString(place)
			log.Close()
		}
	}
	return level
}
`

// suite is one package's test binary.
type suite struct {
	dir, binary string
	took        time.Duration
	// reached lists the lines at which its tests made a finding.
	reached string
}

type suites struct {
	root, disabledFile string
	quickestFirst      []suite
}

func buildSuites(ctx context.Context, dir string) (suites, error) {
	root, err := os.Getwd()
	if err != nil {
		return suites{}, err
	}
	all, reachedFile := suites{root: root, disabledFile: filepath.Join(dir, "disabled")}, filepath.Join(dir, "reached")
	overlay, err := writeOverlay(dir, fmt.Sprintf(switchSource, all.disabledFile, reachedFile))
	if err != nil {
		return all, err
	}
	listed, err := exec.CommandContext(ctx, "go", "list", "-f", "{{if or .TestGoFiles .XTestGoFiles}}{{.Dir}}{{end}}",
		"./cmd/...", "./runbooks/...", "./plans/...", "./ops/...").Output()
	if err != nil {
		return all, err
	}
	for i, packageDir := range strings.Split(strings.TrimSpace(string(listed)), "\n") {
		s := suite{dir: packageDir, binary: filepath.Join(dir, fmt.Sprint(i, ".test"))}
		if output, err := exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", s.binary, s.dir).CombinedOutput(); err != nil {
			return all, fmt.Errorf("%w: %s", err, output)
		}
		began := time.Now()
		if output, err := s.run(ctx); err != nil {
			return all, fmt.Errorf("the tests in %s fail with every guard on: %s", s.dir, output)
		}
		reached, _ := os.ReadFile(reachedFile) // absent if they made no finding
		_ = os.Remove(reachedFile)
		s.took, s.reached = time.Since(began), string(reached)
		all.quickestFirst = append(all.quickestFirst, s)
	}
	slices.SortFunc(all.quickestFirst, func(a, b suite) int { return cmp.Compare(a.took, b.took) })
	return all, nil
}

func writeOverlay(dir, addition string) (path string, err error) {
	const original = "ops/finding.go"
	source, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	text := string(source)
	for from, to := range map[string]string{
		`"fmt"`: `"fmt"; "os"; "runtime"; "sync"`, "Level: rule.Level": "Level: switched(rule.Level)", "f.Level = level": "f.Level = switched(level)",
	} {
		if !strings.Contains(text, from) {
			return "", fmt.Errorf("%s no longer holds %s", original, from)
		}
		text = strings.Replace(text, from, to, 1)
	}
	switchedFile, path := filepath.Join(dir, "finding.go"), filepath.Join(dir, "overlay.json")
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: switchedFile}})
	return path, cmp.Or(err, os.WriteFile(switchedFile, []byte(text+addition), 0o600), os.WriteFile(path, overlay, 0o600))
}

func (s suite) run(ctx context.Context) ([]byte, error) {
	command := exec.CommandContext(ctx, s.binary, "-test.failfast", "-test.timeout=3m")
	command.Dir = s.dir
	return command.CombinedOutput()
}

var failedTest = regexp.MustCompile(`--- FAIL: (\S+)`)

// runWithout names the first test that fails when a guard only warns.
func (all suites) runWithout(ctx context.Context, g guard) (verdict string, caught bool, err error) {
	place := filepath.Join(all.root, g.place()) + "\n"
	if err := os.WriteFile(all.disabledFile, []byte(place), 0o600); err != nil {
		return "", false, err
	}
	verdict = "no test reaches it"
	for _, s := range all.quickestFirst {
		if !strings.Contains(s.reached, place) {
			continue
		}
		output, err := s.run(ctx)
		if err != nil {
			names := append([][]string{{"", "a panic in " + s.dir}}, failedTest.FindAllStringSubmatch(string(output), 2)...)
			return names[len(names)-1][1], true, ctx.Err()
		}
		verdict = "every test passes"
	}
	return verdict, false, nil
}
