package display

import (
	"regexp"
	"time"
)

var (
	// formula also looks after a semicolon, where spreadsheets in many languages start a new cell.
	formula = regexp.MustCompile(`(^|;)([\s"]*[=+\-@])`)
	// notText is a name that would be read as a number, a date or a truth value, such as 007, 1e5, 2026-01-02 or mar-1.
	notText = regexp.MustCompile(`(?i)^([0-9][0-9e.,-]*|true|false|([0-9]+-)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}(-[0-9]+)+)$`)
)

// Cell makes a text safe for CSV. It puts an apostrophe before what a spreadsheet would not take as text.
func Cell(text string) string {
	if notText.MatchString(text) {
		return "'" + text
	}
	return formula.ReplaceAllString(Text(text), "$1'$2")
}

// Timestamp writes a time for programs. It is empty for the zero time.
func Timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
