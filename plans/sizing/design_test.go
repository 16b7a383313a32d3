package sizing

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestWorkedExample(t *testing.T) {
	d, err := Plan(Load{Throughput: 40e6, ProducerRate: 8e6, ConsumerRate: 4e6, RecordTime: 2 * time.Second})
	if err != nil || d.ProducerBound != 5 || d.ConsumerBound != 10 || d.Binding != "consumer" ||
		d.Partitions != 24 || d.MaxPollRecords != 75 || d.Consumers != 15 {
		t.Fatalf("got %+v, %v", d, err)
	}
	if want := int64(40e6 * 4 * 86400 * 3); d.StorageBytes != want {
		t.Errorf("the storage is %d, want %d", d.StorageBytes, want)
	}
}

func TestAPollIntervalPastKafkasLimitIsRefused(t *testing.T) {
	const month = 30 * 24 * time.Hour
	for _, load := range []Load{{Throughput: 40e6, PollInterval: month}, {Throughput: 40e6, RecordTime: month}} {
		if d, err := Plan(load); err == nil {
			t.Errorf("%+v gives max.poll.interval.ms=%d", load, d.PollIntervalMs)
		}
	}
}

func TestEveryDesignCarriesItsLoad(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		load := Load{
			Throughput: 1 + random.Int64N(2e9), ProducerRate: 1e5 + random.Int64N(5e7), ConsumerRate: 1e5 + random.Int64N(5e7),
			RecordTime: 1 + time.Duration(random.Int64N(int64(400*time.Second))>>random.IntN(20)), Keys: 1 + random.Int64N(3000),
		}
		d, err := Plan(load)
		hot := slices.ContainsFunc(d.Warnings, func(warning string) bool { return strings.HasPrefix(warning, "Hot") })
		switch {
		case err != nil:
			t.Fatal(err)
		case d.Partitions*min(load.ProducerRate, load.ConsumerRate) < 2*load.Throughput || d.Partitions%6 != 0,
			d.Consumers > d.Partitions || d.Consumers*load.ConsumerRate < load.Throughput,
			d.MaxPollRecords < 1 || 2*time.Duration(d.MaxPollRecords)*load.RecordTime > time.Duration(d.PollIntervalMs)*time.Millisecond,
			hot != (load.Keys < 10*d.Partitions):
			t.Fatalf("%+v gives %+v", load, d)
		}
	}
}
