package screen

import (
	"fmt"
	"iter"
	"math"
	"strings"
)

// AllRows is the limit of a table that is never cut short.
const AllRows = math.MaxInt - 1

// Table is rows in aligned columns.
type Table struct {
	printer *Printer
	// limit is how many items Fit lets in, and hidden how many it has left out.
	limit, hidden int
	right         []bool
	rows          [][]Styled
}

// NewTable returns a table with these headings. One that begins with ">" is aligned to the right.
func (p *Printer) NewTable(limit int, headings ...string) *Table {
	t := &Table{printer: p, limit: limit, rows: make([][]Styled, 1)}
	for _, heading := range headings {
		name, right := strings.CutPrefix(heading, ">")
		t.right, t.rows[0] = append(t.right, right), append(t.rows[0], Dim.Of(name))
	}
	return t
}

// Cuts reports whether the table would leave some of this many items out, in which case the important ones should come first.
func (t *Table) Cuts(count int) bool { return t.printer.Shown(count, t.limit) < count }

// Fit returns the first items, as many as the table has room for. The table then says how many are left out.
func Fit[T any](t *Table, items []T) []T {
	shown := t.printer.Shown(len(items), t.limit)
	t.hidden = len(items) - shown
	return items[:shown]
}

// First is Fit for a list that is no table. After the items, it says under this indent how many are left out.
func First[T any](p *Printer, limit int, indent string, items []T) iter.Seq[T] {
	return func(yield func(T) bool) {
		shown := p.Shown(len(items), limit)
		for _, item := range items[:shown] {
			if !yield(item) {
				return
			}
		}
		p.More(indent, len(items)-shown)
	}
}

// Row adds a row. A cell is Styled, or anything that fmt.Sprint can write.
func (t *Table) Row(cells ...any) {
	row := make([]Styled, len(cells))
	for i, cell := range cells {
		styled, ok := cell.(Styled)
		if !ok {
			styled.Text = fmt.Sprint(cell)
		}
		row[i] = styled
	}
	t.rows = append(t.rows, row)
}

// Table writes a table, indented by two spaces.
func (p *Printer) Table(t *Table) {
	widths := make([]int, len(t.right))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], visibleWidth(Escape(cell.Text)))
		}
	}
	var text strings.Builder
	for _, row := range t.rows {
		line := ""
		for i, cell := range row {
			rendered := p.render(cell)
			padding := strings.Repeat(" ", widths[i]-visibleWidth(rendered))
			if t.right[i] {
				line += "  " + padding + rendered
			} else {
				line += "  " + rendered + padding
			}
		}
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	p.write(text.String())
	p.More("  ", t.hidden)
}
