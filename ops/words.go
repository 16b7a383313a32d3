package ops

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/xrash/smetrics"
)

// Bytes writes a size in decimal units, such as "1.5 GB".
func Bytes(count int64) string { return humanize.Bytes(uint64(max(0, count))) }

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

// Span writes a duration in its two largest units, such as "2h 5m".
func Span(d time.Duration) string {
	units := []struct {
		size time.Duration
		name string
	}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}}
	d = d.Round(time.Second)
	for i, unit := range units {
		if d < unit.size {
			continue
		}
		text := fmt.Sprintf("%d%s", d/unit.size, unit.name)
		if i+1 < len(units) && d%unit.size >= units[i+1].size {
			text += fmt.Sprintf(" %d%s", d%unit.size/units[i+1].size, units[i+1].name)
		}
		return text
	}
	return "0s"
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
