package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kops/ops"
)

const repoRoot = "../.."

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	link        = regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`\]\([^)]*\)|[^\w -]`)
	findingRow  = regexp.MustCompile("(?m)^\\| `([^`]+)` \\| (\\S+) \\| (\\S+) \\| \\S")
)

func manualPages(t *testing.T) []string {
	pages, err := filepath.Glob(filepath.Join(repoRoot, "docs", "*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	return append(pages, filepath.Join(repoRoot, "README.md"))
}

func readPage(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func proseOf(t *testing.T, path string) string {
	return fencedBlock.ReplaceAllString(readPage(t, path), "")
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(t *testing.T, path string) []string {
	var anchors []string
	for _, match := range heading.FindAllStringSubmatch(proseOf(t, path), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

func TestEveryLinkInTheManualResolves(t *testing.T) {
	for _, page := range manualPages(t) {
		for _, match := range link.FindAllStringSubmatch(proseOf(t, page), -1) {
			file, anchor, target := match[1], match[2], page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			switch _, err := os.Stat(target); {
			case strings.Contains(file, "://"):
			case err != nil:
				t.Errorf("%s: %v", page, err)
			case anchor != "" && !slices.Contains(anchorsOf(t, target), anchor):
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	readme := readPage(t, filepath.Join(repoRoot, "README.md"))
	for _, page := range manualPages(t) {
		if name := filepath.Base(page); name != "README.md" && !strings.Contains(readme, "](docs/"+name+")") {
			t.Errorf("the README does not link to %s", name)
		}
	}
}

func TestEveryCommandLineInTheManualParses(t *testing.T) {
	var parsed int
	for _, page := range manualPages(t) {
		for _, block := range fencedBlock.FindAllStringSubmatch(readPage(t, page), -1) {
			for line := range strings.Lines(strings.ReplaceAll(block[2], "\\\n", "")) {
				example, isOurs := strings.CutPrefix(line, "kops ")
				if block[1] != "sh" || !isOurs {
					continue
				}
				if _, err := parseExample(example); err != nil {
					t.Errorf("%s: %s: %v", page, strings.TrimSpace(line), err)
				}
				parsed++
			}
		}
	}
	if parsed == 0 {
		t.Error("no command line was found")
	}
}

func TestTheListOfFindingsIsTrue(t *testing.T) {
	type row struct{ level, waivable string }
	listed := map[ops.Code]row{}
	for _, match := range findingRow.FindAllStringSubmatch(readPage(t, filepath.Join(repoRoot, "docs", "findings.md")), -1) {
		code := ops.Code(match[1])
		if _, defined := code.Rule(); !defined || listed[code] != (row{}) {
			t.Errorf("docs/findings.md lists %s twice, or it is not a finding", code)
		}
		listed[code] = row{match[2], match[3]}
	}
	for _, code := range ops.Codes() {
		rule, _ := code.Rule()
		want := row{string(rule.Level), "yes"}
		if rule.Unwaivable {
			want.waivable = "no"
		} else if rule.Level == ops.Warn {
			want.waivable = "-"
		}
		if listed[code] != want {
			t.Errorf("docs/findings.md needs the row: | `%s` | %s | %s | %s |", code, want.level, want.waivable, rule.Title)
		}
	}
}
