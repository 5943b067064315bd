package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/plugin/adopt"
	"github.com/pvc-tether/pvc-tether/internal/plugin/expire"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// command, like every action, holds only names that the API server has validated.
func command(it *inventory.Item, goal, verb string) Action {
	return Action{goal, []string{fmt.Sprintf("kubectl %s -n %s %s", verb, it.Claim.Namespace, it.Claim.Name)}}
}

func actions(it *inventory.Item, life lifetime.Life, now time.Time) []Action {
	namespace, name := it.Claim.Namespace, it.Claim.Name
	disown := Action{"To keep it, remove its owners", []string{
		fmt.Sprintf(`kubectl patch pvc -n %s %s --type=merge -p '{"metadata":{"ownerReferences":null}}'`, namespace, name),
	}}
	actions := []Action{}
	switch it.State {
	case lifetime.Terminating:
		if life.WillBeUnprotected {
			actions = append(actions, Action{"To leave time to save its disk", []string{it.Claim.KeepCommand()}})
		}
		actions = append(actions, retainDisk(it)...)
		_, waitsForAPerson := life.Next.(lifetime.WarnOfPods)
		if holders := deleteFinishedPods(it); holders != nil && (waitsForAPerson || !life.WillBeUnprotected) {
			actions = append(actions, Action{"To let it go, with all its data, delete the finished pods", holders})
		}
		return actions
	case lifetime.Tethered, lifetime.Expiring:
		keep := command(it, "To keep this claim", "tether keep")
		if len(it.Claim.OtherOwners()) > 0 {
			keep = disown
		}
		week := command(it, "To keep it for a week after its run "+life.WaitsFor.Verb(), "tether keep --for 7d")
		if it.State == lifetime.Expiring {
			week.Goal = "To have it deleted a week from now instead"
		}
		actions := []Action{keep, week, Action(ownerref.Tethered.Describe().Remedy)}
		if it.Whole().IsExpiredByHand() {
			actions[2] = command(it, "To put it back as it was, with no deadline", "tether expire --cancel")
		}
		if _, shortens := lifetime.KeepForShortens(it.Facts, 7*24*time.Hour, now); shortens {
			actions = slices.Delete(actions, 1, 2)
		}
		return append(actions, waysOut(it, life)...)
	case lifetime.Owned:
		return []Action{disown}
	case lifetime.Service:
		return actions
	default:
	}

	if it.State == lifetime.LikelyLeaked {
		actions = append(actions, command(it, "To keep it, so that nobody takes it for a leak", "tether keep"))
	}
	if it.NamespaceObject != nil && it.Namespace.Mode() != ownerref.ModeEnforce {
		actions = append(actions, Action{"To have future runs' claims deleted with them, and to allow adopt and expire, an administrator runs", []string{
			fmt.Sprintf("kubectl label namespace %s %s=enforce --overwrite", namespace, ownerref.ModeLabel),
		}})
	}
	if remedy := it.Reason.Describe().Remedy; remedy.Goal != "" && remedyApplies(it) {
		actions = append(actions, Action(remedy))
	}
	if len(adopt.Make(it, "").Owners) > 0 {
		actions = append(actions, command(it, "To have this one deleted with its run", "tether adopt"))
	} else if it.Run != nil && len(adopt.Make(it, it.Run.Name).Owners) > 0 {
		actions = append(actions, command(it, "If Workflow "+it.Run.Name+" made it, to have it deleted with that run", "tether adopt --workflow "+it.Run.Name))
	}
	return append(actions, removal(it)...)
}

// waysOut is for a claim whose run nothing will end.
func waysOut(it *inventory.Item, life lifetime.Life) []Action {
	if life.EndlessRun == nil || life.Blocker == lifetime.Mistyped {
		return nil
	}
	from := ownerref.FromSuccess
	if life.EndlessRun.Failed() {
		from = ownerref.FromFinish
	}
	annotate := fmt.Sprintf("kubectl annotate namespace %s %s=%s --overwrite", it.Claim.Namespace, ownerref.CountFromAnnotation, from)
	return []Action{
		{"To have Workflows deleted, and their claims with them, put this in their spec", []string{"ttlStrategy: {secondsAfterCompletion: 86400}"}},
		{"To free the claims of finished runs and keep their Workflows, an administrator runs", []string{annotate}},
	}
}

// remedyApplies is false where a claim's reason is out of date, or the remedy is one that its pipeline cannot follow.
func remedyApplies(it *inventory.Item) bool {
	needsAResourceStep := it.Reason == ownerref.NoPodIdentity && it.Claim.HasDriverName()
	return it.Reason != ownerref.Tethered && it.Reason != ownerref.Expiring && !needsAResourceStep
}

// removal is the way to be rid of an unowned claim, if there should be one.
func removal(it *inventory.Item) []Action {
	goesWithItsRun := it.State == lifetime.WouldBeTethered || it.State == lifetime.Missed
	runIsComing := slices.ContainsFunc(it.Newcomers(), func(run ownerref.Identity) bool { return !it.Workflows[run.UID].Finished })
	isWanted := it.Service() != "" || it.Busy() != "" || it.Protection != "" || it.MadeElsewhere != "" || it.LeftBehindIn() != "" || runIsComing
	mayBeWanted := len(it.UnreadWorkloads) > 0
	if goesWithItsRun || isWanted || mayBeWanted {
		return nil
	}
	expiry := command(it, "To have it deleted in two weeks, with a warning, unless it is wanted or kept by then", "tether expire --in 14d")
	if mayBeCached(it) {
		expiry.Goal += ".\nIf a cached step made it, later runs will hang without it, so turn that step's caching off first"
	}
	// A guess is no ground for deleting at once.
	if it.State == lifetime.LikelyLeaked || expire.Make(it.AsIfEnforced(), nil, "14d", lifetime.Signature{}, time.Now()).Refusal == "" {
		return []Action{expiry}
	}
	mayBeAnyones := !it.Claim.Creator.Known() && !it.Evidence.Conclusive
	if mayBeAnyones || it.State == lifetime.Kept || it.Reason == ownerref.RunResult {
		return nil
	}
	deletion := command(it, "To delete it now, with all its data", "delete pvc")
	if mayBeCached(it) {
		deletion.Goal = "If a cached step made it, later runs will hang without it.\nTo delete it, with all its data, once that step's caching is off for good"
	}
	deletion.Lines = append(deleteFinishedPods(it), deletion.Lines...)
	return []Action{deletion}
}

// retainDisk is the last rescue for a claim whose deletion cannot be stopped.
func retainDisk(it *inventory.Item) []Action {
	if it.Retain || len(validation.IsDNS1123Subdomain(it.Claim.Volume)) > 0 {
		return nil
	}
	return []Action{{"To save its disk, an administrator runs this before it goes", []string{
		fmt.Sprintf(`kubectl patch pv %s -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`, it.Claim.Volume),
	}}}
}

// mayBeCached is false only where it is known that no cache holds the claim's name. Admission stops at the
// first reason to spare a claim, so a kept or shared one may be cached too, and audit lets KFP v1's cache be.
func mayBeCached(it *inventory.Item) bool {
	return it.Reason == ownerref.CacheableStep || it.Reason == ownerref.SharedName || !it.Claim.Released() && !it.Claim.HasDriverName()
}

// deleteFinishedPods removes those that would hold the claim in Terminating.
func deleteFinishedPods(it *inventory.Item) []string {
	var names []string
	for _, pod := range it.Pods {
		if pod.Finished {
			names = append(names, pod.Name)
		}
	}
	if names == nil {
		return nil
	}
	return []string{fmt.Sprintf("kubectl delete pod -n %s %s", it.Claim.Namespace, strings.Join(names, " "))}
}
