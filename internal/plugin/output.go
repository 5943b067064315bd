package plugin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/expire"
	"github.com/pvc-tether/pvc-tether/internal/plugin/status"
)

// format is the value of --output.
type format struct{ *choice }

// addOutputFlag makes the first format the default.
func addOutputFlag(cmd *cobra.Command, formats ...string) *format {
	return &format{addChoiceFlag(cmd, "output", "o", "print as", formats[0], formats...)}
}

func (f *format) structured() bool { return f.value == "json" || f.value == "yaml" }

// document is anything that a command prints as JSON or YAML.
type document interface {
	status.Report | status.Summary | []status.Row | *expire.Report | explainReport | runReport | absenceReport | doctorReport
}

func printStructured[T document](w io.Writer, f *format, report T) error {
	data, err := json.MarshalIndent(report, "", "    ")
	data = append(escapeUnprintable(data), '\n')
	if err == nil && f.value == "yaml" {
		data, err = yaml.JSONToYAML(data)
	}
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// unprintable is what encoding/json leaves raw, although YAML forbids it or a terminal may act on it.
var unprintable = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

func escapeUnprintable(data []byte) []byte {
	return unprintable.ReplaceAllFunc(data, func(char []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(char)[0]) })
}

// printStatus converts to YAML a few rows at a time, since the library takes fifty times the size of what it converts.
func printStatus(w io.Writer, f *format, report status.Report) error {
	if f.value != "yaml" || len(report.Items) == 0 {
		return printStructured(w, f, report)
	}
	say(w, "items:")
	for rows := range slices.Chunk(report.Items, 100) {
		if err := printStructured(w, f, rows); err != nil {
			return err
		}
	}
	return printStructured(w, f, report.Summary)
}

// printTables puts an empty line between them.
func printTables(w io.Writer, tables ...display.Table) error {
	for i, table := range tables {
		if i > 0 {
			say(w, "")
		}
		if err := table.Print(w); err != nil {
			return err
		}
	}
	return nil
}
