package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pvc-tether/pvc-tether/internal/kube/claimpatch"
	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/internal/plugin/adopt"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

func (a *app) adoptCommand() *cobra.Command {
	var workflow string
	p := &proposal{
		app: a, verb: "adopt", participle: "adopted", headings: []string{"RUN", "DELETED", "EVIDENCE"}, optional: []string{"EVIDENCE", "RUN"},
		consequence: "Each will be deleted, with its data, as shown, or sooner if its run is deleted sooner.",
		sweeps:      adopt.IsCandidate, none: "No unowned claim is known to belong to a run that still exists. For older ones, see kubectl tether expire.",
		plan: func(ctx context.Context, c client.Client, items []*inventory.Item) (steps []step, _ error) {
			for _, it := range items {
				steps = append(steps, adoptionStep(ctx, c, adopt.Make(it, workflow)))
			}
			return steps, nil
		},
	}
	cmd := &cobra.Command{
		Use:   "adopt CLAIM... | --all",
		Short: "Tether existing claims to the runs that made them",
		Long: `Tether audited, missed and older claims to the runs that made them, so that
they are deleted with those runs. The namespace must be in enforce mode and the
Workflow must still exist. It shows its plan, and asks before it changes anything.`,
		Example: `  kubectl tether adopt -n team-a --all
  kubectl tether adopt -n team-a train-x7k2p-scratch --workflow train-x7k2p`,
		ValidArgsFunction: a.completeClaims,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := p.parse(args); err != nil {
				return err
			}
			if workflow = workflowName(workflow); workflow != "" && len(args) == 0 {
				return errors.New("--workflow needs the claims to be named")
			}
			return p.run(cmd.Context())
		},
	}
	p.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&p.all, "all", false, "every claim that a live run is known to have made")
	cmd.Flags().StringVar(&workflow, "workflow", "", "the Workflow that made the named claims, where no evidence is left")
	return cmd
}

func adoptionStep(ctx context.Context, c client.Client, p adopt.Plan) step {
	if len(p.Owners) == 0 {
		return step{claim: &p.Item.Claim, refusal: p.Why}
	}
	var names []string
	for _, owner := range p.Owners {
		names = append(names, owner.Name)
	}
	runs, deleted := strings.Join(names, ","), "with the run"
	life := p.Item.LifeIfAdopted(p.Adoption, time.Now())
	switch {
	case life.Deadline.After(time.Now()):
		deleted = "by " + display.Time(life.Deadline.Add(time.Minute-1))
	case !life.Deadline.IsZero():
		deleted = "any moment now"
	case p.Terms != nil:
		deleted = duration.HumanDuration(life.Length) + " after the run"
	}
	return step{
		claim: &p.Item.Claim, cells: []string{runs, deleted, p.Why}, terms: fmt.Sprint(p.Owners, p.Terms),
		run: func() (string, error) { return "tethered to " + runs, adoptOne(ctx, c, p) },
	}
}

// adoptOne reads the owners once more, since a reference to a deleted Workflow deletes the claim at once.
func adoptOne(ctx context.Context, c client.Client, p adopt.Plan) error {
	for _, owner := range p.Owners {
		wf, err := live.Reader{Workflows: c.Workflows}.Workflow(ctx, p.Item.Claim.Namespace, owner)
		if err != nil {
			return client.NamePermission(err, "get", "workflows.argoproj.io")
		}
		if wf == nil || wf.Terminating || wf.Policy != p.Item.FindRun(owner.UID).Policy {
			return errChanged
		}
	}
	return patchAsPlanned(ctx, c, p.Item.Claim, func(claim ownerref.Claim) claimpatch.Patch {
		current := p.Item.Facts
		current.Claim = claim
		return claimpatch.Adopt(current, p.Adoption)
	})
}
