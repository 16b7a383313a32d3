package cmdline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// HelpWidth is the most columns that help takes.
const HelpWidth = 80

// commandHelp returns a command's help template. The library's own would put every flag on one long line.
func commandHelp(c *Command) string {
	var text strings.Builder
	flags := c.Flags.visible()
	for i, flag := range flags {
		if i == 0 || flag.category != flags[i-1].category {
			text.WriteString("\n" + cmp.Or(flag.category, "Options:") + "\n")
		}
		text.WriteString(flag.help())
	}
	options := strings.ReplaceAll(text.String(), "{{", `{{"{{"}}`)
	return "{{.Usage}}\n\nUsage: {{.HelpName}} [options]{{if .ArgsUsage}} {{.ArgsUsage}}{{end}}\n\n{{.Description}}\n" + options
}

// groupHelp is the help template of the program, and of a command that has others under it.
const groupHelp = `{{.Usage}}

Usage: {{.HelpName}} COMMAND [options]

{{.Description}}

Commands:
{{range .VisibleCommands}}  {{printf "%-16s" .Name}}{{.Usage}}
{{end}}
Each has its own --help.
`

func (f *Flag) help() string {
	const column = 28
	names := "  --" + f.name
	if parts := strings.Split(f.usage, "`"); len(parts) == 3 {
		names += " " + parts[1]
	}
	var notes []string
	if f.fallback != "" {
		notes = append(notes, "default: "+f.fallback)
	}
	for _, alias := range f.aliases {
		notes = append(notes, "also "+"--"[:min(2, len(alias))]+alias)
	}
	if f.env != "" {
		notes = append(notes, "$"+f.env)
	}
	usage := strings.ReplaceAll(f.usage, "`", "")
	if len(notes) > 0 {
		usage += " (" + strings.Join(notes, "; ") + ")"
	}
	indent := "\n" + strings.Repeat(" ", column)
	if len(names) > column-2 {
		names += indent
	}
	return fmt.Sprintf("%-*s%s\n", column, names, strings.ReplaceAll(Wrap(usage, HelpWidth-column), "\n", indent))
}

// Wrap breaks text between words.
func Wrap(text string, width int) string {
	var lines []string
	for _, word := range strings.Fields(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) < width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n")
}

// wrapExample breaks a command line before flags, as a shell allows.
func wrapExample(example string) string {
	const room = HelpWidth - 14
	var lines []string
	for i, part := range strings.Split(example, " --") {
		switch last := len(lines) - 1; {
		case i == 0:
			lines = append(lines, part)
		case len(lines[last])+len(" --")+len(part) <= room || strings.Count(lines[last], "'")%2 == 1:
			lines[last] += " --" + part
		default:
			lines = append(lines, "--"+part)
		}
	}
	return strings.Join(lines, " \\\n    ")
}

func (s *Set) visible() []*Flag {
	return slices.DeleteFunc(slices.Clone(s.flags), func(flag *Flag) bool { return flag.hidden })
}
