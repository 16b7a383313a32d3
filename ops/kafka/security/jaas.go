package security

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// loginModule is the one entry of sasl.jaas.config.
type loginModule struct {
	class   string
	options map[string]string
}

// jaasToken is a word, a quoted string without its quotes, or one of "=" and ";".
type jaasToken struct {
	text   string
	quoted bool
}

func (t jaasToken) is(sign string) bool { return !t.quoted && t.text == sign }

// parseJAAS reads "CLASS FLAG key=value ...;". Its errors quote nothing, since any word may be part of a password.
func parseJAAS(text string) (loginModule, error) {
	tokens, err := splitJAAS(text)
	if err != nil {
		return loginModule{}, err
	}
	if end := slices.IndexFunc(tokens, func(t jaasToken) bool { return t.is(";") }); end >= 0 {
		if end != len(tokens)-1 {
			return loginModule{}, errors.New("something follows the semicolon; it must hold one login module")
		}
		tokens = tokens[:end]
	}
	flags := []string{"required", "requisite", "sufficient", "optional"}
	if len(tokens) < 2 || tokens[0].quoted || !slices.Contains(flags, strings.ToLower(tokens[1].text)) {
		return loginModule{}, errors.New(`it must begin with a login module's class and the word "required"`)
	}
	module := loginModule{class: tokens[0].text, options: map[string]string{}}
	for option := range slices.Chunk(tokens[2:], 3) {
		if len(option) < 3 || !option[1].is("=") || option[0].is("=") || option[2].is("=") {
			return loginModule{}, errors.New(`its options must be written as key="value"; a quote within a value is \\" in a properties file`)
		}
		module.options[option[0].text] = option[2].text
	}
	return module, nil
}

func splitJAAS(text string) ([]jaasToken, error) {
	// This follows java.io.StreamTokenizer as Kafka sets it up.
	next := regexp.MustCompile(`^(?:(//.*|/\*(?s:.*?)(?:\*/|$))|"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|([=;]|[^\s=;"']+))`)
	var tokens []jaasToken
	for {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
		if text == "" {
			return tokens, nil
		}
		match := next.FindStringSubmatch(text)
		switch {
		case match == nil:
			return nil, errors.New(`a quote is not closed; a quote within a value is \\" in a properties file`)
		case strings.ContainsFunc(match[4], func(r rune) bool { return r > unicode.MaxASCII }):
			return nil, errors.New("it has a curly quote or another special character outside quotes; use straight quotes")
		case match[4] != "":
			tokens = append(tokens, jaasToken{text: match[4]})
		case match[1] == "":
			tokens = append(tokens, jaasToken{text: unescapeJAAS(match[2] + match[3]), quoted: true})
		}
		text = text[len(match[0]):]
	}
}

func unescapeJAAS(quoted string) string {
	return regexp.MustCompile(`\\(?:[0-3][0-7]{0,2}|[4-7][0-7]?|.)`).ReplaceAllStringFunc(quoted, func(escape string) string {
		if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
			return string(rune(code))
		}
		if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
			return "\a\b\f\n\r\t\v"[i : i+1]
		}
		return escape[1:]
	})
}
