package plans

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// What Kafka's reassignment tool prints above its two documents.
const (
	currentHeading  = "Current partition replica assignment"
	proposedHeading = "Proposed partition reassignment configuration"
)

// proposedPart picks the proposal out of the whole output of Kafka's --generate,
// whose first document is the current placement.
func proposedPart(name string, text []byte) ([]byte, error) {
	before, _, found := bytes.Cut(text, []byte(proposedHeading))
	if !found && bytes.Contains(text, []byte(currentHeading)) {
		return nil, Invalid("%s holds Kafka's %q and no proposal; to go back to that placement, keep only its JSON", name, currentHeading)
	} else if !found {
		return text, nil
	}
	start := len(before) + len(proposedHeading)
	plan := blankBefore(text, start)
	decoder := jsontext.NewDecoder(bytes.NewBuffer(plan))
	if decoder.PeekKind() != '{' {
		return nil, Invalid("%s: a plan should follow here, and none does", place(name, text, int64(start)))
	}
	// A shell's prompt often comes after it.
	if decoder.SkipValue() == nil {
		plan = plan[:decoder.InputOffset()]
	}
	if second := bytes.Index(text[len(plan):], []byte(`"partition`)); second >= 0 {
		return nil, Invalid("%s: more partitions follow the end of the plan; keep one plan", place(name, text, int64(len(plan)+second)))
	}
	return plan, nil
}

// blankBefore keeps the lines and columns of what follows true.
func blankBefore(text []byte, offset int) []byte {
	text = bytes.Clone(text)
	for i := range offset {
		if text[i] != '\n' {
			text[i] = ' '
		}
	}
	return text
}
