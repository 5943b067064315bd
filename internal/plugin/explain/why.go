package explain

import (
	"cmp"
	"fmt"

	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

var byReason = map[ownerref.Reason]string{
	ownerref.NoPodIdentity:  "The step that made it used a token that names no pod, as Argo's executor.serviceAccountName does, and no single resource step asked for its name. So pvc-tether could not tell which run it belongs to.",
	ownerref.LookupFailed:   "pvc-tether could not look up its run in time, and let it through without an owner so as not to hold up the pipeline.",
	ownerref.WorkflowGone:   "Its run was already being deleted when it was made.",
	ownerref.AlreadyOwned:   "It was made with an owner of its own, which has since been removed.",
	ownerref.Kept:           "It, a step, its run or its namespace was marked pvc-tether/policy=keep, or its name ends in -keep. Removing the mark does not tie it to a run again.",
	ownerref.InvalidPolicy:  "It, a step, its run or its namespace had a pvc-tether setting with a mistyped key or value. That may have meant keep, so no run owns it.",
	ownerref.StaticVolume:   "It asks for an existing volume, by name, by selector or by an empty storage class, and that probably holds data from outside the run.",
	ownerref.NotAVolumeStep: "Your own code made it, not a VolumeOp, CreatePVC or resource step. Such code may be installing something that is meant to last.",
	ownerref.SharedName:     "Nothing shows that this name is per-run, so other runs may share it.",
	ownerref.CacheableStep:  "The step that made it is cached, by KFP or by Argo's memoize. A later run could be handed this claim's name, and would hang if the claim were gone.",
	ownerref.Audit:          "Its namespace was in audit mode, where pvc-tether only records what it would do. It would have tied the claim to its run.",
	ownerref.UsedByService:  "A long-running service mounted it, so pvc-tether untied it from its run.",
	ownerref.OutlivedRun:    "A pod from outside its run was still using it when the run finished, so pvc-tether untied it.",
	ownerref.FailedRun:      "Its run failed, and the run or its namespace keeps the claims of failed runs so that they can be retried.",
	ownerref.Tethered:       "It was tied to its run, but the tie was removed: by hand, or by deleting the run with --cascade=orphan.",
}

func why(it *inventory.Item) string {
	switch it.State {
	case inventory.Terminating:
		return "It has been deleted, and that cannot be undone. Copy out what you need while a running pod still has it."
	case inventory.Tethered:
		return "It was made for one run of a pipeline, so pvc-tether made that run's Workflow its owner. Kubernetes deletes a claim with its owner."
	case inventory.Owned:
		owner := it.Claim.Owners[0]
		return fmt.Sprintf("%s %s owns it. pvc-tether did not set that, and leaves it alone.", display.Text(owner.Kind), display.Text(owner.Name))
	case inventory.Service:
		return cmp.Or(it.Workload, "A long-running service") + " uses it, so it has no run as its owner."
	case inventory.LikelyLeaked:
		return whyUnowned(it) + " It looks like a run's scratch volume, and no run or pod has it now. That is a guess: check before you delete it."
	default:
		return whyUnowned(it)
	}
}

func whyUnowned(it *inventory.Item) string {
	recorded := byReason[it.Claim.Reason]
	if it.State == inventory.Kept {
		return byReason[ownerref.Kept]
	}
	if it.Reason != it.Claim.Reason {
		return cmp.Or(recorded, whyUnseen(it)) + " It cannot be given an owner now. " + wouldBe(it.Reason)
	}
	return cmp.Or(recorded, whyUnseen(it))
}

// wouldBe rewords the reasons that tell of a release, for a claim that never had an owner.
func wouldBe(reason ownerref.Reason) string {
	if reason == ownerref.OutlivedRun {
		return "A pod from outside its run still uses it."
	}
	return byReason[reason]
}

func whyUnseen(it *inventory.Item) string {
	const unseen = "pvc-tether has no record of it"
	switch {
	case it.NamespaceObject == nil:
		return unseen + ". It acts only in namespaces labelled " + ownerref.ModeLabel + ", and you may not read this one's labels."
	case !it.Namespace.Label.Set:
		return fmt.Sprintf("%s: namespace %s lacks the label %s, and nothing happens without it.", unseen, it.Claim.Namespace, ownerref.ModeLabel)
	case it.Namespace.Mode() == ownerref.ModeOff:
		return fmt.Sprintf("%s: namespace %s is labelled %s=off.", unseen, it.Claim.Namespace, ownerref.ModeLabel)
	case it.Evidence.Step != nil && it.Run != nil:
		return fmt.Sprintf("%s, though Workflow %s seems to have made it. Either the namespace was labelled later, or pvc-tether was not running.", unseen, it.Run.Name)
	default:
		return unseen + ". Either no pipeline step made it, or it was made before the namespace was labelled, or pvc-tether was not running."
	}
}
