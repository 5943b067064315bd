package claimlist

import (
	"fmt"
	"slices"
	"strings"
)

const separators = ",;\t|"

// The headings that we write, as headingOf spells them.
var (
	keyHeadings    = []string{"namespace", "name", "uid"}
	sharedHeadings = []string{"bytes", "created", "expires", "storageclass", "retain", "monthlycost"}
	planHeadings   = []string{"pattern", "grounds", "protection"}
	statusHeadings = []string{"state", "reason", "runs", "podcount", "runid", "runname", "wouldexpire"}
	ourHeadings    = slices.Concat(keyHeadings, sharedHeadings, planHeadings, statusHeadings)
)

var wordBreaks = strings.NewReplacer(" ", "", "_", "", "-", "")

// headingOf makes "Storage class" and "storageClass" the same.
func headingOf(cell string) string { return wordBreaks.Replace(plain(cell)) }

// isHeader takes "name" alone, or with another heading of ours. So a title such as "Name, Ada" is no header.
func isHeader(cells []string) bool {
	hasName, ours, filled := false, 0, 0
	for _, cell := range cells {
		heading := headingOf(cell)
		hasName = hasName || heading == "name"
		if heading != "" {
			filled++
		}
		if slices.Contains(ourHeadings, heading) {
			ours++
		}
	}
	return hasName && (ours > 1 || filled == 1)
}

// findSeparator gives the separator that splits some line into a header. Lines above that may hold anything.
func findSeparator(text string) (separator rune, found bool) {
	for line := range strings.Lines(text) {
		if !strings.Contains(strings.ToLower(line), "name") {
			continue
		}
		for _, separator := range separators {
			if isHeader(strings.Split(line, string(separator))) {
				return separator, true
			}
		}
	}
	return 0, false
}

// header is the columns of a table.
type header struct {
	// typed are the cells as they are in the file, for messages.
	typed []string
	// headings are empty for the columns that a person has added.
	headings []string
	// columnOf finds each heading of ours.
	columnOf map[string]int
	// isOfAPlan is set if expire wrote it.
	isOfAPlan bool
}

func newHeader(cells []string) (*header, error) {
	h := &header{typed: cells, columnOf: map[string]int{}}
	h.isOfAPlan = slices.ContainsFunc(cells, func(cell string) bool { return slices.Contains(planHeadings, headingOf(cell)) })
	for column, cell := range cells {
		heading := headingOf(cell)
		switch {
		case slices.Contains(keyHeadings, heading) && h.has(heading):
			return nil, fmt.Errorf("two columns are headed %q; remove or rename one", heading)
		case !slices.Contains(ourHeadings, heading), h.has(heading), h.isOfAPlan && slices.Contains(statusHeadings, heading):
			heading = ""
		default:
			h.columnOf[heading] = column
		}
		h.headings = append(h.headings, heading)
	}
	return h, nil
}

// hasLostItsUIDs is true of an export without that column. A table of only names never had one.
func (h *header) hasLostItsUIDs() bool {
	isExported := func(heading string) bool { return heading != "" && !slices.Contains(keyHeadings, heading) }
	return !h.has("uid") && slices.ContainsFunc(h.headings, isExported)
}

func (h *header) heading(column int) string {
	if column >= len(h.headings) {
		return ""
	}
	return h.headings[column]
}

func (h *header) nameOfColumn(i int) string {
	if i >= len(h.typed) || !hasText(h.typed[i]) {
		return fmt.Sprint("column ", i+1)
	}
	return fmt.Sprintf("the column %.80q", strings.TrimSpace(h.typed[i]))
}

func (h *header) has(heading string) bool {
	_, found := h.columnOf[heading]
	return found
}

// cell is empty if the table has no such column, or the row ends before it.
func (h *header) cell(cells []string, heading string) string {
	if i, found := h.columnOf[heading]; found && i < len(cells) {
		return cells[i]
	}
	return ""
}
