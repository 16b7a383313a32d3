package main

func retentionGroup() *command {
	c := group("retention", "Show or change how long topics keep their data")
	return c.walkingThrough(declareRetentionOptions(c.Flags).walk)
}

func (o retentionOptions) walk(w *walk) error {
	if !o.topics.IsSet() {
		w.pickSome(o.topics.Flag, "Topics:", topicChoices(w.look(listScope), isOwnTopic))
	}
	if len(o.assignments()) > 0 {
		return w.finish("retention set")
	}
	if w.err == nil {
		w.err = showRetention(w.session, o.topicOptions)
	}
	limits := []choice{{"time", "How long records are kept"}, {"size", "How much each partition keeps"}, {"policy", "The cleanup policy"}}
	switch w.pick("Change what?", limits...) {
	case "time":
		fill(w, o.time.Value, "Keep for (such as 14d, unlimited or inherit):", "")
	case "size":
		fill(w, o.size.Value, "Keep in each partition (such as 50GiB, unlimited or inherit):", "")
	case "policy":
		fill(w, o.policy.Value, "Policy (delete, compact, compact,delete or inherit):", "")
	}
	return w.finish("retention set")
}
