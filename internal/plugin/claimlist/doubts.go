package claimlist

import (
	"slices"
	"strings"
)

// This file finds the signs that someone may want a row's claim to stay.

func (t *table) doubtTypedCells(row Row, cells []string) {
	for i, cell := range cells {
		if hasText(cell) && !couldBeOurs(t.header.heading(i), plain(cell), row.Key.Name) {
			t.doubt(row.Line, "someone has written %.80q in %s, perhaps to ask for the claim to stay. Delete the rows of such claims, and then that text or its column", strings.TrimSpace(cell), t.header.nameOfColumn(i))
		}
	}
}

// doubtAComment lets a row be commented out. Any other comment among the rows may speak for those around it.
func (t *table) doubtAComment(r record) {
	uncommented := record{r.line, slices.Clone(r.cells)}
	uncommented.cells[0] = strings.TrimLeft(plain(r.cells[0]), "#")
	switch {
	case t.header == nil:
		t.doubtNote(r.line, r.text())
	case !t.header.fits(uncommented):
		t.doubt(r.line, noteMayAsk, strings.TrimSpace(r.text()))
	case !t.header.has("uid"):
		// Without a UID, "# keep" would pass for a row.
		t.doubtNote(r.line, r.text())
	}
}

// doubtARepeat finds copies of one plan that have been joined. That brings back the rows which were deleted from only one.
func (t *table) doubtARepeat(row Row) {
	if earlier, isRepeated := t.lineOf[row.UID]; isRepeated && row.UID != "" {
		t.doubt(row.Line, "it repeats line %d. If copies of a plan were joined, rows that one team deleted are back; give each team only its own rows", earlier)
	}
	t.lineOf[row.UID] = row.Line
}
