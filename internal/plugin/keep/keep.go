// Package keep stops claims from being deleted, for good or for a time. To give time, it needs no server, and no right to Workflows.
package keep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pvc-tether/pvc-tether/internal/kube/claimpatch"
	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/plugin/claimlist"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Keeper is one use of the command.
type Keeper struct {
	Client client.Client
	// For is a length of time such as "7d". If it is empty, claims are kept for good.
	For       string
	Signature lifetime.Signature
	DryRun    bool
	// Listed is what the file of -f says of each claim. It is nil without one.
	Listed map[types.NamespacedName]claimlist.Row

	readings readings
}

// forGood is the deadline of a kept claim, in words.
const forGood = "for good"

// Keep changes one claim, and says what it did. Unless mayShorten is set, it fails for a claim that would lose time.
func (k *Keeper) Keep(ctx context.Context, key types.NamespacedName, mayShorten bool) (outcome string, err error) {
	err = k.Client.UpdateClaim(ctx, key, k.Listed[key].UID, func(claim lifetime.Claim) (err error) {
		if k.For == "" {
			outcome, err = k.keepForGood(ctx, claim)
		} else {
			outcome, err = k.keepForAWhile(ctx, claim, mayShorten)
		}
		if err == nil && claim.IsLetGo() {
			outcome += ", but that may be too late: it had been handed to Kubernetes to delete. Check in a minute that it still exists"
		}
		return err
	})
	if errors.Is(err, client.ErrBeingDeleted) && !k.DryRun {
		err = errors.Join(err, k.markDeletedClaim(ctx, key))
	}
	return k.markDryRun(outcome), err
}

// markDeletedClaim stops the server from taking a claim from under its finished pods, which leaves time to save its disk.
func (k *Keeper) markDeletedClaim(ctx context.Context, key types.NamespacedName) error {
	const patch = `{"metadata":{"annotations":{"` + ownerref.PolicyAnnotation + `":"` + ownerref.Keep + `"}}}`
	_, err := k.Client.Kube.CoreV1().PersistentVolumeClaims(key.Namespace).Patch(ctx, key.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return client.NamePermission(err, "patch", "persistentvolumeclaims")
}

// DateIfShortened is a claim's current deadline, in words. It is empty unless For would bring that forward, or give the claim its first.
func (k *Keeper) DateIfShortened(ctx context.Context, key types.NamespacedName) (current string) {
	// Keep will report any error.
	_ = k.Client.UpdateClaim(ctx, key, k.Listed[key].UID, func(claim lifetime.Claim) error {
		f, err := k.withNamespace(ctx, claim)
		if err == nil {
			current = k.dateIfShortened(f, time.Now())
		}
		return err
	})
	return current
}

func (k *Keeper) dateIfShortened(f lifetime.Facts, now time.Time) string {
	length, _ := ownerref.ParseDuration(k.For)
	limit, shortens := lifetime.KeepForShortens(f, length, now)
	switch {
	case isKeptForGood(f.Whole()):
		return forGood
	case !shortens:
		return ""
	case !limit.Deadline.IsZero():
		return display.Time(limit.Deadline)
	case limit.Length > 0:
		return duration.HumanDuration(limit.Length) + " after its run"
	default:
		return "no date"
	}
}

// Spoken is For, with minutes spelled out, since someone may have meant months.
func (k *Keeper) Spoken() string {
	if length, _ := ownerref.ParseDuration(k.For); length > 0 && strings.HasSuffix(k.For, "m") {
		return display.Count(int(length.Minutes()), "minute")
	}
	return k.For
}

func (k *Keeper) markDryRun(outcome string) string {
	if k.DryRun {
		return outcome + " (dry run)"
	}
	return outcome
}

func (k *Keeper) apply(ctx context.Context, before, after lifetime.Claim) (lifetime.Claim, error) {
	return k.Client.Patch(ctx, claimpatch.Patch{Before: before, After: after, DryRun: k.DryRun})
}

func (k *Keeper) keepForGood(ctx context.Context, claim lifetime.Claim) (string, error) {
	kept, err := k.apply(ctx, claim, lifetime.Keep(claim, k.Signature))
	if err == nil && len(kept.Owners) > 0 {
		err = fmt.Errorf("%s, but it will still be deleted with %s %s, an owner that pvc-tether did not add; see kubectl tether explain",
			k.markDryRun("annotated"), display.Text(kept.Owners[0].Kind), display.Text(kept.Owners[0].Name))
	}
	return "kept", err
}

// withNamespace lacks the namespace if that cannot be read and the claim is held. Only a new hold cannot do without it.
// The claim's record stands in for its runs.
func (k *Keeper) withNamespace(ctx context.Context, claim lifetime.Claim) (lifetime.Facts, error) {
	f := claim.Alone()
	found, err := k.Client.Namespaces(ctx, claim.Namespace)
	switch {
	case err == nil:
		f.Namespace = facts.Namespace(found[0])
	case !claim.Held():
		return f, err
	}
	return f, nil
}

func (k *Keeper) keepForAWhile(ctx context.Context, claim lifetime.Claim, mayShorten bool) (string, error) {
	switch {
	case claim.HasKeepName():
		return "", errors.New("it stays for good, since its name ends in -keep")
	case claim.KeepMark != "":
		return "", errors.New("it stays for good, since it has " + claim.KeepMark + "; if it is no longer needed, remove that first")
	}
	isDoomed := slices.ContainsFunc(claim.Owners, claim.IsOurs) && !claim.OwnPolicy().Is(ownerref.Keep)
	if !isDoomed && !isKeptForGood(claim) {
		return "", errors.New("--for is for a tethered, expiring or kept claim, and this is none of those; kubectl tether explain says how to give it a date, if it can have one")
	}
	f, err := k.withNamespace(ctx, claim)
	if err != nil {
		return "", err
	}
	now := time.Now()
	before := k.dateIfShortened(f, now)
	if before != "" && !mayShorten {
		return "", fmt.Errorf("left as it was (%s), since %s would have it deleted sooner; if you mean that, add --shorten", before, k.Spoken())
	}
	if before == forGood {
		return k.endKeep(ctx, types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name})
	}
	held, err := k.apply(ctx, claim, lifetime.KeepFor(f, k.For, k.Signature, now))
	if err != nil {
		return "", err
	}
	return k.describe(f.With(held), now, before), nil
}

// describe says what --for has done. If the claim has lost time, before says when it would have gone.
func (k *Keeper) describe(f lifetime.Facts, now time.Time, before string) string {
	after := lifetime.Forecast(f, now)
	asked, _ := ownerref.ParseDuration(k.For)
	if after.State == lifetime.Tethered && after.Blocker != lifetime.Mistyped {
		outcome := "kept for " + k.Spoken() + " after its run " + f.CountsFrom().Verb()
		if after.Length > asked {
			outcome += ", or " + duration.HumanDuration(after.Length) + " unless the run succeeds"
		}
		if f.Expires.After(now) {
			outcome += ", and at least until " + display.Time(f.Expires)
		}
		if before != "" {
			outcome += ", which is SHORTER than before (" + strings.TrimSuffix(before, " after its run") + ")"
		}
		return outcome
	}
	if after.Deadline.IsZero() {
		return fmt.Sprintf("kept, with no deadline for now (%s); see kubectl tether explain", after.Blocker)
	}
	outcome := "kept until " + display.Time(after.Deadline)
	if before != "" {
		outcome += ", which is SOONER than before (" + before + ")"
	}
	return outcome
}
