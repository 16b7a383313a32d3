package offsets

import (
	"fmt"
	"regexp"
	"strings"

	"kops/plans"
)

// Audience says who reads an export. It matters only for a name that a spreadsheet would run as a formula.
type Audience string

// The audiences. With ForAnyone, such a name is refused: no way of writing it suits both of the others.
const (
	ForAnyone      Audience = ""
	ForKafka       Audience = "kafka"
	ForSpreadsheet Audience = "spreadsheet"
)

// ParseAudience reads "kafka" or "spreadsheet".
func ParseAudience(text string) (Audience, error) {
	if audience := Audience(strings.ToLower(text)); audience == ForKafka || audience == ForSpreadsheet {
		return audience, nil
	}
	return "", plans.Invalid("%q is neither kafka nor spreadsheet", text)
}

// formulaLike takes in leading apostrophes, so that adding one can always be reversed.
var formulaLike = regexp.MustCompile(`^[\s']*[=+\-@]`)

func unguard(cell string) string {
	if formulaLike.MatchString(cell) {
		return strings.TrimPrefix(cell, "'")
	}
	return cell
}

// EncodeCSV writes a reset's new offsets in Kafka's format, whose short form has no group.
func EncodeCSV(p Plan, short bool, audience Audience) (string, error) {
	var text strings.Builder
	for _, change := range p.Changes {
		names := []string{change.Group, change.Topic}
		if short {
			names = names[1:]
		}
		for _, name := range names {
			cell, err := audience.cell(name)
			if err != nil {
				return "", err
			}
			text.WriteString(cell + ",")
		}
		fmt.Fprintf(&text, "%d,%d\n", change.Partition, change.To.Offset)
	}
	return text.String(), nil
}

func (a Audience) cell(name string) (string, error) {
	if a != ForKafka && formulaLike.MatchString(name) {
		if a == ForAnyone {
			return "", plans.Invalid("a spreadsheet would run the name %q as a formula; pass --export-for spreadsheet to put an apostrophe before it, "+
				"which kops reads back and Kafka's tool does not, or --export-for kafka to write it as it is", name)
		}
		name = "'" + name
	}
	// encoding/csv would not quote a semicolon or a tab, at which some spreadsheets begin a new cell.
	if strings.ContainsAny(name, "\",;|\t\r\n #") {
		return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`, nil
	}
	return name, nil
}
