// Package security turns the client.properties file of Kafka's own tools into
// TLS settings and a SASL mechanism. No error of this package holds a secret.
package security

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/magiconair/properties"

	"kops/ops"
)

// TextReader reads a text file of bounded size.
type TextReader func(path string) ([]byte, error)

// settings hands out values, and remembers which were asked for, so that one
// that nothing honours can be refused. It keeps its first mistake.
type settings struct {
	values  map[string]string
	asked   map[string]bool
	read    TextReader
	secrets *secrets
	mistake error
}

// readProperties reads as Kafka's tools do: ISO 8859-1, with \u escapes for the rest.
func readProperties(path string, read TextReader) (map[string]string, error) {
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("%s is not a text file of Java properties", path)
	}
	// Unlike Java, the library continues a line neither over CRLF nor into the end of the file.
	text = append(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), '\n')
	parsed, err := (&properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}).LoadBytes(text)
	if err != nil {
		return nil, fmt.Errorf("%s is not valid: %w", path, err)
	}
	return parsed.Map(), nil
}

// with returns settings of their own, such as a login module's options, that share the file's secrets.
func (s *settings) with(values map[string]string) *settings {
	return &settings{values: values, asked: map[string]bool{}, read: s.read, secrets: s.secrets}
}

func (s *settings) failf(format string, args ...any) {
	if s.mistake == nil {
		s.mistake = fmt.Errorf(format, args...)
	}
}

func (s *settings) has(key string) bool {
	_, set := s.values[key]
	return set
}

// get returns a value with its references filled in, and trimmed as Kafka trims it.
func (s *settings) get(key string) string {
	s.asked[key] = true
	return strings.TrimSpace(s.expand(key))
}

func (s *settings) secret(key string) string { return s.secrets.add(s.get(key)) }

// plain returns a value that may be shown. A stray backslash joins the next
// line to a value, and that line may hold a password.
func (s *settings) plain(key string) string {
	value := s.get(key)
	if strings.Contains(value, "=") {
		s.failf("%s runs on into another setting; put each on a line of its own, with no backslash before it", key)
		return ""
	}
	return value
}

// only refuses a setting that has a value other than those that kops can honour.
func (s *settings) only(key string, honoured ...string) {
	value := s.plain(key)
	if value != "" && !slices.ContainsFunc(honoured, func(known string) bool { return strings.EqualFold(known, value) }) {
		s.failf("kops cannot honour %s=%s", key, value)
	}
}

// ignore passes over the keys with these prefixes.
func (s *settings) ignore(prefixes ...string) {
	for _, key := range s.keys(prefixes...) {
		s.asked[key] = true
	}
}

// keys returns the keys with any of these prefixes, sorted.
func (s *settings) keys(prefixes ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.values)), func(key string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
}

// refuseUnasked refuses a key with one of these prefixes that has a value and that nothing has read.
func (s *settings) refuseUnasked(prefixes ...string) {
	for _, key := range s.keys(prefixes...) {
		if !s.asked[key] && strings.TrimSpace(s.values[key]) != "" {
			s.failf("kops cannot honour %s%s", key, ops.DidYouMean(key, slices.Sorted(maps.Keys(s.asked))))
		}
	}
}

// reference is Kafka's ${provider:[path:]key}.
var reference = regexp.MustCompile(`\$\{([^}:]*):(?:([^}]*?):)?([^}]*?)\}`)

const (
	providerPackage   = "org.apache.kafka.common.config.provider."
	envProvider       = providerPackage + "EnvVarConfigProvider"
	fileProvider      = providerPackage + "FileConfigProvider"
	directoryProvider = providerPackage + "DirectoryConfigProvider"
)

// usualProviders work without being declared.
var usualProviders = map[string]string{"env": envProvider, "file": fileProvider, "dir": directoryProvider}

func (s *settings) expand(key string) string {
	return reference.ReplaceAllStringFunc(s.values[key], func(whole string) string {
		parts := reference.FindStringSubmatch(whole)
		class := strings.TrimSpace(s.values["config.providers."+parts[1]+".class"])
		if class == "" {
			class = usualProviders[parts[1]]
		}
		if class == "" {
			return whole // as in Kafka, this is just text
		}
		value, err := s.provide(class, parts[2], parts[3])
		if err != nil {
			s.failf("%s: %w", key, err)
		}
		return value
	})
}

func (s *settings) provide(class, path, name string) (string, error) {
	switch class {
	case envProvider:
		if value := os.Getenv(name); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("the environment variable %s is not set", name)
	case fileProvider:
		values, err := readProperties(path, s.read)
		if _, found := values[name]; err == nil && !found {
			err = fmt.Errorf("%s has no key %s", path, name)
		}
		return values[name], err
	case directoryProvider:
		text, err := s.read(filepath.Join(path, name))
		return strings.TrimRight(string(text), "\r\n"), err
	}
	return "", fmt.Errorf("kops cannot run the config provider %s; it has Kafka's own for variables, files and directories", class)
}
