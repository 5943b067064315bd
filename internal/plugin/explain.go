package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/explain"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
)

// explainReport is the JSON of explain. Its field names are a promise; its sentences are not.
type explainReport struct {
	claimRow
	explain.Explanation
}

// absenceReport is the JSON of explain for a claim that does not exist.
type absenceReport struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	explain.Absence
}

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "explain CLAIM",
		Short:             "Say why a claim has or lacks an owner, when it will go, or why it went",
		Example:           "  kubectl tether explain -n team-a train-x7k2p-scratch",
		ValidArgsFunction: a.completeClaims,
	}
	output := addOutputFlag(cmd, "text", "json", "yaml")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New(`name one claim; "kubectl tether status" lists them`)
		}
		return a.explain(cmd.Context(), args[0], output)
	}
	return cmd
}

func (a *app) explain(ctx context.Context, arg string, output *format) error {
	name, err := claimName(arg)
	if err != nil {
		return err
	}
	c, namespace, err := a.open(false)
	if err != nil {
		return err
	}
	inv, err := inventory.Load(ctx, c, namespace, name)
	if err != nil {
		return err
	}
	it := inv.Find(name)
	if it == nil {
		absence, err := explain.Missing(ctx, c, namespace, name, inv.ReleasedVolumes)
		return errors.Join(fmt.Errorf("namespace %s has no claim %q", namespace, name), err, a.printAbsence(output, absenceReport{namespace, name, absence}))
	}
	a.warn(inv.Warnings...)
	report := explainReport{newClaimRow(it, nil), explain.Claim(it, time.Now())}
	if output.structured() {
		return printStructured(a.Out, output, report)
	}
	a.printExplanation(report)
	return nil
}

func (a *app) paragraph(label, text string) {
	say(a.Out, "%-10s%s", label, display.Wrap(text, strings.Repeat(" ", 10)))
}

func (a *app) printAbsence(output *format, report absenceReport) error {
	if output.structured() {
		return printStructured(a.Out, output, report)
	}
	if report.Why != "" {
		say(a.Out, "Claim %s in %s has been deleted.\n", display.Text(report.Name), report.Namespace)
		a.paragraph("Why:", report.Why)
		a.paragraph("Deleted:", report.When)
	}
	for _, note := range report.Notes {
		a.paragraph("Note:", note)
	}
	return nil
}

func (a *app) printExplanation(report explainReport) {
	state := string(report.State)
	if reason := string(report.Reason); reason != "" && reason != state {
		state += " (" + display.Text(reason) + ")"
	}
	say(a.Out, "Claim %s in %s, %s: %s\n", report.Name, report.Namespace, display.Size(float64(report.Bytes)), state)

	a.paragraph("Why:", report.Why)
	a.paragraph("Deleted:", report.When)
	var pods []string
	for _, pod := range report.Pods {
		if pod.Finished {
			pod.Name += " (finished)"
		}
		pods = append(pods, pod.Name)
	}
	if len(pods) == 0 {
		pods = []string{"No pod mounts it."}
	}
	a.paragraph("Pods:", strings.Join(pods, ", "))
	for _, note := range report.Notes {
		a.paragraph("Note:", note)
	}
	for _, action := range report.Actions {
		say(a.Out, "\n%s:\n  %s", action.Goal, strings.Join(action.Lines, "\n  "))
	}
}
