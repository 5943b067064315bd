package plugin

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
)

// gap is the space between columns, as in kubectl.
const gap = 3

// table is rows of cells. The first row holds the headings.
type table [][]string

// drop removes the column with a heading, and reports whether there was one.
func (t table) drop(heading string) bool {
	i := slices.Index(t[0], heading)
	for r := 0; r < len(t) && i >= 0; r++ {
		t[r] = slices.Delete(t[r], i, i+1)
	}
	return i >= 0
}

// fit drops optional columns, in the order given, while the table is too wide. It returns their headings.
func (t table) fit(optional ...string) (dropped []string) {
	for _, heading := range optional {
		if t.width() > display.Width && t.drop(heading) {
			dropped = append(dropped, heading)
		}
	}
	return dropped
}

func (t table) width() int {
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

func (t table) print(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	aligned := tabwriter.NewWriter(buffered, 0, 0, gap, ' ', 0)
	for _, row := range t {
		say(aligned, "%s", strings.Join(row, "\t"))
	}
	return errors.Join(aligned.Flush(), buffered.Flush())
}
