package main

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"kops/ops"
	"kops/plans"
)

// completeWord makes kops list completions. It is looked for before any
// parsing, so no command can run: the library's own completion may run one.
const completeWord = "__complete"

func init() {
	register(command{
		path: "completion", summary: "Write the completion script for bash, zsh or fish", argument: "SHELL", offline: true,
		example: "completion bash > /etc/bash_completion.d/kops",
		run:     writeCompletion,
	}, command{
		path: "man", summary: "Write the manual page", offline: true,
		example: "man > /usr/local/share/man/man1/kops.1",
		run:     writeManual,
	})
}

// Each script takes the program's name, and a form of it that can name a function. With no candidates, file names are offered.
var completionScripts = map[string]string{
	"bash": `_%[2]s() {
  local IFS=$'\n'
  COMPREPLY=($(%[1]s __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _%[2]s %[1]s
`,
	"zsh": `#compdef %[1]s
_%[2]s() {
  local -a candidates
  candidates=(${(f)"$(%[1]s __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( ${#candidates} )); then compadd -a candidates; else _files; fi
}
if [[ $funcstack[1] == _%[1]s ]]; then _%[2]s "$@"; else compdef _%[2]s %[1]s; fi
`,
	"fish": `function __%[2]s_complete
  set -l current (commandline -ct)
  %[1]s __complete (commandline -opc)[2..] "$current" 2>/dev/null | string match -r '.+'
  or __fish_complete_path "$current"
end
complete -c %[1]s -f -a '(__%[2]s_complete)'
`,
}

type script struct {
	Script string `json:"script"`
}

// writeText writes a file's text as it is, since it is kops's own.
func (s *session) writeText(text string) error {
	if s.wantsJSON() {
		return writeJSON(s, script{text})
	}
	_, err := io.WriteString(s.streams.out, text)
	return err
}

func writeCompletion(s *session) error {
	template, known := completionScripts[strings.ToLower(s.arguments[0])]
	if !known {
		return plans.Invalid("there is completion for bash, zsh and fish, not %q", s.arguments[0])
	}
	if !regexp.MustCompile(`^\w[\w.-]*$`).MatchString(s.program) {
		return plans.Invalid("a program called %q cannot be named in a script; rename it", s.program)
	}
	return s.writeText(fmt.Sprintf(template, s.program, strings.NewReplacer("-", "_", ".", "_").Replace(s.program)))
}

func writeManual(s *session) error {
	app := newApp(s.program, s.streams)
	app.Commands = cliCommands("", s.program, nil)
	text, err := app.ToManWithSection(1)
	if err != nil {
		return err
	}
	return s.writeText(text)
}

// complete lists what the last of these words could become. It reads no cluster and no file.
func (s *session) complete(words []string) {
	if len(words) == 0 {
		words = []string{""}
	}
	typed, current := words[:len(words)-1], words[len(words)-1]
	line, err := splitCommandLine(typed)
	var candidates []string
	switch c := findCommand(line.path); {
	case err != nil:
		candidates = valuesOf(strings.TrimLeft(typed[len(typed)-1], "-"))
	case strings.HasPrefix(current, "-"):
		flags := targetFlags
		if c != nil {
			flags = c.allFlags()
		}
		for _, flag := range slices.DeleteFunc(slices.Clone(flags), func(flag flagSpec) bool { return flag.hidden }) {
			candidates = append(candidates, "--"+flag.name)
		}
		candidates = append(candidates, "--help")
	case line.path == "completion":
		candidates = []string{"bash", "fish", "zsh"}
	default:
		candidates = children(line.path)
	}
	for _, candidate := range candidates {
		if strings.HasPrefix(candidate, current) {
			s.out.Linef("%s", candidate)
		}
	}
}

func valuesOf(flag string) []string {
	values := map[string][]string{"output": {"text", "json"}, "parallel": {"rack"}, "hook-ran": {"yes", "no"}}[flag]
	for _, code := range ops.Codes() {
		if rule, _ := code.Rule(); flag == "waive" && !rule.Unwaivable {
			values = append(values, string(code))
		}
	}
	return values
}
