package plugin

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/util/retry"

	"github.com/pvc-tether/pvc-tether/internal/kube/claimpatch"
	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/internal/plugin/adopt"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/explain"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

var errChanged = errors.New("it or its run changed after the plan was made; run adopt again")

type adoption struct {
	*app
	selection
	workflow string
	yes      bool
}

func (a *app) adoptCommand() *cobra.Command {
	ad := &adoption{app: a}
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
			if err := ad.parse(args); err != nil {
				return err
			}
			if ad.workflow != "" && len(args) == 0 {
				return errors.New("--workflow needs the claims to be named")
			}
			ad.workflow = workflowName(ad.workflow)
			return ad.run(cmd.Context())
		},
	}
	ad.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&ad.all, "all", false, "every claim that a live run is known to have made")
	cmd.Flags().StringVar(&ad.workflow, "workflow", "", "the Workflow that made the named claims, where no evidence is left")
	cmd.Flags().BoolVarP(&ad.yes, "yes", "y", false, "do not ask")
	return cmd
}

func (ad *adoption) run(ctx context.Context) error {
	c, namespace, err := ad.open(ad.allNamespaces)
	if err != nil {
		return err
	}
	plans, err := ad.plan(ctx, c, namespace)
	if err != nil {
		return err
	}
	accepted := slices.DeleteFunc(slices.Clone(plans), func(p adopt.Plan) bool { return len(p.Owners) == 0 })
	var refused error
	if len(ad.names) > len(accepted) {
		refused = fmt.Errorf("%d of %s cannot be adopted", len(ad.names)-len(accepted), display.Count(len(ad.names), "claim"))
	}
	if err := ad.printPlans(plans); err != nil {
		return err
	}
	if len(accepted) == 0 {
		say(ad.ErrOut, "Nothing to adopt.")
		return refused
	}
	if !ad.yes {
		if !ad.confirm(len(accepted)) {
			return errors.New("not confirmed, so nothing was changed; answer yes, or give --yes")
		}
		// The question may have stood open for hours.
		if plans, err = ad.plan(ctx, c, namespace); err != nil {
			return err
		}
	}
	return errors.Join(ad.runAll(c.Progress, adoptionJobs(ctx, c, accepted, plans)), refused)
}

func (ad *adoption) plan(ctx context.Context, c client.Client, namespace string) ([]adopt.Plan, error) {
	inv, err := inventory.Load(ctx, c, namespace, ad.names...)
	if err != nil {
		return nil, err
	}
	ad.warn(inv.Warnings...)
	var plans []adopt.Plan
	for _, name := range ad.names {
		if it := inv.Find(name); it != nil {
			plans = append(plans, adopt.Make(it, ad.workflow))
		} else {
			say(ad.ErrOut, "%v", noSuchClaim(namespace, name))
		}
	}
	for _, it := range inv.Items {
		if len(ad.names) == 0 && ad.matches(it.Labels) && adopt.IsCandidate(it) {
			plans = append(plans, adopt.Make(it, ""))
		}
	}
	return plans, nil
}

func (ad *adoption) printPlans(plans []adopt.Plan) error {
	if len(plans) == 0 {
		return nil
	}
	table := [][]string{{"NAMESPACE", "NAME", "SIZE", "ACTION", "RUN", "DELETED", "WHY"}}
	for _, p := range plans {
		action, deleted := "skip", "-"
		if len(p.Owners) > 0 {
			action, deleted = "adopt", "with the run"
		}
		var held time.Duration
		if p.Terms != nil {
			held, _ = p.Terms.Length(p.Item.Claim)
			deleted = duration.HumanDuration(held) + " after the run"
		}
		if expiry := p.Item.ExpiryWith(p.Owners, held); !expiry.IsZero() {
			deleted = explain.AtTheLatest(expiry, time.Now())
		}
		table = append(table, []string{p.Item.Claim.Namespace, p.Item.Claim.Name, display.Size(float64(p.Item.Bytes)), action, cmp.Or(ownerNames(p.Owners), "-"), deleted, p.Why})
	}
	return printTable(ad.Out, table)
}

func ownerNames(owners []ownerref.Identity) string {
	var names []string
	for _, owner := range owners {
		names = append(names, owner.Name)
	}
	return strings.Join(names, ",")
}

func (ad *adoption) confirm(claims int) bool {
	_, _ = fmt.Fprintf(ad.ErrOut, "\nAdopt %s? Each will be deleted, with its data, as shown above. [y/N] ", display.Count(claims, "claim"))
	answer, err := bufio.NewReader(ad.In).ReadString('\n')
	if err != nil {
		say(ad.ErrOut, "")
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

// adoptionJobs carry out those accepted plans that the current ones still agree with.
func adoptionJobs(ctx context.Context, c client.Client, accepted, current []adopt.Plan) []job {
	byClaim := map[types.UID]adopt.Plan{}
	for _, p := range current {
		byClaim[p.Item.Claim.UID] = p
	}
	var jobs []job
	for _, agreed := range accepted {
		claim := agreed.Item.Claim
		jobs = append(jobs, job{types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}, func() (string, error) {
			p := byClaim[claim.UID]
			if !slices.Equal(p.Owners, agreed.Owners) || !reflect.DeepEqual(p.Terms, agreed.Terms) {
				return "", errChanged
			}
			return "tethered to " + ownerNames(p.Owners), adoptOne(ctx, c, p)
		}})
	}
	return jobs
}

// adoptOne reads the owners once more, since a reference to a deleted Workflow deletes the claim at once.
func adoptOne(ctx context.Context, c client.Client, p adopt.Plan) error {
	reader := live.Reader{Core: c.Kube.CoreV1(), Workflows: c.Workflows}
	for _, owner := range p.Owners {
		wf, err := reader.Workflow(ctx, p.Item.Claim.Namespace, owner)
		if err != nil {
			return client.NamePermission(err, "get", "workflows.argoproj.io")
		}
		if wf == nil || wf.Terminating || wf.Policy != p.Item.FindRun(owner.UID).Policy {
			return errChanged
		}
	}
	claim := p.Item.Claim
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		err := claimpatch.Adopt(claim, p.Item.Namespace.Identity, p.Adoption).Apply(ctx, reader.Core)
		if !apierrors.IsConflict(err) {
			return patchError(err)
		}
		// Binding a volume changes the claim too, but nothing that the plan rests on.
		current, readErr := reader.Claim(ctx, claim.Namespace, claim.Identity)
		if readErr != nil || current == nil {
			return cmp.Or(readErr, errChanged)
		}
		if claim.ResourceVersion = current.ResourceVersion; !reflect.DeepEqual(claim, *current) {
			return errChanged
		}
		return err
	})
	if apierrors.IsConflict(err) {
		return errChanged
	}
	return err
}
