package plans

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"kops/ops"
)

func TestAmountsOfData(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for unit, size := range map[string]int64{"B": 1, "kB": 1e3, "k": 1e3, "MB": 1e6, " mb": 1e6, "MiB": 1 << 20, "G": 1e9, "GiB": 1 << 30, " TB": 1e12} {
		for range 50 {
			count := 1 + random.Int64N(5000)
			wantEqual(t, valueOf(ParseSize(fmt.Sprint(count, unit)))(t), count*size)
			wantEqual(t, valueOf(ParseRate(fmt.Sprint(count, unit, "/s")))(t), ops.Rate(count*size))
		}
	}
	for text, want := range map[string]ops.Rate{"1.5GiB": 3 << 29, "4.1MB/s": 4_100_000, "None": ops.Unlimited, "010": 10, "9007199254740993": 1<<53 + 1} {
		wantEqual(t, valueOf(ParseRate(text))(t), want)
	}
	for text, want := range map[string]string{
		"50Mb/s": "bits or bytes", "1Gbps": "bits or bytes", "0": "nothing would ever be copied", "1,5GB": "not an amount",
		"-1": "not an amount", "1e6": "not an amount", "": "not an amount", "99999PB": "too large",
	} {
		_, err := ParseRate(text)
		wantRefusal(t, err, want)
	}
	_, err := ParseSize("500")
	wantRefusal(t, err, "has no unit")
}

func TestLengthsOfTime(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 200 {
		d, h, m, s := random.IntN(400), random.IntN(24), random.IntN(60), random.IntN(60)
		for _, form := range []string{"%dd%dh%dm%ds", "%d days %d hours %d min %d secs", "P%dDT%dH%dM%dS"} {
			wantEqual(t, valueOf(ParseDuration(fmt.Sprintf(form, d, h, m, s)))(t), time.Duration(((d*24+h)*60+m)*60+s)*time.Second)
		}
	}
	for text, want := range map[string]time.Duration{"0": 0, "1.5h": 90 * time.Minute, "250ms": time.Second / 4, "2W": 14 * 24 * time.Hour} {
		wantEqual(t, valueOf(ParseDuration(text))(t), want)
	}
	for text, want := range map[string]string{
		"90": "has no unit", "3M": "minutes or months", "1M 2d": "minutes or months", "P1M": "not a length", "P": "not a length", "1y": "unknown unit",
		"-1h": "not a length", "1h30": "not a length", "1,5h": "not a length", "999999d": "too long",
	} {
		_, err := ParseDuration(text)
		wantRefusal(t, err, want)
	}
}

func TestBrokerLists(t *testing.T) {
	wantEqual(t, valueOf(ParseBrokers("7, 1-3", "2 0,"))(t), []ops.BrokerID{7, 1, 2, 3, 0})
	wantEqual(t, len(valueOf(ParseBrokers("1-5000"))(t)), MaxBrokers)
	for text, want := range map[string]string{"3-1": "not a broker id", "-1": "not a broker id", "4294967297": "not a broker id", "0-5000": "limit of 5000"} {
		_, err := ParseBrokers(text)
		wantRefusal(t, err, want)
	}
}

// FuzzUnits expects whatever is accepted to be in range, and to read the same once it is written plainly.
func FuzzUnits(f *testing.F) {
	for _, seed := range []string{"1.5GiB", "50MB/s", "none", "1h30m", "P1DT2H", "1-3,5", "2027-01-02T15:04:05.5+01:00", "13/01/2027 3:04 PM"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := ParseSize(text); !isRefused(t, err) {
			wantEqual(t, valueOf(ParseSize(fmt.Sprint(size, "B")))(t), size)
		}
		if rate, err := ParseRate(text); !isRefused(t, err) {
			wantEqual(t, valueOf(ParseRate(*rate.Value()))(t), rate)
		}
		if length, err := ParseDuration(text); !isRefused(t, err) {
			length = length.Truncate(time.Second)
			wantEqual(t, valueOf(ParseDuration(length.String()))(t).Round(time.Second), length)
		}
		if ids, err := ParseBrokers(text); !isRefused(t, err) && len(ids) > 0 {
			wantEqual(t, valueOf(ParseBrokers(ops.JoinBrokers(ids)))(t), ids)
		}
		if at, err := ParseTime(text); !isRefused(t, err) {
			wantEqual(t, valueOf(ParseTime(ShowTime(at)))(t).UnixMilli(), at.UnixMilli())
		}
	})
}
