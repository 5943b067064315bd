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
	"k8s.io/utils/ptr"

	"github.com/pvc-tether/pvc-tether/internal/kube/claimpatch"
	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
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
		claim := facts.Claim(pvc)
		if claim.Terminating {
			return errors.New("it is being deleted already, and that cannot be undone; see kubectl tether explain at once")
		}
		patch := claimpatch.Keep(claim)
		if outcome = "kept"; k.period.text != "" {
			if patch, outcome, err = k.hold(ctx, c, claim); err != nil {
				return err
			}
		}
		done := "annotated"
		if patch.DryRun = k.dryRun; k.dryRun {
			outcome, done = outcome+" (dry run)", done+" (dry run)"
		}
		if err := patch.Apply(ctx, c.Kube.CoreV1()); err != nil {
			return patchError(err)
		}
		if left := patch.Owners(); len(left) > 0 && k.period.text == "" {
			return fmt.Errorf("%s, but it will still be deleted with %s %s, an owner that pvc-tether did not add; see kubectl tether explain",
				done, display.Text(left[0].Kind), display.Text(left[0].Name))
		}
		return nil
	})
	return outcome, err
}

// hold makes the patch for --for, and says what it does.
func (k *keeper) hold(ctx context.Context, c client.Client, claim ownerref.Claim) (claimpatch.Patch, string, error) {
	if !slices.ContainsFunc(claim.Owners, claim.IsOurs) || claim.OwnPolicy().Is(ownerref.Keep) {
		return claimpatch.Patch{}, "", errors.New("--for is for a tethered or expiring claim, and this is neither; see kubectl tether explain")
	}
	var namespace ownerref.Identity
	if !claim.Held() {
		found, err := c.Namespaces(ctx, claim.Namespace)
		if err != nil {
			return claimpatch.Patch{}, "", err
		}
		namespace = facts.Namespace(found[0]).Identity
	}
	change, outcome := ownerref.Change{Terms: new(ptr.Deref(claim.Terms, ownerref.Terms{}))}, "kept for "+k.period.spoken()+" after its run is deleted"
	before, _ := change.Terms.Length(claim)
	claim.Retention.For = k.period.text
	settled, _ := change.Terms.Length(claim)
	switch {
	case len(claim.Tethers()) == 0:
		// The countdown starts afresh, and is marked as long as any setting asks, so that the server does not lengthen it.
		change.Terms.Since, change.Terms.Seconds = time.Now().Unix()+1, int64(settled.Seconds())
		change.Expires = time.Unix(change.Terms.Since, 0).Add(k.period.length)
		was := cmp.Or(claim.Expires, time.Now().Add(before))
		if outcome = "kept until " + display.Time(change.Expires); change.Expires.Before(was) {
			outcome += ", which is SOONER than before (" + display.Time(was) + ")"
		}
	case settled < before:
		outcome += ", which is SHORTER than before (" + duration.HumanDuration(before) + ")"
	case settled > k.period.length:
		outcome += ", or " + duration.HumanDuration(settled) + " unless the run succeeds"
	}
	return claimpatch.KeepFor(claim, namespace, k.period.text, change), outcome, nil
}
