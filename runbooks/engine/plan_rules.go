package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"kops/ops"
	"kops/plans"
)

// Require returns an error unless a rule of a saved plan holds.
func Require(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// CheckEach checks every entry of a list in a saved plan, and says which one is wrong.
func CheckEach[T any](key string, entries []T, check func(T) error) error {
	for i, entry := range entries {
		if err := check(entry); err != nil {
			return fmt.Errorf("entry %d of %s: %w", i+1, key, err)
		}
	}
	return nil
}

// CheckBrokers checks a list of brokers in a saved plan.
func CheckBrokers(key string, ids []ops.BrokerID) error {
	if len(ids) == 0 || len(ids) > plans.MaxBrokers {
		return fmt.Errorf("%s lists %s, and needs from 1 to %d", key, ops.Count(len(ids), "broker"), plans.MaxBrokers)
	}
	for i, id := range ids {
		if id < 0 || slices.Contains(ids[:i], id) {
			return fmt.Errorf("%s lists %d, which is negative or there twice", key, id)
		}
	}
	return nil
}

// CheckSetConfig checks a change of a setting in a saved plan.
func CheckSetConfig(change ops.SetConfig) error {
	r := change.Resource
	isTopic := r.Type == ops.TopicResource && r.Name != ""
	isBroker := r.Type == ops.BrokerResource && r.Broker() >= 0
	isDefaults := r.Type == ops.DefaultsResource && r.Name == ""
	return cmp.Or(
		Require(change.Key != "", "the key is empty"),
		Require(isTopic || isBroker || isDefaults, "the resource must be a topic with its name, a broker with its id, or broker-defaults with no name"),
	)
}

// OnlyKeys returns a check of the changes of a procedure that may set only some keys.
func OnlyKeys(belongs func(key string) bool) func(ops.SetConfig) error {
	return func(change ops.SetConfig) error {
		return cmp.Or(CheckSetConfig(change), Require(belongs(change.Key), "it cannot set %s; kops config set does that", change.Key))
	}
}

// CheckSeconds checks a length of time in a saved plan.
func CheckSeconds(key string, seconds float64) error {
	return Require(seconds >= 0 && seconds <= time.Duration(math.MaxInt64).Seconds(), "%s is negative, or too long", key)
}
