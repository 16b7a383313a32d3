package plans

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestParseTime(t *testing.T) {
	for text, want := range map[string]string{
		"2027-01-02T15:04:05Z":          "2027-01-02 15:04:05 UTC",
		"2027-01-02T15:04:05.250":       "2027-01-02 15:04:05.25 UTC",
		"2027-01-02T15:04:05.000+01":    "2027-01-02 15:04:05 +01:00",
		"2027-01-02T15:04:05.000-0530":  "2027-01-02 15:04:05 -05:30",
		"2027-01-02t15:04:05+01:00":     "2027-01-02 15:04:05 +01:00",
		"2027-01-02 15:04:05,123":       "2027-01-02 15:04:05.123 UTC",
		"2027-01-02 15:04:05 +0100 CET": "2027-01-02 15:04:05 +01:00",
		" 2027-01-02  15:04 utc ":       "2027-01-02 15:04:00 UTC",
		"2027-01-02":                    "2027-01-02 00:00:00 UTC",
		"2027/1/2 12:30 am":             "2027-01-02 00:30:00 UTC",
		"25.01.2027 3:04 PM":            "2027-01-25 15:04:00 UTC",
		"01/25/2027":                    "2027-01-25 00:00:00 UTC",
	} {
		if at, err := ParseTime(text); err != nil || ShowTime(at) != want {
			t.Errorf("%q gave %s, %v; want %s", text, ShowTime(at), err, want)
		}
	}
	for text, want := range map[string]string{
		"01/02/2027":           "2027-02-01 or 2027-01-02",
		"01/02/27":             "four digits",
		"2027-02-30":           "calendar",
		"2027-01-02 15:61":     "clock",
		"2027-01-02 15:04 PM":  "24-hour",
		"2027-01-02 15:04 CST": "offset",
		"2027-01-02 15":        "offset",
		"1798902245":           "not a time",
		"":                     "not a time",
	} {
		if _, err := ParseTime(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want an error with %q", text, err, want)
		}
	}
}

func TestParseTimeReadsWhatIsWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		at := time.UnixMilli(random.Int64N(4e12)).In(time.FixedZone("", (random.IntN(97)-48)*900))
		for _, text := range []string{ShowTime(at), at.Format(time.RFC3339Nano), at.Format("2006-01-02T15:04:05.000-0700")} {
			if got, err := ParseTime(text); err != nil || !got.Equal(at) || ShowTime(got) != ShowTime(at) {
				t.Fatalf("%q gave %v, %v", text, got, err)
			}
		}
	}
}
