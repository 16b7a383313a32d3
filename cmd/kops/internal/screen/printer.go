// Package screen writes text for people. Whatever comes from a cluster or a
// file stays text: control characters are escaped, and never reach a terminal.
package screen

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Style is a colour or weight that reads on light and dark terminals alike.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Bad    Style = "31"
	Good   Style = "32"
	Notice Style = "33"
)

// Styled is text in a style.
type Styled struct {
	Style Style
	Text  string
}

// Of returns text in this style.
func (s Style) Of(text string) Styled { return Styled{s, text} }

func (s Styled) String() string { return s.Text }

// Printer writes lines to one stream.
type Printer struct {
	out   io.Writer
	spool *Spool
	// width is 0 unless the stream is a terminal.
	width  int
	colour bool
	// program is the name that remedies call kops by.
	program string
	// Verbose shows long lists whole.
	Verbose bool
	// statusShown means that the cursor is on a line that the next one overwrites.
	statusShown bool
}

// New returns a printer that uses colour and wrapping on a terminal only.
func New(out io.Writer, spool *Spool, program string) *Printer {
	p := &Printer{out: out, spool: spool, program: program}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		const narrowest, usual = 40, 80
		p.width, _, _ = term.GetSize(int(file.Fd()))
		if p.width < narrowest {
			p.width = usual
		}
		p.colour = os.Getenv("NO_COLOR") == ""
	}
	return p
}

// IsTerminal reports whether lines can be redrawn.
func (p *Printer) IsTerminal() bool { return p.width > 0 }

// HasColour reports whether styles are shown.
func (p *Printer) HasColour() bool { return p.colour }

// Escape makes text safe to print, by spelling out whatever is not a visible character.
func Escape(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) || r == utf8.RuneError }) {
		return text
	}
	quoted := strconv.QuoteToGraphic(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

func (p *Printer) render(text Styled) string {
	if !p.colour || text.Style == Plain || text.Text == "" {
		return Escape(text.Text)
	}
	return "\x1b[" + string(text.Style) + "m" + Escape(text.Text) + "\x1b[0m"
}

func (p *Printer) format(format string, args []any) string {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch value := arg.(type) {
		case Styled:
			safe[i] = p.render(value)
		case string:
			safe[i] = Escape(value)
		case error:
			safe[i] = Escape(value.Error())
		case int, int16, int32, int64, float64:
			safe[i] = arg
		default:
			safe[i] = Escape(fmt.Sprint(arg))
		}
	}
	return fmt.Sprintf(format, safe...)
}

func (p *Printer) write(text string) {
	if p.statusShown {
		text, p.statusShown = "\r\x1b[K"+text, false
	}
	_ = p.spool.Write(p.out, []byte(text)) // a reader that has gone away cannot be told so
}

// Linef writes a line. Arguments other than plain numbers are escaped, so format them with %s.
func (p *Printer) Linef(format string, args ...any) { p.write(p.format(format, args) + "\n") }

// Blank writes an empty line.
func (p *Printer) Blank() { p.write("\n") }

// Wrapf writes a line that a terminal breaks between words, under its own indent.
func (p *Printer) Wrapf(format string, args ...any) {
	text := p.format(format, args)
	if !p.IsTerminal() {
		p.write(text + "\n")
		return
	}
	body := strings.TrimLeft(text, " ")
	line := text[:len(text)-len(body)]
	hanging, used := line+"  ", len(line)
	if line == "" {
		hanging = ""
	}
	for i, word := range strings.Split(body, " ") {
		switch width := visibleWidth(word); {
		case i == 0:
			line, used = line+word, used+width
		case used+1+width >= p.width:
			line, used = line+"\n"+hanging+word, len(hanging)+width
		default:
			line, used = line+" "+word, used+1+width
		}
	}
	p.write(line + "\n")
}

// visibleWidth skips the colour codes, which are the only escapes that rendered text has.
func visibleWidth(text string) int {
	width, inCode := 0, false
	for _, r := range text {
		if inCode || r == '\x1b' {
			inCode = r != 'm'
		} else {
			width++
		}
	}
	return width
}

// Status draws a line that the next write replaces. It does nothing off a terminal.
func (p *Printer) Status(text string) {
	if !p.IsTerminal() {
		return
	}
	runes := []rune(Escape(text))
	p.write(string(runes[:min(len(runes), p.width-1)]))
	p.statusShown = true
}

// Clip shortens text to what a terminal has room for beside some other columns.
func (p *Printer) Clip(text string, beside int) string {
	if runes := []rune(text); p.IsTerminal() && !p.Verbose && len(runes) > p.width-beside {
		return string(runes[:max(0, p.width-beside-1)]) + "…"
	}
	return text
}

// ClearStatus removes the status line, before another stream writes to the same terminal.
func (p *Printer) ClearStatus() { p.write("") }

// Shown returns how many of a list's items to show.
func (p *Printer) Shown(count, most int) int {
	// "and 1 more" would take the line that the item could have had.
	if p.Verbose || count <= most+1 {
		return count
	}
	return most
}

// More says how many items a list has left out.
func (p *Printer) More(indent string, hidden int) {
	if hidden > 0 {
		p.Linef("%s%s", indent, Dim.Of(fmt.Sprintf("... and %d more (--verbose shows all)", hidden)))
	}
}

// Bar draws a share from 0 to 1.
func Bar(share float64, width int) string {
	filled := int(min(1, max(0, share))*float64(width) + 0.5)
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
}
