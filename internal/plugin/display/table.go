package display

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode/utf8"
)

// gap is the space between columns, as in kubectl.
const gap = 3

// Table is rows of cells. The first row holds the headings.
type Table [][]string

// Drop removes the column with a heading, and reports whether there was one.
func (t Table) Drop(heading string) bool {
	i := slices.Index(t[0], heading)
	for r := 0; r < len(t) && i >= 0; r++ {
		t[r] = slices.Delete(t[r], i, i+1)
	}
	return i >= 0
}

// Fit drops optional columns, in the order given, while the table is too wide. It returns their headings.
func (t Table) Fit(width int, optional ...string) (dropped []string) {
	for _, heading := range optional {
		if t.width() > width && t.Drop(heading) {
			dropped = append(dropped, heading)
		}
	}
	return dropped
}

func (t Table) width() int {
	total := -gap
	for i := range t[0] {
		widest := 0
		for _, row := range t {
			widest = max(widest, utf8.RuneCountInString(row[i]))
		}
		total += widest + gap
	}
	return total
}

// Print aligns the columns.
func (t Table) Print(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	aligned := tabwriter.NewWriter(buffered, 0, 0, gap, ' ', 0)
	for _, row := range t {
		// The writers keep their first error for the end.
		_, _ = fmt.Fprintln(aligned, strings.Join(row, "\t"))
	}
	return errors.Join(aligned.Flush(), buffered.Flush())
}
