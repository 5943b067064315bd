package plugin

import (
	"encoding/json"
	"fmt"
	"io"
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

func printStructured[T statusReport | explainReport | doctorReport](w io.Writer, f *format, report T) error {
	data, err := json.MarshalIndent(report, "", "    ")
	data = append(data, '\n')
	if err == nil && f.value == "yaml" {
		data, err = yaml.JSONToYAML(data)
	}
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// printTable aligns columns as kubectl does.
func printTable(w io.Writer, rows [][]string) error {
	table := printers.GetNewTabWriter(w)
	for _, row := range rows {
		say(table, "%s", strings.Join(row, "\t"))
	}
	return table.Flush()
}
