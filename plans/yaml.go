package plans

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ReadYAML reads a file of one YAML document with "version: 1", strictly: an
// unknown key, a repeated one or one with no value is an error that names its line.
func ReadYAML[T any](path string, into *T) error {
	text, err := ReadText(path, MaxTextBytes)
	if err != nil {
		return err
	}
	if err = checkYAML(path, text); err == nil {
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		decoder.KnownFields(true)
		err = yamlError(path, decoder.Decode(into))
	}
	if at := bytes.IndexRune(text, '\u00a0'); err != nil && at >= 0 {
		return Invalid("%w; %s is a no-break space, which YAML does not take for a space", err, place(path, text, int64(at)))
	}
	return err
}

// checkYAML looks at what decoding would pass over in silence.
func checkYAML(path string, text []byte) error {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return Invalid("%s is empty", path)
	} else if err != nil {
		return yamlError(path, err)
	}
	if err := checkNodes(path, linesOf(text), &document); err != nil {
		return err
	}
	if err := decoder.Decode(&second); err != nil && !errors.Is(err, io.EOF) {
		return yamlError(path, err)
	} else if err == nil && second.Content[0].Tag != "!!null" {
		return Invalid("%s:%d: a second document begins here; keep to one", path, second.Line)
	}
	var head struct{ Version string }
	if err := document.Decode(&head); err != nil {
		return yamlError(path, err)
	}
	if head.Version == "" {
		return Invalid(`%s has no version; it needs "version: 1"`, path)
	} else if head.Version != "1" {
		return Invalid("%s has version %s, and this kops reads version 1", path, head.Version)
	}
	if key := keyWithoutValue(&document); key != nil {
		return Invalid("%s:%d: %s has no value; give it one, or remove the line", path, key.Line, key.Value)
	}
	return nil
}

// linesOf breaks lines where YAML does, so that a node's line and column lead to its first character.
func linesOf(text []byte) [][]rune {
	var lines [][]rune
	for _, line := range regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`).Split(string(text), -1) {
		lines = append(lines, []rune(line))
	}
	return lines
}

// mostKeys bounds a mapping, since the library compares each of its keys with every other.
const mostKeys = 5000

func checkNodes(path string, lines [][]rune, node *yaml.Node) error {
	// YAML takes the ! of a shell's "! command" for a tag, and drops it, which would turn a check around.
	if node.Kind == yaml.ScalarNode && node.Line <= len(lines) && node.Column <= len(lines[node.Line-1]) &&
		lines[node.Line-1][node.Column-1] == '!' && node.Tag != "!!null" {
		return Invalid("%s:%d: YAML drops a ! at the start of a value; put the whole value in quotes", path, node.Line)
	}
	isMapping, firstAt := node.Kind == yaml.MappingNode, map[string]int{}
	if isMapping && len(node.Content) > 2*mostKeys {
		return Invalid("%s:%d: there are more than the limit of %d keys here", path, node.Line, mostKeys)
	}
	for i, child := range node.Content {
		if isMapping && i%2 == 0 {
			if line, repeated := firstAt[child.Value]; repeated {
				return Invalid("%s:%d: mapping key %q already defined at line %d", path, child.Line, child.Value, line)
			}
			firstAt[child.Value] = child.Line
		}
		if err := checkNodes(path, lines, child); err != nil {
			return err
		}
	}
	return nil
}

func keyWithoutValue(node *yaml.Node) *yaml.Node {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 1 && child.Tag == "!!null" {
			return node.Content[i-1]
		}
		if key := keyWithoutValue(child); key != nil {
			return key
		}
	}
	return nil
}

// yamlWordings replace the library's talk of Go types.
var yamlWordings = [][2]string{
	{`field (.*) not found in type .*`, `unknown key "$1"`},
	{`cannot unmarshal .* into bool`, "the value must be true or false"},
	{`cannot unmarshal .* into u?int\d*`, "the value must be a whole number"},
	{`cannot unmarshal .* into string`, "the value must be text; put it in quotes if it begins with a bracket"},
	{`cannot unmarshal .* into \[\].*`, "the value must be a list"},
	{`cannot unmarshal .* into .*`, `"key: value" lines are expected here`},
	{`found character that cannot start any token`, "a tab, a backquote or another character that YAML does not allow here; indent with spaces"},
}

func yamlError(path string, err error) error {
	if err == nil {
		return nil
	}
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	if mistyped, ok := errors.AsType[*yaml.TypeError](err); ok {
		problem = mistyped.Errors[0]
	}
	for _, wording := range yamlWordings {
		problem = regexp.MustCompile(wording[0]).ReplaceAllString(problem, wording[1])
	}
	if rest, hasLine := strings.CutPrefix(problem, "line "); hasLine {
		return Invalid("%s:%s", path, rest)
	}
	return Invalid("%s: %s", path, problem)
}
