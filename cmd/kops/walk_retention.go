package main

import (
	"kops/ops"
	"kops/plans/retention"
)

func init() { guides["retention"] = &guide{like: []string{"retention set"}, walk: walkRetention} }

func walkRetention(w *walk) error {
	if !w.has("topics") {
		w.pickSome("topics", "Topics:", topicChoices(w.look(listScope), isOwnTopic))
	}
	if w.hasAny("time", "size", "policy", "local-time", "local-size") {
		return w.finish("retention set")
	}
	if w.err == nil {
		w.err = showRetention(w.session)
	}
	limit := func(key string) func(string) (ops.ConfigValue, error) {
		return func(text string) (ops.ConfigValue, error) { return retention.ParseLimit(key, text) }
	}
	switch flag := w.pick("Change what?", choice{"time", "How long records are kept"}, choice{"size", "How much each partition keeps"}, choice{"policy", "The cleanup policy"}); flag {
	case "time":
		fill(w, flag, "Keep for (such as 14d, unlimited or inherit):", "", limit(ops.TimeKey))
	case "size":
		fill(w, flag, "Keep in each partition (such as 50GiB, unlimited or inherit):", "", limit(ops.SizeKey))
	case "policy":
		fill(w, flag, "Policy (delete, compact, compact,delete or inherit):", "", retention.ParsePolicy)
	}
	return w.finish("retention set")
}
