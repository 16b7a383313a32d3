package plans

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"kops/ops"
)

var (
	sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?((?i:[kmgtp]i?b?|b)?)$`)
	// A small b after a capital prefix means bits to many people, and bytes to others.
	bitsPattern     = regexp.MustCompile(`[KMGT]i?b(/s)?$|(?i:bps|bits?(/s)?)$`)
	isoPattern      = regexp.MustCompile(`^p(?:([\d.]+w)?([\d.]+d)?)(?:t([\d.]+h)?([\d.]+m)?([\d.]+s)?)?$`)
	monthsPattern   = regexp.MustCompile(`M([^a-zA-Z]|$)`)
	durationPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([a-z]+) ?`)
)

// ParseSize reads a size with a unit, such as 500GB or 50GiB.
func ParseSize(text string) (int64, error) {
	size, unit, err := parseBytes(text, text)
	if err == nil && unit == "" && size != 0 {
		return 0, Invalid("%q has no unit; write it as %sMB or %sGB, for example", text, text, text)
	}
	return size, err
}

// ParseRate reads a speed such as 50MB/s, bare bytes a second as Kafka takes them, or "none".
func ParseRate(text string) (ops.Rate, error) {
	trimmed := strings.TrimSpace(text)
	if strings.EqualFold(trimmed, "none") || strings.EqualFold(trimmed, "unlimited") {
		return ops.Unlimited, nil
	}
	if strings.HasSuffix(strings.ToLower(trimmed), "/s") {
		trimmed = trimmed[:len(trimmed)-len("/s")]
	}
	rate, _, err := parseBytes(trimmed, text)
	if err == nil && rate == 0 {
		return 0, Invalid("at %q nothing would ever be copied; for no limit, write none", text)
	}
	return ops.Rate(rate), err
}

func parseBytes(number, original string) (size int64, unit string, err error) {
	number = strings.TrimSpace(number)
	if bitsPattern.MatchString(number) {
		return 0, "", Invalid("%q could mean bits or bytes; write bytes with a capital B, such as 50MB", original)
	}
	match := sizePattern.FindStringSubmatch(number)
	if match == nil {
		return 0, "", Invalid("%q is not an amount of data; write it like 50MB or 1.5GiB", original)
	}
	// In floating point, 4.1MB would come to 4,099,999 bytes.
	unitBytes, err := humanize.ParseBytes("1" + match[2])
	exact, isNumber := new(big.Rat).SetString(match[1])
	if err == nil && isNumber {
		exact.Mul(exact, new(big.Rat).SetUint64(unitBytes))
		if count := new(big.Int).Quo(exact.Num(), exact.Denom()); count.IsInt64() {
			return count.Int64(), match[2], nil
		}
	}
	return 0, "", Invalid("%q is too large", original)
}

var durationUnits = map[string]time.Duration{
	"ms": time.Millisecond,
	"s":  time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": 24 * time.Hour, "day": 24 * time.Hour,
	"w": 7 * 24 * time.Hour, "week": 7 * 24 * time.Hour,
}

// ParseDuration reads a length of time such as 90m, 2d, 1h30m or PT1H. It needs a unit, except for 0.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.ToLower(strings.TrimSpace(text))
	if rest == "0" {
		return 0, nil
	}
	if iso := isoPattern.FindStringSubmatch(rest); iso != nil {
		rest = strings.Join(iso[1:], "")
	} else if monthsPattern.MatchString(text) && !strings.HasPrefix(rest, "p") {
		return 0, Invalid("%q could mean minutes or months; write minutes as m, or months in days", text)
	}
	if _, err := strconv.ParseFloat(rest, 64); err == nil {
		return 0, Invalid("%q has no unit; write it as %sm, %sh or %sd, for example", text, rest, rest, rest)
	}
	var total float64
	for first := true; first || rest != ""; first = false {
		match := durationPattern.FindStringSubmatch(rest)
		if match == nil {
			return 0, Invalid("%q is not a length of time; write it like 90m, 2d or PT1H", text)
		}
		unit, known := durationUnits[match[2]]
		if !known {
			unit, known = durationUnits[strings.TrimSuffix(match[2], "s")]
		}
		count, err := strconv.ParseFloat(match[1], 64)
		if !known || err != nil {
			return 0, Invalid("%q has the unknown unit %q; use ms, s, m, h, d or w", text, match[2])
		}
		total, rest = total+count*float64(unit), rest[len(match[0]):]
	}
	if total >= math.MaxInt64 {
		return 0, Invalid("%q is too long", text)
	}
	return time.Duration(math.Round(total)), nil
}

// ParseBrokers reads broker ids such as "4,5" or "1-3".
func ParseBrokers(lists ...string) ([]ops.BrokerID, error) {
	var ids []ops.BrokerID
	seen := map[ops.BrokerID]bool{}
	for _, word := range SplitList(lists...) {
		low, high, isRange := strings.Cut(word, "-")
		if !isRange {
			high = low
		}
		first, firstErr := strconv.ParseInt(low, 10, 32)
		last, lastErr := strconv.ParseInt(high, 10, 32)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, Invalid("%q is not a broker id; write ids like 4,5 or 1-3", word)
		}
		if int64(len(ids))+last-first >= MaxBrokers {
			return nil, Invalid("%q makes more than the limit of %d brokers", word, MaxBrokers)
		}
		for n := first; n <= last; n++ {
			if id := ops.BrokerID(n); !seen[id] {
				seen[id], ids = true, append(ids, id)
			}
		}
	}
	return ids, nil
}

// SplitList splits names that are separated by commas or spaces.
func SplitList(lists ...string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(lists, " "), ",", " "))
}

// ParseNumber reads a whole number in decimal, which may be negative.
func ParseNumber(text string) (int64, error) {
	return parseBetween(text, math.MinInt64, math.MaxInt64, "")
}

// ParseWhole reads a whole number of 0 or more.
func ParseWhole(text string) (int64, error) {
	return parseBetween(text, 0, math.MaxInt64, " of 0 or more")
}

// ParseCount reads a whole number of 1 or more.
func ParseCount(text string) (int, error) {
	count, err := parseBetween(text, 1, math.MaxInt32, " of 1 or more")
	return int(count), err
}

func parseBetween(text string, least, most int64, bound string) (int64, error) {
	number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || number < least || number > most {
		return 0, Invalid("%q is not a whole number%s in plain digits", text, bound)
	}
	return number, nil
}
