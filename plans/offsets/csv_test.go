package offsets

import (
	"errors"
	"strings"
	"testing"

	"kops/ops"
	"kops/plans"
)

func TestTooManyRowsAreRefused(t *testing.T) {
	_, err := ParseCSV("f.csv", []byte(strings.Repeat("t,0,5\n", plans.MaxPartitions+2)))
	if err == nil || !strings.Contains(err.Error(), "more than the limit of 2,000,000 rows") {
		t.Fatalf("got error %v", err)
	}
}

func TestTwoColumnsOfOffsetsAreRefused(t *testing.T) {
	_, err := ParseCSV("f.csv", []byte("Topic,Partition,Offset,Offset 2\nt,0,5,9\n"))
	if err == nil || !strings.Contains(err.Error(), "f.csv:1: more than one column is called offset") {
		t.Fatalf("got error %v", err)
	}
}

// FuzzCSV exports whatever it has read, and expects to read the same from that.
func FuzzCSV(f *testing.F) {
	for _, seed := range []string{"t,0,5\nt,1,70", "sep=;\nGroup;Topic;Partition;Offset\n;;;\n\"a;b\";t;0;5,00\r\n",
		"Title\n\n\tg\t'-t\t1\t2\n", "t,0,5\n,0,5"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := ParseCSV("f.csv", text)
		if _, isInput := errors.AsType[plans.InputError](err); isInput {
			return
		} else if err != nil || len(file.entries) == 0 {
			t.Fatalf("it has %d rows, and error %v", len(file.entries), err)
		}
		var plan Plan
		for _, row := range file.entries {
			if row.key.Topic == "" || row.key.Partition < 0 || row.offset < 0 {
				t.Fatalf("a row reads as %+v", row)
			}
			// No topic's name has a space or a line break in it.
			if strings.ContainsAny(row.key.Topic, " \r\n") || strings.Contains(row.group, "\r") {
				return
			}
			plan.Changes = append(plan.Changes,
				Change{CommitOffset: ops.CommitOffset{Group: row.group, TopicPartition: row.key, To: &ops.Commit{Offset: row.offset}}})
		}
		exported, err := EncodeCSV(plan, file.entries[0].group == "", ForSpreadsheet)
		again, readErr := ParseCSV("again.csv", []byte(exported))
		if err != nil || readErr != nil || len(again.entries) != len(file.entries) {
			t.Fatalf("%q reads back as %+v (%v, %v)", exported, again, err, readErr)
		}
		for i, row := range again.entries {
			if want := file.entries[i]; unguard(row.group) != want.group || row.key != want.key || row.offset != want.offset {
				t.Fatalf("%+v reads back as %+v", want, row)
			}
		}
	})
}
