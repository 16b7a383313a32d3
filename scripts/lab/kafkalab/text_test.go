package kafkalab

import (
	"slices"
	"strings"
	"testing"
)

func TestJavaMajor(t *testing.T) {
	for banner, want := range map[string]int{
		`openjdk version "17.0.15" 2025-04-15`: 17,
		`openjdk version "21" 2023-09-19`:      21,
		`java version "1.8.0_292"`:             8,
		`Unable to locate a Java Runtime.`:     0,
	} {
		if got := javaMajor(banner); got != want {
			t.Errorf("%s: got %d, want %d", banner, got, want)
		}
	}
}

func TestMergeClassLists(t *testing.T) {
	got := mergeClassLists([]string{"a/A id: 0\nb/B id: 1\n", "b/B id: 0\n@lambda-proxy b/B run\nc/Tor"})
	if want := "a/A\nb/B\n@lambda-proxy b/B run\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLastErrorsKeepTheException(t *testing.T) {
	const want = "10:00:01.000 ERROR kafka.Kafka - Exiting\njava.net.BindException: in use"
	if got := lastErrors("10:00:00.000 INFO up\n" + want + "\n\tat Main\n10:00:02.000 INFO down\n"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFindMissing(t *testing.T) {
	lines := "w:1\n" + strings.Repeat("x", 1<<20) + "\nw:3\nw:3\nw:22\n"
	missing, err := findMissing(strings.NewReader(lines), []string{"w:1", "w:2", "w:3"})
	must(t, err)
	if !slices.Equal(missing, []string{"w:2"}) {
		t.Errorf("got %v, want only w:2", missing)
	}
}
