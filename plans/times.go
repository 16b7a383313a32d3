package plans

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const timeExamples = "write it like 2027-01-02 15:04, or 2027-01-02T15:04:05+01:00"

var (
	timePattern = regexp.MustCompile(`^(\d{1,4})[-/.](\d{1,2})[-/.](\d{1,4})` +
		`(?:(?:T|,? )(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?(?: ?([AP]M))?)? ?(.*)$`)
	// Go and date(1) follow the offset with the zone's abbreviation, which adds nothing.
	zonePattern = regexp.MustCompile(`^(?:UTC|GMT)?([+-])(\d\d?)(?::?(\d\d))?(?: [A-Z]{3,5})?$`)
)

// ParseTime reads a moment as people type it: RFC 3339, Kafka's form, a date
// and a time, or a date alone. With no zone it is UTC; otherwise it keeps the
// zone that was typed. A date that could be read two ways is refused.
func ParseTime(text string) (time.Time, error) {
	match := timePattern.FindStringSubmatch(strings.ToUpper(strings.Join(strings.Fields(text), " ")))
	if match == nil {
		return time.Time{}, Invalid("%q is not a time; %s", text, timeExamples)
	}
	year, month, day, err := orderDate(text, match[1], match[2], match[3])
	if err != nil {
		return time.Time{}, err
	}
	zone, err := parseZone(text, match[9])
	if err != nil {
		return time.Time{}, err
	}
	hour, minute, second := digits(match[4]), digits(match[5]), digits(match[6])
	if half := match[8]; half != "" {
		if hour < 1 || hour > 12 {
			return time.Time{}, Invalid("%q mixes the 24-hour clock with %s", text, half)
		}
		if hour %= 12; half == "PM" {
			hour += 12
		}
	}
	at := time.Date(year, time.Month(month), day, hour, minute, second, digits((match[7] + "000000000")[:9]), zone)
	// time.Date would turn 30 February into a day in March.
	if int(at.Month()) != month || at.Day() != day || hour > 23 || minute > 59 || second > 59 {
		return time.Time{}, Invalid("%q is not on the calendar or the clock; %s", text, timeExamples)
	}
	return at, nil
}

// ShowTime writes a moment with its zone, in a form that ParseTime reads back.
func ShowTime(at time.Time) string {
	if _, offset := at.Zone(); offset == 0 {
		return at.Format("2006-01-02 15:04:05.999 UTC")
	}
	return at.Format("2006-01-02 15:04:05.999 -07:00")
}

func orderDate(text, first, middle, last string) (year, month, day int, err error) {
	a, b, c := digits(first), digits(middle), digits(last)
	switch {
	case len(first) == 4 && len(last) <= 2:
		return a, b, c, nil
	case len(last) != 4:
		return 0, 0, 0, Invalid("%q needs a year of four digits; %s", text, timeExamples)
	case a > 12 || a == b:
		return c, b, a, nil
	case b > 12:
		return c, a, b, nil
	}
	iso := func(month, day int) string { return fmt.Sprintf("%04d-%02d-%02d", c, month, day) }
	return 0, 0, 0, Invalid("%q could be day/month or month/day; write %s or %s", text, iso(b, a), iso(a, b))
}

func parseZone(text, zone string) (*time.Location, error) {
	if zone == "" || zone == "Z" || zone == "UTC" || zone == "GMT" {
		return time.UTC, nil
	}
	match := zonePattern.FindStringSubmatch(zone)
	if match == nil || digits(match[2]) > 18 || digits(match[3]) > 59 {
		// Abbreviations such as CST and IST each name several zones.
		return nil, Invalid("%q ends in %q, which is not UTC or an offset such as +01:00; %s", text, zone, timeExamples)
	}
	seconds := digits(match[2])*3600 + digits(match[3])*60
	if match[1] == "-" {
		seconds = -seconds
	}
	return time.FixedZone("", seconds), nil
}

// digits reads a few digits that a pattern has matched. None is zero.
func digits(text string) int {
	number, _ := strconv.Atoi(text)
	return number
}
