package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

type guard struct {
	file string
	line int
	// code is empty where the line raises another's finding to a refusal.
	code string
}

func (g guard) place() string { return fmt.Sprintf("%s:%d", g.file, g.line) }

var (
	blockingCode = regexp.MustCompile(`(\w+)\s+= (?:ops\.)?Define\("([\w-]+)", (?:ops\.)?Rule\{\s+Title: .*Level: (?:ops\.)?(?:Wait|Refuse)`)
	codeInUse    = regexp.MustCompile(`\b([cC]ode[A-Z]\w*)(?:\.On\w*\(|, ")`)
	raised       = regexp.MustCompile(`\.At\((ops\.)?Refuse\)`)
	// A finding that is only a warning, or is made only to look for its waiver, blocks nothing.
	harmless = regexp.MustCompile(`\.At\((ops\.)?Warn\)|\.Waived\(`)
)

// findGuards reads the source, so that a guard which no test reaches is listed too.
func findGuards() ([]guard, error) {
	var files, texts []string
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "scripts/") {
			return err
		}
		text, err := os.ReadFile(path)
		files, texts = append(files, path), append(texts, string(text))
		return err
	})
	codes := map[string]string{}
	for _, match := range blockingCode.FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
		codes[match[1]] = match[2]
	}
	var guards []guard
	for i, file := range files {
		for number, line := range strings.Split(texts[i], "\n") {
			if use := codeInUse.FindStringSubmatch(line); use != nil && codes[use[1]] != "" && !harmless.MatchString(line) {
				guards = append(guards, guard{file, number + 1, codes[use[1]]})
			} else if raised.MatchString(line) {
				guards = append(guards, guard{file: file, line: number + 1})
			}
		}
	}
	return guards, err
}
