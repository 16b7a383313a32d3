package plans

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"kops/ops"
)

const (
	currentPlacement = `{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[1,2],"log_dirs":["any","any"]}]}`
	proposal         = `{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[3,0],"log_dirs":["any","any"]}]}`
	generated        = currentHeading + "\n" + currentPlacement + "\n\n" + proposedHeading + "\n" + proposal + "\n"
)

func someBrokers(random *rand.Rand, among int) (ids []ops.BrokerID) {
	for _, id := range random.Perm(among)[:1+random.IntN(among)] {
		ids = append(ids, ops.BrokerID(id))
	}
	return ids
}

func TestReassignmentsRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		plan := Reassignment{ClusterID: []string{"", "null"}[random.IntN(2)], Moves: []ops.Move{}}
		for i := range random.Int32N(6) {
			move := ops.Move{TopicPartition: ops.TopicPartition{Topic: fmt.Sprint("t.", random.IntN(3)), Partition: i}, To: someBrokers(random, 5)}
			if random.IntN(2) == 0 {
				move.From, move.TopicID, move.ChangesFactor = someBrokers(random, 5), "id", random.IntN(2) == 0
			}
			if random.IntN(3) == 0 {
				move.LogDirs = append(slices.Repeat([]string{ops.AnyDir}, len(move.To)-1), `D:\kafka "é"`)
			}
			plan.Moves = append(plan.Moves, move)
		}
		wantEqual(t, valueOf(ParseReassignment("f", valueOf(plan.Encode())(t)))(t), plan)
	}
}

func TestPlansAsPeopleSaveThem(t *testing.T) {
	want := Reassignment{Moves: []ops.Move{{TopicPartition: ops.TopicPartition{Topic: "t"}, To: []ops.BrokerID{3, 0}}}}
	for _, text := range []string{
		proposal + "\n", generated, proposedHeading + "\n" + proposal,
		"$ kafka-reassign-partitions.sh --generate\nWarning: {deprecated}\n" + generated + "$ ",
		`{"partitions":[{"replicas":[3,0],"log_dirs":null,"partition":0,"topic":"t"}]}`,
	} {
		for _, saved := range append(asWindowsSaves(t, text), text) {
			wantEqual(t, valueOf(ReadReassignment(fileOf(t, saved)))(t), want)
		}
	}
}

func TestMistakesInPlansAreNamed(t *testing.T) {
	entry := func(keys string) string { return `{"partitions":[{"topic":"t","partition":0,` + keys + `}]}` }
	for text, want := range map[string]string{
		"":                                           "f is empty",
		"[]":                                         "the document must be an object",
		currentHeading + "\n" + currentPlacement:     "and no proposal",
		generated + generated:                        "f:7:14: more partitions follow",
		generated[:len(generated)-9]:                 "the file ends in the middle of a value",
		proposedHeading + "\n$ ":                     "a plan should follow here",
		currentPlacement + "\n" + proposal:           "f:2:1: not valid JSON",
		entry(`"replicas":[1,null]`):                 "partitions/0/replicas/1 is null",
		entry(`"replicas":[1,2.0]`):                  "partitions/0/replicas/1 must be a whole number",
		entry(`"replicas":[4294967297]`):             "must be a whole number in range",
		entry(`"replicas":"1,2"`):                    "partitions/0/replicas must be a list",
		entry(`"replicas":[1],"replicas":[2]`):       "duplicate",
		entry(`"replicas":[1,1]`):                    "lists broker 1 twice",
		entry(`"replicas":[]`):                       "has no replicas",
		entry(`"replicas":[1],"from_replicas":[]`):   "has an empty from_replicas",
		entry(`"replicas":[1],"log_dirs":["a","b"]`): "has 2 log_dirs for 1 replicas",
	} {
		_, err := ParseReassignment("f", []byte(text))
		wantRefusal(t, err, want)
	}
}

func FuzzReassignment(f *testing.F) {
	f.Add(version1(f, "reassignment.json"))
	f.Add([]byte(generated))
	f.Fuzz(func(t *testing.T, text []byte) {
		if plan, err := ParseReassignment("f", text); !isRefused(t, err) {
			wantEqual(t, valueOf(ParseReassignment("f", valueOf(plan.Encode())(t)))(t), plan)
		}
	})
}

func FuzzTopicsToMove(f *testing.F) {
	f.Add([]byte(`{"version":1,"topics":[{"topic":"orders"},{"topic":"clicks"}]}`))
	f.Add([]byte(`{"topics":[{},null]}`))
	f.Add([]byte(`{"topics":[{"topic":null}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		// No names at all would mean every topic.
		if names, err := parseTopicsToMove("f", text); !isRefused(t, err) && (len(names) == 0 || slices.Contains(names, "")) {
			t.Fatalf("it reads as %q", names)
		}
	})
}
