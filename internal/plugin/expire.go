package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pvc-tether/pvc-tether/internal/kube/claimpatch"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/expire"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

const expiryConsequence = `Each will be deleted, with its data, at the time shown, unless it is wanted or kept by then. To undo this: kubectl tether keep CLAIM

KFP's caches cannot be checked. If one names a deleted claim, a later run hangs. Under KFP v1, clear the cache before you pause pvc-tether or leave enforce.`

type expirer struct {
	proposal
	in, olderThan period
	reasons       *choices
}

func (a *app) expireCommand() *cobra.Command {
	e := &expirer{olderThan: period{"7d", 7 * 24 * time.Hour}}
	e.proposal = proposal{
		app: a, verb: "expire", participle: "expired", headings: []string{"AGE", "WHY", "DELETED"}, optional: []string{"AGE", "WHY"},
		sweeps: e.isCandidate, plan: e.planAll,
	}
	cmd := &cobra.Command{
		Use:   "expire (CLAIM... | --all) --in TIME",
		Short: "Give unowned claims a deadline, with a warning and a way back",
		Long: `Give unowned claims the hold and the countdown of pvc-tether/keep-for. Each gets a
Warning Event, and the server deletes it at its deadline. Until then a run or a service
that wants it saves it, and "kubectl tether keep" undoes it. The namespace must be in
enforce mode. It shows its plan, and asks before it changes anything.`,
		Example: `  kubectl tether expire -n team-a --all --in 14d
  kubectl tether expire -A --reason used-by-service,failed-run --older-than 30d --in 14d
  kubectl tether expire -n team-a old-experiment --in 7d`,
		ValidArgsFunction: a.completeClaims,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := e.validate(args, cmd.Flags().Changed); err != nil {
				return err
			}
			return e.run(cmd.Context())
		},
	}
	e.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&e.all, "all", false, "every likely-leaked claim")
	cmd.Flags().Var(&e.in, "in", "how long from now to delete them, such as 14d")
	cmd.Flags().Var(&e.olderThan, "older-than", "with --all, -l or --reason, only claims older than this")
	// A kept claim is refused, and so is one whose mistyped setting may have meant keep.
	released := slices.DeleteFunc(ownerref.Reasons(ownerref.AtRelease), func(r ownerref.Reason) bool { return r.Describe().Stage != ownerref.AtRelease })
	e.reasons = addChoicesFlag(cmd, "reason", "instead of likely-leaked claims, those released as", released)
	return cmd
}

func (e *expirer) validate(args []string, given func(flag string) bool) error {
	if len(args) > 0 && (given("older-than") || given("reason")) {
		return errors.New("claims cannot be named together with --older-than or --reason")
	}
	e.all = e.all || given("reason")
	if err := e.parse(args); err != nil {
		return err
	}
	if !given("in") {
		return errors.New("say how long their users get to object, as in --in 14d")
	}
	e.none = fmt.Sprintf("No %s claim matches and is older than %s (--older-than). Give other claims by name.", e.sweptState(), e.olderThan.text)
	return nil
}

// sweptState is that of the claims which are taken without being named.
func (e *expirer) sweptState() lifetime.State {
	if e.reasons.given() {
		return lifetime.Released
	}
	return lifetime.LikelyLeaked
}

func (e *expirer) isCandidate(it *inventory.Item) bool {
	return it.State == e.sweptState() && e.reasons.allow(string(it.Reason)) && e.olderThan.hasPassedSince(it.Claim.Created)
}

func (e *expirer) planAll(ctx context.Context, c client.Client, items []*inventory.Item) ([]step, error) {
	if len(items) == 0 {
		return nil, nil
	}
	memos, partial, err := readMemos(ctx, c, items)
	if err != nil {
		return nil, err
	}
	var steps []step
	var retained []string
	for _, it := range items {
		plan := expire.Make(it, memos, e.in.text, time.Now())
		if it.Retain && plan.Refusal == "" {
			retained = append(retained, e.nameOf(it.Claim.Namespace, it.Claim.Name))
		}
		deadline := display.Time(plan.Expires)
		steps = append(steps, step{
			claim: &it.Claim, refusal: plan.Refusal, cells: []string{duration.HumanDuration(time.Since(it.Claim.Created)), it.Grounds(), deadline},
			run: func() (string, error) {
				return "expires at " + deadline, patchAsPlanned(ctx, c, it.Claim, func(claim ownerref.Claim) claimpatch.Patch {
					return claimpatch.For(claim, it.Namespace.Identity, plan.Step)
				})
			},
		})
	}
	e.consequence = expiryConsequence
	if partial {
		e.consequence += " You may not read Argo's memoize cache, which can do the same."
	}
	if len(retained) > 0 {
		e.consequence += "\n\nThese have a Retain disk, which will stay and still be billed: " + display.Some(retained) + "."
	}
	return steps, nil
}

// readMemos falls back on the one namespace for someone who may not read the others, and its result is then partial.
func readMemos(ctx context.Context, c client.Client, items []*inventory.Item) (memos expire.Memos, partial bool, err error) {
	defer c.Progress.Clear()
	names := sets.New[string]()
	for _, it := range items {
		names.Insert(it.Claim.Name)
	}
	memos = expire.Memos{}
	if err = memos.Read(ctx, c, "", names); !apierrors.IsForbidden(err) {
		return memos, false, err
	}
	if err = memos.Read(ctx, c, items[0].Claim.Namespace, names); apierrors.IsForbidden(err) {
		err = nil
	}
	return memos, true, err
}
