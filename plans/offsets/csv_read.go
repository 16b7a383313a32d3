package offsets

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"kops/ops"
	"kops/plans"
)

// File is an offsets file that has been read, and not yet set against a cluster.
type File struct {
	name    string
	entries []entry
}

type entry struct {
	line int
	// group is empty in the short form.
	group  string
	key    ops.TopicPartition
	offset int64
}

type line struct {
	number int
	cells  []string
}

// columns holds each field's place in a row. The short form has a group of -1.
type columns struct{ group, topic, partition, offset, count int }

const fileForms = "topic,partition,offset or group,topic,partition,offset"

// ParseCSV reads Kafka's offsets file, as its tool writes it or as a spreadsheet saves it.
func ParseCSV(name string, text []byte) (File, error) {
	lines, err := splitLines(name, text)
	if err != nil {
		return File{}, err
	}
	layout, lines, err := findColumns(name, withoutMargin(lines))
	if err != nil {
		return File{}, err
	}
	file := File{name: name}
	for _, line := range lines {
		entry, err := layout.read(line)
		if err != nil {
			return File{}, plans.Invalid("%s:%d: %w", name, line.number, err)
		}
		file.entries = append(file.entries, entry)
	}
	return file, nil
}

const longestRowBytes = 64 << 10

// splitLines takes the separator that makes the most rows of three cells or more.
func splitLines(name string, text []byte) (best []line, err error) {
	if !bytes.ContainsRune(text, '\n') {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	// One line more than the limit leaves room for a header.
	if bytes.Count(text, []byte("\n")) > plans.MaxPartitions+1 {
		return nil, plans.Invalid("%s has more than the limit of %s", name, ops.Count(plans.MaxPartitions, "row"))
	}
	for line := range bytes.Lines(text) {
		if len(line) > longestRowBytes {
			return nil, plans.Invalid("%s has a row of more than the limit of 64 KiB", name)
		}
	}
	mostRows := -1
	for _, separator := range ",;\t|" {
		lines, rows, splitErr := splitAt(separator, text)
		if rows > mostRows {
			best, mostRows, err = lines, rows, splitErr
		}
	}
	if problem, ok := errors.AsType[*csv.ParseError](err); ok {
		return nil, plans.Invalid("%s:%d: %w", name, problem.StartLine, problem.Err)
	}
	return best, err
}

func splitAt(separator rune, text []byte) (lines []line, rows int, err error) {
	if !bytes.ContainsRune(text, separator) && separator != ',' {
		return nil, 0, nil
	}
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return lines, rows, nil
		} else if err != nil {
			return lines, rows, err
		}
		for len(cells) > 0 && strings.TrimSpace(cells[len(cells)-1]) == "" {
			cells = cells[:len(cells)-1]
		}
		// Excel's hint of the separator is no row.
		if number, _ := reader.FieldPos(0); len(cells) > 1 || (len(cells) == 1 && !strings.HasPrefix(cells[0], "sep=")) {
			lines = append(lines, line{number, slices.Clone(cells)})
		}
		if len(cells) >= 3 {
			rows++
		}
	}
}

// withoutMargin drops the empty columns to the left of a table.
func withoutMargin(lines []line) []line {
	for len(lines) > 0 && !slices.ContainsFunc(lines, func(l line) bool { return strings.TrimSpace(l.cells[0]) != "" }) {
		for i := range lines {
			lines[i].cells = lines[i].cells[1:]
		}
	}
	return lines
}

var (
	notLetters  = regexp.MustCompile(`[^a-z]`)
	knownColumn = regexp.MustCompile(`(?i)topic|partition|offset|lag|note|comment|^\s*$`)
)

// findColumns reads the header, under any title, or else goes by the width of the first row.
func findColumns(name string, lines []line) (columns, []line, error) {
	first := slices.IndexFunc(lines, func(l line) bool { return len(l.cells) >= 3 })
	if first < 0 && len(lines) > 0 {
		return columns{}, nil, plans.Invalid("%s:%d: a row must be %s", name, lines[0].number, fileForms)
	} else if first < 0 {
		return columns{}, nil, plans.Invalid("%s is empty; it needs rows of %s", name, fileForms)
	}
	var titles []string
	for _, cell := range lines[first].cells {
		titles = append(titles, notLetters.ReplaceAllString(strings.ToLower(cell), ""))
	}
	find := func(names ...string) int {
		return slices.IndexFunc(titles, func(title string) bool { return slices.Contains(names, title) })
	}
	named := columns{find("group", "groupid", "consumergroup"), find("topic", "topicname"), find("partition", "partitionid"), find("newoffset"), len(titles)}
	if named.offset < 0 {
		named.offset = find("offset")
	}
	used := []int{named.group, named.topic, named.partition, named.offset}
	repeated := slices.IndexFunc(used, func(place int) bool { return place >= 0 && slices.Contains(titles[place+1:], titles[place]) })
	unknown := slices.IndexFunc(lines[first].cells, func(cell string) bool { return !knownColumn.MatchString(cell) })
	switch header := lines[first].number; {
	case named.topic < 0 || named.partition < 0:
	case named.offset < 0:
		return columns{}, nil, plans.Invalid("%s:%d: the header has no column called offset", name, header)
	case repeated >= 0:
		return columns{}, nil, plans.Invalid("%s:%d: more than one column is called %s; keep the one that is meant", name, header, titles[used[repeated]])
	case named.group < 0 && unknown >= 0:
		// Passing over it could give one group the rows of another.
		return columns{}, nil,
			plans.Invalid("%s:%d: if the column %q holds groups, call it group; otherwise remove it", name, header, lines[first].cells[unknown])
	case first == len(lines)-1:
		return columns{}, nil, plans.Invalid("%s:%d: there are no rows under the header", name, header)
	default:
		return named, lines[first+1:], nil
	}
	if len(titles) == 3 {
		return columns{-1, 0, 1, 2, 3}, lines, nil
	}
	return columns{0, 1, 2, 3, 4}, lines, nil
}

// A spreadsheet may show 42 as 42.00. Three zeros could be a thousand.
var zeroFraction = regexp.MustCompile(`[.,]00?$`)

func (c columns) read(l line) (entry, error) {
	if len(l.cells) > c.count || len(l.cells) <= max(c.group, c.topic, c.partition, c.offset) {
		return entry{}, plans.Invalid("the row has %s, and needs %d; rows are %s", ops.Count(len(l.cells), "cell"), c.count, fileForms)
	}
	number := func(place int) (int64, error) {
		return plans.ParseNumber(zeroFraction.ReplaceAllString(strings.TrimSpace(l.cells[place]), ""))
	}
	partition, err := number(c.partition)
	if err != nil || partition < 0 || partition > math.MaxInt32 {
		return entry{}, plans.Invalid("%q is not a partition number; rows are %s", l.cells[c.partition], fileForms)
	}
	read := entry{line: l.number, key: ops.TopicPartition{Topic: unguard(strings.TrimSpace(l.cells[c.topic])), Partition: int32(partition)}}
	if read.key.Topic == "" {
		return entry{}, plans.Invalid("the row names no topic; if it is a total, remove it")
	}
	if read.offset, err = number(c.offset); err != nil {
		return entry{}, plans.Invalid("the offset %w", err)
	}
	if read.offset < 0 {
		return entry{},
			plans.Invalid("the offset %d is negative, which tools use for latest, earliest or no commit; give an offset, or remove the row", read.offset)
	}
	if c.group >= 0 {
		read.group = l.cells[c.group]
		if strings.TrimSpace(read.group) == "" {
			return entry{}, plans.Invalid("the row names no group")
		}
	}
	return read, nil
}

// Listing sets the file against a cluster. named holds the groups that the operator gave, if any.
func (f File) Listing(s *ops.Snapshot, named []string) (Listing, error) {
	type position struct {
		group string
		key   ops.TopicPartition
	}
	listing, earlier := Listing{}, map[position]entry{}
	for _, entry := range f.entries {
		group, err := entry.groupAmong(s, named)
		if err == nil && (named == nil || slices.Contains(named, group)) {
			err = checkPartition(s, entry.key)
		}
		if before, repeated := earlier[position{group, entry.key}]; err == nil && repeated && before.offset != entry.offset {
			err = plans.Invalid("%s is given offset %d here, and %d on line %d", entry.key, entry.offset, before.offset, before.line)
		}
		if err != nil {
			return nil, plans.Invalid("%s:%d: %w", f.name, entry.line, err)
		}
		earlier[position{group, entry.key}] = entry
		listing.put(group, entry.key, Listed{Commit: ops.Commit{Offset: entry.offset}})
	}
	return listing, nil
}

// groupAmong takes a name as it stands if there is such a group, since spaces and apostrophes can be part of one.
func (e entry) groupAmong(s *ops.Snapshot, named []string) (string, error) {
	if e.group == "" && len(named) != 1 {
		return "", plans.Invalid("the row names no group, so it needs exactly one --group")
	} else if e.group == "" {
		return named[0], nil
	}
	for _, name := range []string{e.group, unguard(e.group)} {
		if s.Group(name) != nil || slices.Contains(named, name) {
			return name, nil
		}
	}
	name := unguard(strings.TrimSpace(e.group))
	if slices.Contains(named, name) {
		return name, nil
	}
	// A spreadsheet capitalises what is typed into it. Such a row must not be left out as another group's.
	bare := strings.TrimFunc(norm.NFKC.String(name), unicode.IsPunct)
	if i := slices.IndexFunc(named, func(other string) bool { return strings.EqualFold(bare, other) }); i >= 0 {
		return "", plans.Invalid("the row is for group %q; if it means %q, correct it, and otherwise remove it", name, named[i])
	}
	return name, nil
}

func checkPartition(s *ops.Snapshot, key ops.TopicPartition) error {
	switch topic, partition := s.Partition(key); {
	case topic == nil:
		return plans.UnknownTopic(s, key.Topic)
	case partition == nil:
		return noPartition(topic, key.Partition)
	}
	return nil
}
