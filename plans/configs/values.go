package configs

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"kops/ops"
	"kops/plans"
)

// Assignment is a key with the override that it should have, or nil for none.
type Assignment struct {
	Key   string
	Value ops.ConfigValue
}

func (l Limit) stored() string { return strconv.FormatInt(int64(l), 10) }

// ParseLimit reads a time or size with its unit, "unlimited" or "inherit", as the value of one of the limits' keys.
func ParseLimit(key, text string) (ops.ConfigValue, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	switch _, notNumber := strconv.ParseFloat(word, 64); {
	case word == "inherit":
		return nil, nil
	case word == "unlimited":
		return new(Unlimited.stored()), nil
	case notNumber == nil && strings.HasSuffix(key, ".ms"):
		return nil, plans.Invalid("%q has no unit; write a time such as 36h or 14d, or unlimited, or inherit", text)
	case notNumber == nil:
		return nil, plans.Invalid("%q has no unit; write a size such as 500MB or 50GiB, or unlimited, or inherit", text)
	case strings.HasSuffix(key, ".bytes"):
		size, err := plans.ParseSize(text)
		return new(Limit(size).stored()), err
	}
	span, err := plans.ParseDuration(text)
	if err == nil && span%time.Millisecond != 0 {
		err = plans.Invalid("%q is not a whole number of milliseconds", text)
	}
	return new(Limit(span.Milliseconds()).stored()), err
}

// ParsePolicy reads a cleanup policy, or "inherit".
func ParsePolicy(text string) (ops.ConfigValue, error) {
	switch policy := strings.Join(slices.Compact(slices.Sorted(slices.Values(plans.SplitList(strings.ToLower(strings.Trim(text, "[] ")))))), ","); policy {
	case "inherit":
		return nil, nil
	case "delete", "compact", "compact,delete":
		return &policy, nil
	}
	return nil, plans.Invalid("%q is not a policy; write delete, compact, compact,delete or inherit", text)
}

var (
	keyPattern = regexp.MustCompile(`^[\w.-]+$`)
	// Kafka's tool takes several assignments in one word. Left whole, the second could hide a secret in the value of the first.
	nextAssignment = regexp.MustCompile(`[,;\s]+([\w.-]+\s*=)`)
)

// Sensitive returns the refusal of a key that holds a secret.
func Sensitive(key string) error {
	return plans.Invalid("%s is sensitive, and kops journals each value that it changes so that it can resume and undo; change it with kafka-configs.sh", key)
}

// ParseAssignments reads KEY=VALUE words. Its errors never repeat a value, or a word that might be one.
func ParseAssignments(words []string) ([]Assignment, error) {
	var assignments []Assignment
	for i, word := range words {
		for part := range strings.SplitSeq(nextAssignment.ReplaceAllString(strings.TrimSpace(word), "\x00$1"), "\x00") {
			key, value, assigns := strings.Cut(part, "=")
			key, value = strings.TrimSpace(key), strings.TrimSpace(value)
			switch {
			case !assigns || !keyPattern.MatchString(key):
				return nil, plans.Invalid("argument %d is not of the form KEY=VALUE", i+1)
			case ops.IsSensitiveKey(key):
				return nil, Sensitive(key)
			case value == "":
				// An unset shell variable must not empty a setting.
				return nil, plans.Invalid("%s has no value; to drop the override use config delete, and for an empty list write []", key)
			case strings.HasPrefix(value, "[") && strings.HasSuffix(value, "]"):
				value = value[1 : len(value)-1]
			}
			assignments = append(assignments, Assignment{key, &value})
		}
	}
	return assignments, nil
}

// ParseKeys reads names of keys. Its errors never repeat a word that is not one.
func ParseKeys(words []string) ([]string, error) {
	keys := plans.SplitList(words...)
	if slices.ContainsFunc(keys, func(key string) bool { return !keyPattern.MatchString(key) }) || (len(words) > 0 && len(keys) == 0) {
		return nil, plans.Invalid("this command takes only the names of keys, such as retention.ms")
	}
	return keys, nil
}

// Stored returns a value as Kafka takes it. Times and sizes may have units.
// The guards must read their keys as the broker will, so those are checked here.
func Stored(resource ops.ResourceType, key, value string) (string, error) {
	number, notWhole := strconv.ParseInt(value, 10, 64)
	if _, notNumber := strconv.ParseFloat(value, 64); notNumber != nil && (strings.HasSuffix(key, ".ms") || strings.HasSuffix(key, ".bytes")) {
		limit, err := ParseLimit(key, value)
		if err != nil {
			return "", plans.Invalid("%s: %w", key, err)
		}
		if limit == nil {
			return "", plans.Invalid("to let %s be inherited, use config delete", key)
		}
		return *limit, nil
	}
	var rules Rules
	switch topicKey := TopicKey(resource, key); {
	case rules.number(topicKey) != nil && notWhole != nil:
		return "", plans.Invalid("%s takes a whole number, not %q", key, value)
	case topicKey == ops.TimeKey && number < int64(Unlimited), topicKey == ops.MinISRKey && number < 1:
		return "", plans.Invalid("%s cannot be as low as %d", key, number)
	case rules.toggle(topicKey) != nil:
		if lower := strings.ToLower(value); lower == "true" || lower == "false" {
			return lower, nil
		}
		return "", plans.Invalid("%s takes true or false, not %q", key, value)
	case topicKey == ops.PolicyKey && value != "":
		policy, err := ParsePolicy(value)
		if err != nil || policy == nil {
			return "", plans.Invalid("%s takes delete, compact or compact,delete, not %q", key, value)
		}
		return *policy, nil
	}
	return value, nil
}
