package offsets

import (
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"kops/ops"
)

func clusterOf(topic string, logs []ops.Partition, groups ...ops.Group) *ops.Snapshot {
	s := &ops.Snapshot{Asked: ops.PartGroups | ops.PartOffsets, Topics: []*ops.Topic{{Name: topic, Partitions: logs}}, Groups: groups}
	s.Sort()
	return s
}

func TestPlansStayInTheLogAndSayWhy(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	key := ops.TopicPartition{Topic: "t"}
	for range 5000 {
		start := random.Int64N(20)
		log, from := ops.Partition{StartOffset: start, EndOffset: start + random.Int64N(20)}, random.Int64N(50)
		s := clusterOf("t", []ops.Partition{log}, ops.Group{Name: "g", Offsets: map[ops.TopicPartition]ops.Commit{key: {Offset: from}}})
		number := []int64{random.Int64N(100) - 50, math.MaxInt64, math.MinInt64}[random.IntN(6)%4%3]
		request := Request{Groups: []string{"g"}, Mode: []Mode{ToOffset, ShiftBy}[random.IntN(2)], Number: number}
		asked := float64(number)
		if request.Mode == ShiftBy {
			asked += float64(from)
		}
		plan, err := Select(s, request, nil)
		if err != nil || plan.Resolve(s, request, nil) != nil {
			t.Fatal(err)
		}
		want := int64(min(max(asked, float64(log.StartOffset)), float64(log.EndOffset)))
		row := plan.Effect(s).Rows[0]
		if *row.New != want || (row.Note != "") != (float64(want) != asked) || from-row.Replayed+row.Skipped != want || *row.LagAfter != log.EndOffset-want {
			t.Fatalf("%+v from %d in %+v gave %+v at %d", request, from, log, row, *row.New)
		}
	}
}

func TestALateTimeGoesToTheEnd(t *testing.T) {
	s := clusterOf("t", []ops.Partition{{EndOffset: 18}}, ops.Group{Name: "g", Offsets: map[ops.TopicPartition]ops.Commit{{Topic: "t"}: {Offset: 13}}})
	request := Request{Groups: []string{"g"}, Mode: ToDatetime}
	plan, err := Select(s, request, nil)
	if err != nil || plan.Resolve(s, request, nil) != nil {
		t.Fatal(err)
	}
	if row := plan.Effect(s).Rows[0]; *row.New != 18 || row.Skipped != 5 || row.Note != NoLaterRecord {
		t.Fatalf("the row is %+v", row)
	}
}

func listingOf(text string, s *ops.Snapshot, named ...string) (Listing, error) {
	file, err := ParseCSV("f.csv", []byte(text))
	if err != nil {
		return nil, err
	}
	return file.Listing(s, named)
}

func TestSpreadsheetFilesReadLikeCleanOnes(t *testing.T) {
	s := clusterOf("t", []ops.Partition{{ID: 0}, {ID: 1}})
	want := Listing{"g": {{Topic: "t"}: {Commit: ops.Commit{Offset: 5}}, {Topic: "t", Partition: 1}: {Commit: ops.Commit{Offset: 70}}}}
	for _, text := range []string{
		"t,0,5\nt,1,70", ",t,0,5\n,t,1,70", "g,t,0,5\r\ng,t,1,70\r\n", "t,0,5\rt,1,70\r", "t\t0\t5\nt\t1\t70\n",
		"sep=;\nGroup;Topic;Partition;Offset\n;;;\ng;t;0;5,00\n\ng;t;1;70;;\n",
		"\"g\",\"t\",\"0\",\"5\"\n g , t , 1 , 70.0 \n",
		"Replay plan,,\n\nNew offset,Partition,Topic,Offset\n5,0,t,1\n70,1,t,2\n70,1,t,2\n",
	} {
		if got, err := listingOf(text, s, "g"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"":                                    "f.csv is empty",
		"t,0,5\n\nt,1,1.2E+11":                "f.csv:3: the offset",
		"t;0;1.000":                           "f.csv:1: the offset",
		"t,0,5\nt,1,1,000":                    "f.csv:2: the row has 4 cells",
		"t,0\nt,1,5":                          "f.csv:1: the row has 2 cells",
		"t,0,5\nt,1,":                         "f.csv:2: the row has 2 cells",
		"t,0,5\nt,0,6":                        "f.csv:2: t-0 is given offset 6 here, and 5 on line 1",
		"g,t,0,5\nG,t,1,5":                    `f.csv:2: the row is for group "G"`,
		strings.Repeat(",", 70_000):           "f.csv has a row of more than the limit",
		"t,0,-1":                              "f.csv:1: the offset -1 is negative",
		"t,2,5":                               "f.csv:1: topic t has no partition 2",
		"t,0,5\n\"t,1,5":                      "f.csv:2: ",
		"u,0,5":                               `f.csv:1: topic "u" does not exist`,
		"topic,partition,lag\nt,0,5":          "f.csv:1: the header has no column called offset",
		"app,topic,partition,offset\nh,t,0,5": "f.csv:1: if the column",
		"topic,partition,offset,app\nt,0,5,h": "f.csv:1: if the column",
	} {
		if _, err := listingOf(text, s, "g"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestExportsReadBackAndHoldNoFormula(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	letters := []rune("=+-@' \t\n\",;|aé")
	for range 3000 {
		var name string
		for range random.IntN(4) {
			name += string(letters[random.IntN(len(letters))])
		}
		name += "g"
		s := clusterOf("-t", []ops.Partition{{}}, ops.Group{Name: name})
		plan := Plan{Changes: []Change{{CommitOffset: ops.CommitOffset{Group: name,
			TopicPartition: ops.TopicPartition{Topic: "-t"}, To: &ops.Commit{Offset: 3}}}}}
		if _, err := EncodeCSV(plan, true, ForAnyone); err == nil {
			t.Fatal("a topic that begins with a minus was exported")
		}
		for _, audience := range []Audience{ForKafka, ForSpreadsheet} {
			text, _ := EncodeCSV(plan, false, audience)
			if listing, err := listingOf(text, s); err != nil || listing[name][ops.TopicPartition{Topic: "-t"}].Offset != 3 {
				t.Fatalf("%q gave %v, %v", text, listing, err)
			}
			lines, _, _ := splitAt(',', []byte(text))
			if cell := lines[0].cells[0]; (audience == ForKafka && cell != name) ||
				(audience == ForSpreadsheet && strings.ContainsAny(strings.TrimSpace(cell)[:1], "=+-@")) {
				t.Fatalf("%q is written for %s as %q", name, audience, text)
			}
		}
	}
}

func TestCheckpointsThatAreDeletedOrUnreadable(t *testing.T) {
	key, value := "\x00\x01g\x00\x01t\x00\x00\x00\x00", "\x00\x00"+strings.Repeat("\x00", 15)+"\x07\x00\x00"
	listing := Listing{}
	if err := listing.AddCheckpoint(ops.Record{Key: []byte(key), Value: []byte(value)}); err != nil ||
		listing["g"][ops.TopicPartition{Topic: "t"}].Offset != 7 {
		t.Fatal(listing, err)
	}
	if err := listing.AddCheckpoint(ops.Record{Key: []byte(key)}); err != nil || len(listing["g"]) != 0 {
		t.Fatal(listing, err)
	}
	for _, record := range [][2]string{{"other", value}, {key, value[:12]}, {key, "\x00\x01" + value[2:]}} {
		if listing.AddCheckpoint(ops.Record{Key: []byte(record[0]), Value: []byte(record[1])}) == nil {
			t.Errorf("%q was read", record)
		}
	}
}
