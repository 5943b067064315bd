package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/util/retry"

	"github.com/pvc-tether/pvc-tether/internal/kube/claimpatch"
	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

type keeper struct {
	*app
	selection
	workflow string
	// period is the value of --for. Without it, claims are kept for good.
	period period
	dryRun bool
}

func (a *app) keepCommand() *cobra.Command {
	k := &keeper{app: a}
	cmd := &cobra.Command{
		Use:   "keep CLAIM... | --run NAME | --all",
		Short: "Stop claims from being deleted with their runs, for good or for a time",
		Long: `Mark claims pvc-tether/policy=keep, untie them from their runs and cancel any deadline.
With --for, let a claim outlive its run by that long instead; if the run is gone
already, the time counts from now. It works while the server is down or uninstalled.`,
		Example: `  kubectl tether keep -n team-a train-x7k2p-scratch
  kubectl tether keep -n team-a --run train-x7k2p --for 7d
  kubectl tether keep --all -A    # back out: untether every claim in the cluster`,
		ValidArgsFunction: a.completeClaims,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := k.validate(args, cmd.Flags().Changed); err != nil {
				return err
			}
			return k.run(cmd.Context())
		},
	}
	k.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&k.all, "all", false, "every tethered or expiring claim")
	cmd.Flags().StringVar(&k.workflow, "run", "", "every such claim that this Workflow made or owns")
	cmd.Flags().Var(&k.period, "for", "keep only for this long after the run is deleted, such as 72h or 7d")
	cmd.Flags().BoolVar(&k.dryRun, "dry-run", false, "say what would be done, and change nothing")
	return cmd
}

// validate refuses an empty value, so that an unset shell variable does not widen the command.
func (k *keeper) validate(args []string, given func(flag string) bool) error {
	if k.workflow = workflowName(k.workflow); given("run") {
		if k.workflow == "" || len(args) > 0 {
			return errors.New("--run takes a Workflow's name, and no claims beside it")
		}
		k.all = true
	}
	return k.parse(args)
}

func (k *keeper) run(ctx context.Context) error {
	c, namespace, err := k.open(k.allNamespaces)
	if err != nil {
		return err
	}
	chosen, err := k.choose(ctx, c, namespace)
	if err != nil {
		return err
	}
	var jobs []job
	for _, key := range chosen {
		jobs = append(jobs, job{key, func() (string, error) { return k.keepOne(ctx, c, key) }})
	}
	return k.runAll(c.Progress, jobs)
}

func (k *keeper) keepOne(ctx context.Context, c client.Client, key types.NamespacedName) (outcome string, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pvc, err := c.Kube.CoreV1().PersistentVolumeClaims(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return noSuchClaim(key.Namespace, key.Name)
		} else if err != nil {
			return client.NamePermission(err, "get", "persistentvolumeclaims")
		}
		claim := facts.RecordedClaim(pvc)
		switch {
		case claim.Terminating:
			err = errors.New("it is being deleted already, and that cannot be undone; see kubectl tether explain at once")
		case k.period.text == "":
			outcome, err = k.keepForGood(ctx, c, claim.Claim)
		default:
			outcome, err = k.keepForAWhile(ctx, c, claim)
		}
		return err
	})
	return k.markDryRun(outcome), err
}

func (k *keeper) markDryRun(outcome string) string {
	if k.dryRun {
		return outcome + " (dry run)"
	}
	return outcome
}

func (k *keeper) apply(ctx context.Context, c client.Client, patch claimpatch.Patch) (lifetime.Claim, error) {
	patch.DryRun = k.dryRun
	patched, err := patch.Apply(ctx, c.Kube.CoreV1())
	return patched, patchError(err)
}

func (k *keeper) keepForGood(ctx context.Context, c client.Client, claim ownerref.Claim) (string, error) {
	kept, err := k.apply(ctx, c, claimpatch.Keep(claim))
	if err == nil && len(kept.Owners) > 0 {
		err = fmt.Errorf("%s, but it will still be deleted with %s %s, an owner that pvc-tether did not add; see kubectl tether explain",
			k.markDryRun("annotated"), display.Text(kept.Owners[0].Kind), display.Text(kept.Owners[0].Name))
	}
	return "kept", err
}

func (k *keeper) keepForAWhile(ctx context.Context, c client.Client, claim lifetime.Claim) (string, error) {
	if !slices.ContainsFunc(claim.Owners, claim.IsOurs) || claim.OwnPolicy().Is(ownerref.Keep) {
		return "", errors.New("--for is for a tethered or expiring claim, and this is neither; see kubectl tether explain")
	}
	// Only a new hold cannot do without the namespace.
	var namespace ownerref.Namespace
	found, err := c.Namespaces(ctx, claim.Namespace)
	if err == nil {
		namespace = facts.Namespace(found[0])
	} else if !claim.Held() {
		return "", err
	}
	now := time.Now()
	held, err := k.apply(ctx, c, claimpatch.KeepFor(claim, namespace.Identity, k.period.text, now))
	if err != nil {
		return "", err
	}
	// The record stands in for the runs, so keep needs no right to Workflows.
	before, after := claim.Alone(), held.Alone()
	before.Namespace, after.Namespace = namespace, namespace
	return k.describe(lifetime.Forecast(before, now), lifetime.Forecast(after, now), now), nil
}

// describe says what --for has done, and points out if the claim now goes sooner.
func (k *keeper) describe(before, after lifetime.Life, now time.Time) string {
	if after.State == lifetime.Tethered && after.Blocker != lifetime.Mistyped {
		outcome := "kept for " + k.period.spoken() + " after its run is deleted"
		switch {
		case after.Length < before.Length:
			return outcome + ", which is SHORTER than before (" + duration.HumanDuration(before.Length) + ")"
		case after.Length > k.period.length:
			return outcome + ", or " + duration.HumanDuration(after.Length) + " unless the run succeeds"
		default:
			return outcome
		}
	}
	if after.Deadline.IsZero() {
		return fmt.Sprintf("kept, with no deadline for now (%s); see kubectl tether explain", after.Blocker)
	}
	outcome := "kept until " + display.Time(after.Deadline)
	if was := cmp.Or(before.Deadline, now.Add(before.Length)); after.Deadline.Before(was) {
		outcome += ", which is SOONER than before (" + display.Time(was) + ")"
	}
	return outcome
}
