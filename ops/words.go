package ops

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/xrash/smetrics"
)

// Bytes writes a size in decimal units, such as "1.5 GB".
func Bytes(count int64) string { return humanize.Bytes(uint64(max(0, count))) }

// PreciseBytes writes a size to three figures, such as "18.1 TB", for limits and estimates that Bytes would round alike.
func PreciseBytes(count int64) string {
	value, prefix := humanize.ComputeSI(float64(max(0, count)))
	return strconv.FormatFloat(value, 'g', 3+int(value/999.5), 64) + " " + prefix + "B"
}

// Percent writes part as a share of whole, such as "87%".
func Percent(part, whole int64) string {
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(max(1, whole)))
}

// Count writes a number with its noun, such as "1 broker" or "1,200 partitions".
func Count[N int | int64](count N, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(count)) + " " + noun
}

var timeUnits = []struct {
	millis int64
	name   string
}{{86_400_000, "d"}, {3_600_000, "h"}, {60_000, "m"}, {1000, "s"}, {1, "ms"}}

// Span writes a duration in its two largest units, such as "2h 5m".
func Span(d time.Duration) string { return spanOf(d.Round(time.Second).Milliseconds(), 2) }

// ExactSpan writes milliseconds with nothing left out, such as "1d 12h 5ms". They may be more than a time.Duration holds.
func ExactSpan(millis int64) string { return spanOf(millis, len(timeUnits)) }

// spanOf uses at most this many units, counted from the largest that fits.
func spanOf(millis int64, units int) string {
	var parts []string
	for _, unit := range timeUnits {
		if millis >= unit.millis && units > 0 {
			parts = append(parts, fmt.Sprint(millis/unit.millis, unit.name))
			millis %= unit.millis
		}
		if len(parts) > 0 {
			units--
		}
	}
	return cmp.Or(strings.Join(parts, " "), "0s")
}

// Some joins the first few names, and counts the rest.
func Some(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %s more", strings.Join(names[:shown], ", "), humanize.Comma(int64(len(names)-shown)))
}

// DidYouMean returns a clause that offers the nearest of the known names, or "" if none is near.
func DidYouMean(name string, known []string) string {
	const nearEnough = 0.85
	best, bestScore := "", nearEnough
	for _, candidate := range known {
		if score := smetrics.JaroWinkler(strings.ToLower(name), strings.ToLower(candidate), 0.7, 4); score > bestScore {
			best, bestScore = candidate, score
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
