package plugin

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"
)

// format is the value of --output. The first choice is the default.
type format struct {
	value   string
	choices []string
}

func addOutputFlag(cmd *cobra.Command, choices ...string) *format {
	f := &format{value: choices[0], choices: choices}
	cmd.Flags().VarP(f, "output", "o", "one of "+strings.Join(choices, ", "))
	complete(cmd, "output", cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	return f
}

func (f *format) String() string { return f.value }

func (*format) Type() string { return "format" }

func (f *format) Set(value string) error {
	if !slices.Contains(f.choices, value) {
		return fmt.Errorf("the choices are %s", strings.Join(f.choices, ", "))
	}
	f.value = value
	return nil
}

func (f *format) structured() bool { return f.value == "json" || f.value == "yaml" }

func printStructured[T statusReport | explainReport | doctorReport | []claimRow | statusTotals](w io.Writer, f *format, report T) error {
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
func printStatus(w io.Writer, f *format, report statusReport) error {
	if f.value != "yaml" || len(report.Items) == 0 {
		return printStructured(w, f, report)
	}
	say(w, "items:")
	for rows := range slices.Chunk(report.Items, 100) {
		if err := printStructured(w, f, rows); err != nil {
			return err
		}
	}
	return printStructured(w, f, report.statusTotals)
}

// printTable aligns columns as kubectl does.
func printTable(w io.Writer, rows [][]string) error {
	buffered := bufio.NewWriter(w)
	table := printers.GetNewTabWriter(buffered)
	for _, row := range rows {
		say(table, "%s", strings.Join(row, "\t"))
	}
	return errors.Join(table.Flush(), buffered.Flush())
}
