package screen

import (
	"fmt"
	"strings"
)

// Table is rows in aligned columns.
type Table struct {
	right []bool
	rows  [][]Styled
}

// NewTable returns a table with these headings. One that begins with ">" is aligned to the right.
func NewTable(headings ...string) *Table {
	t := &Table{rows: make([][]Styled, 1)}
	for _, heading := range headings {
		name, right := strings.CutPrefix(heading, ">")
		t.right, t.rows[0] = append(t.right, right), append(t.rows[0], Dim.Of(name))
	}
	return t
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
}
