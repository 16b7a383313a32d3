package screen

import (
	"regexp"
	"strings"
	"unicode"
)

// blockOpening matches what would begin a list or a rule, or underline a heading, at the start of a line.
var blockOpening = regexp.MustCompile(`^(?:[-+=]|\d+[.)](?: |$))`)

// Markdown makes text safe to put in a Markdown paragraph, heading, list item or
// table cell, where it shows as Escape would print it. It is not for code spans or blocks.
func Markdown(text string) string {
	text = Escape(text)
	body := strings.TrimLeft(text, " ")
	var safe strings.Builder
	// Leading spaces could begin a code block.
	safe.WriteString(strings.Repeat("&#32;", len(text)-len(body)))
	opener := len(strings.TrimRight(blockOpening.FindString(body), " ")) - 1
	runes := []rune(body)
	isWordAt := func(i int) bool {
		return i >= 0 && i < len(runes) && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	for i, r := range runes {
		emphasises := r == '_' && (!isWordAt(i-1) || !isWordAt(i+1))
		links := (r == ':' && i+1 < len(runes) && runes[i+1] == '/') || (r == '.' && i >= 3 && strings.EqualFold(string(runes[i-3:i]), "www"))
		if i == opener || emphasises || links || strings.ContainsRune("\\`*[]<>&|~#$", r) {
			safe.WriteByte('\\')
		}
		safe.WriteRune(r)
	}
	return safe.String()
}
