package plugin

import (
	"encoding/csv"
	"regexp"
	"strconv"
	"strings"

	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
)

var (
	// formula also looks after a semicolon, where spreadsheets in many languages start a new cell.
	formula = regexp.MustCompile(`(^|;)([\s"]*[=+\-@])`)
	// notText is a name that would be read as a number, a date or a truth value, such as 007, 1e5, 2026-01-02 or mar-1.
	notText = regexp.MustCompile(`(?i)^([0-9][0-9e.,-]*|true|false|([0-9]+-)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}(-[0-9]+)+)$`)
)

// textCell puts an apostrophe before what a spreadsheet would not take as text.
func textCell(text string) string {
	if notText.MatchString(text) {
		return "'" + text
	}
	return formula.ReplaceAllString(display.Text(text), "$1'$2")
}

// printCSV has the fields of the JSON's items, and always the same columns.
func (s *status) printCSV(report statusReport) error {
	w := csv.NewWriter(s.Out)
	// The writer keeps its first error for the end.
	if !s.noHeaders {
		_ = w.Write([]string{"namespace", "name", "bytes", "created", "state", "reason", "runs", "expires", "podCount", "storageClass", "retain", "monthlyCost"})
	}
	for _, r := range report.Items {
		runs := make([]string, len(r.Runs))
		for i, run := range r.Runs {
			runs[i] = textCell(run)
		}
		_ = w.Write([]string{
			textCell(r.Namespace), textCell(r.Name), strconv.FormatInt(r.Bytes, 10), timestamp(r.Created), string(r.State), textCell(string(r.Reason)),
			strings.Join(runs, " "), timestamp(r.Expires), strconv.Itoa(r.PodCount), textCell(r.StorageClass), strconv.FormatBool(r.Retain), r.MonthlyCost.String(),
		})
	}
	w.Flush()
	return w.Error()
}
