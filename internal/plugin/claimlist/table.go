package claimlist

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// record is one line of a table, or several if a cell has line breaks.
type record struct {
	line  int
	cells []string
}

func (r record) text() string { return strings.Join(r.cells, " ") }

// table gathers rows as their records come.
type table struct {
	List
	// header is the latest one, since files may have been joined. It is nil above the first.
	header *header
	titles []record
	// lineOf finds the row that has a UID.
	lineOf map[types.UID]int
}

func readTable(text string, separator rune) (List, error) {
	reader := csv.NewReader(strings.NewReader(withTightQuotes(text, separator)))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = separator, -1, true
	t := table{lineOf: map[types.UID]int{}}
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return t.List, nil
		}
		if err != nil {
			return List{}, err
		}
		line, _ := reader.FieldPos(0)
		if err := t.add(record{line, cells}); err != nil {
			return List{}, err
		}
	}
}

// withTightQuotes removes the spaces around quoted cells, which the library would take as text.
func withTightQuotes(text string, separator rune) string {
	edge := regexp.QuoteMeta(string(separator))
	text = regexp.MustCompile(`(?m)(^|`+edge+`) +"`).ReplaceAllString(text, `$1"`)
	return regexp.MustCompile(`(?m)" +(`+edge+`|$)`).ReplaceAllString(text, `"$1`)
}

func (t *table) add(r record) error {
	switch {
	case slices.ContainsFunc(r.cells, hasSwallowedARow):
		return fmt.Errorf("line %d: a quote opens here, and takes in the rows after it; close or remove it", r.line)
	case isHeader(r.cells):
		return t.setHeader(r)
	case !slices.ContainsFunc(r.cells, hasText):
		return nil
	case t.isCommentedOut(r):
		t.doubtAComment(r)
		return nil
	case t.header == nil:
		t.titles = append(t.titles, r)
		return nil
	}
	row, err := t.header.row(r)
	if err != nil {
		return fmt.Errorf("line %d: %w", r.line, err)
	}
	t.doubtTypedCells(row, r.cells)
	t.doubtARepeat(row)
	row.Expires = t.latestDate(r)
	t.Rows = append(t.Rows, row)
	return nil
}

// isCommentedOut is false where a person has added the first column, which may hold "#42".
func (t *table) isCommentedOut(r record) bool {
	return isComment(plain(r.cells[0])) && (t.header == nil || t.header.heading(0) != "")
}

func hasText(cell string) bool { return strings.TrimSpace(cell) != "" }

func (t *table) setHeader(r record) (err error) {
	if t.header, err = newHeader(r.cells); err != nil {
		return fmt.Errorf("line %d: %w", r.line, err)
	}
	// Sorting a sheet can put its header among the rows.
	for _, title := range t.titles {
		if t.header.fits(title) {
			return fmt.Errorf("line %d names a claim, but stands above the header on line %d; move the header to the top", title.line, r.line)
		}
		t.doubtNote(title.line, title.text())
	}
	if t.header.hasLostItsUIDs() {
		t.doubt(r.line, "the column uid is missing, so a claim that has been made anew would pass for the old one. Export the file again")
	}
	t.titles = nil
	return nil
}

// fits reports whether a record could be a row under the header.
func (h *header) fits(r record) bool {
	_, err := h.row(r)
	return err == nil
}

func (h *header) row(r record) (Row, error) {
	name, namespace, uid := plain(h.cell(r.cells, "name")), plain(h.cell(r.cells, "namespace")), plain(h.cell(r.cells, "uid"))
	key, isAName := parseName(name)
	switch {
	case name == "":
		return Row{}, fmt.Errorf("it has text, but no name; if it is a note or a total, remove it: %.80q", r.text())
	case !isAName:
		return Row{}, fmt.Errorf("%.80q is not a claim's name", name)
	case h.has("namespace") && !isNamespaceName(namespace):
		return Row{}, fmt.Errorf("%.80q is not a namespace's name; each row needs one", namespace)
	case h.has("namespace") && key.Namespace != "" && key.Namespace != namespace:
		return Row{}, fmt.Errorf("it names two namespaces, %s and %s", namespace, key.Namespace)
	case h.has("uid") && uuid.Validate(uid) != nil:
		return Row{}, fmt.Errorf("%.80q is not a UID; copy the whole row from kubectl tether status -o csv", uid)
	}
	if h.has("namespace") {
		key.Namespace = namespace
	}
	return Row{
		Key:          key,
		UID:          types.UID(uid),
		Line:         r.line,
		Protection:   strings.TrimSpace(h.cell(r.cells, "protection")),
		StorageClass: plain(h.cell(r.cells, "storageclass")),
		Retain:       isTrue(plain(h.cell(r.cells, "retain"))),
		Kept:         plain(h.cell(r.cells, "state")) == string(lifetime.Kept) || plain(h.cell(r.cells, "reason")) == string(ownerref.Kept),
	}, nil
}

// hasSwallowedARow tells a quote that was never closed from a note of several lines.
func hasSwallowedARow(cell string) bool {
	_, laterLines, _ := strings.Cut(cell, "\n")
	reachesTheEndOfTheFile := strings.HasSuffix(cell, "\n")
	return strings.ContainsAny(laterLines, separators) && (reachesTheEndOfTheFile || anyUID.MatchString(laterLines))
}

var anyUID = regexp.MustCompile(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
