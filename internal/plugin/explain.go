package plugin

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/mitchellh/go-wordwrap"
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

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "explain CLAIM",
		Short:             "Say why a claim has or lacks an owner, when it will go, and how to change that",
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
		return noSuchClaim(namespace, name)
	}
	a.warn(inv.Warnings...)
	report := explainReport{newClaimRow(it, nil), explain.Claim(it, time.Now())}
	if output.structured() {
		return printStructured(a.Out, output, report)
	}
	a.printExplanation(report)
	return nil
}

func (a *app) printExplanation(report explainReport) {
	state := string(report.State)
	if reason := string(report.Reason); reason != "" && reason != state {
		state += " (" + display.Text(reason) + ")"
	}
	say(a.Out, "Claim %s in %s, %s: %s\n", report.Name, report.Namespace, display.Size(float64(report.Bytes)), state)

	paragraph := func(label, text string) {
		say(a.Out, "%-10s%s", label, strings.ReplaceAll(wordwrap.WrapString(text, 70), "\n", "\n"+strings.Repeat(" ", 10)))
	}
	paragraph("Why:", report.Why)
	paragraph("Deleted:", report.When)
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
	paragraph("Pods:", strings.Join(pods, ", "))
	for _, note := range report.Notes {
		paragraph("Note:", note)
	}
	for _, action := range report.Actions {
		say(a.Out, "\n%s:\n  %s", action.Goal, strings.Join(action.Lines, "\n  "))
	}
}
