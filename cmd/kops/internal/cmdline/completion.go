package cmdline

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"kops/plans"
)

// CompleteWord makes the program list completions. It must be looked for before any
// parsing, so that no command can run: the library's own completion may run one.
const CompleteWord = "__complete"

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

// Shells returns those that have a completion script.
func Shells() []string { return slices.Sorted(maps.Keys(completionScripts)) }

// CompletionScript returns the script for a shell.
func (p Program) CompletionScript(shell string) (string, error) {
	template, known := completionScripts[strings.ToLower(shell)]
	if !known {
		return "", plans.Invalid("there is completion for bash, zsh and fish, not %q", shell)
	}
	if !regexp.MustCompile(`^\w[\w.-]*$`).MatchString(p.Name) {
		return "", plans.Invalid("a program called %q cannot be named in a script; rename it", p.Name)
	}
	return fmt.Sprintf(template, p.Name, strings.NewReplacer("-", "_", ".", "_").Replace(p.Name)), nil
}

// Complete lists what the last of these words could become. It reads no cluster and no file.
func (p Program) Complete(words []string) []string {
	if len(words) == 0 {
		words = []string{""}
	}
	typed, current := words[:len(words)-1], words[len(words)-1]
	line, lacksValue := p.Split(typed)
	c := p.Find(line.Path)
	var candidates []string
	switch {
	case lacksValue != nil:
		if flag := p.guessFlag(line.Path, strings.TrimLeft(typed[len(typed)-1], "-")); flag != nil && flag.choices != nil {
			candidates = slices.Clone(flag.choices())
		}
	case strings.HasPrefix(current, "-"):
		flags := c.Flags.visible()
		if p.IsGroup(line.Path) {
			flags = slices.DeleteFunc(p.Find("").Flags.visible(), func(flag *Flag) bool { return !flag.Has(NamesCluster) })
		}
		for _, flag := range flags {
			candidates = append(candidates, "--"+flag.name)
		}
		candidates = append(candidates, "--help")
	default:
		candidates = append(p.Children(line.Path), c.Choices...)
	}
	return slices.DeleteFunc(candidates, func(candidate string) bool { return !strings.HasPrefix(candidate, current) })
}
