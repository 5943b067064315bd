package explain

import (
	"fmt"
	"slices"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

func why(it *inventory.Item) string {
	switch it.State {
	case lifetime.Terminating:
		if slices.ContainsFunc(it.Pods, func(pod ownerref.Pod) bool { return !pod.Finished && !pod.Terminating }) {
			return "It has been deleted, and that cannot be undone. Copy out what you need while a running pod still has it."
		}
		return "It has been deleted, and that cannot be undone. No new pod can mount it."
	case lifetime.Tethered:
		if it.Whole().IsExpiredByHand() {
			return "A person gave it a deadline, but then a run used it. Its countdown starts again after that run."
		}
		if len(it.Claim.CoOwners) > 0 {
			return "More than one run has made, used or named it, so it waits for each of them."
		}
		return ownerref.Tethered.Describe().Sentence
	case lifetime.Owned:
		// A run's own reference, from setOwnerReference, was there before any of ours could be.
		if (it.Claim.Released() || it.Claim.Reason == ownerref.Kept) && it.Claim.Owners[0].UID != it.Claim.Creator.UID {
			return fmt.Sprintf("%s So pvc-tether untied it from its run. That left %s, an owner which pvc-tether did not add, and which may go sooner than the run.", it.Reason.Describe().Sentence, ownerName(it.Claim.Owners[0]))
		}
		return ownerName(it.Claim.Owners[0]) + " owns it. pvc-tether did not set that, and leaves it alone."
	case lifetime.Expiring:
		if it.Whole().IsExpiredByHand() {
			return "It had no owner, and a person has given it a deadline."
		}
		return ownerref.Expiring.Describe().Sentence
	case lifetime.Kept:
		return ownerref.Kept.Describe().Sentence + " Removing the mark does not tie it to a run again."
	case lifetime.Released:
		return whyReleased(it)
	case lifetime.Service:
		return "A long-running service uses it (" + it.Service() + "), so it has no run as its owner."
	case lifetime.LikelyLeaked:
		return whyUnowned(it) + " It looks like a run's scratch volume, and no run or pod has it now. " + it.SignOfScratch() + " That is a guess."
	default:
		return whyUnowned(it)
	}
}

func whyReleased(it *inventory.Item) string {
	hasLostItsOwners := it.Reason == ownerref.Tethered || it.Reason == ownerref.Expiring
	switch {
	case !hasLostItsOwners:
		return it.Reason.Describe().Sentence + " So pvc-tether will not delete it."
	case it.SignOfACopy != "":
		return "It is a restored copy of a claim that was tied to a run: " + it.SignOfACopy + ". The copy has no owner, so pvc-tether will not delete it."
	case it.Reason == ownerref.Expiring:
		return "It was counting down to its deletion, but has lost its hold: someone removed that, or the claim was restored from a backup without its owners."
	default:
		return "It was tied to its run, but the tie is gone: someone removed it, the run was deleted with --cascade=orphan, or the claim was restored from a backup without its owners."
	}
}

func whyUnowned(it *inventory.Item) string {
	recorded := it.Claim.Reason.Describe()
	text := recorded.Sentence
	if recorded.Reason == ownerref.Untouched {
		text += " " + whyUnseen(it)
	}
	if it.Reason != it.Claim.Reason {
		text += " It cannot be given an owner now. " + it.Reason.Describe().Sentence
	}
	return text
}

func whyUnseen(it *inventory.Item) string {
	switch {
	case it.NamespaceObject == nil:
		return "It acts only in namespaces labelled " + ownerref.ModeLabel + ", and you may not read this one's labels."
	case !it.Namespace.Label.Set:
		return fmt.Sprintf("Namespace %s lacks the label %s, and nothing happens without it.", it.Claim.Namespace, ownerref.ModeLabel)
	case it.Namespace.Mode() == ownerref.ModeOff:
		return fmt.Sprintf("Namespace %s is labelled %s=off.", it.Claim.Namespace, ownerref.ModeLabel)
	case it.Evidence.Step != nil && it.Run != nil:
		return fmt.Sprintf("Workflow %s seems to have made it, so either the namespace was labelled later, or pvc-tether was not running.", it.Run.Name)
	case it.MadeElsewhere != "":
		return "A step from another namespace made it: " + it.MadeElsewhere + ". A Workflow can own claims only in its own namespace."
	default:
		return "It may be from a person or a tool, or from a step in another namespace, where no Workflow can own it. Or it was made before the namespace was labelled, or while pvc-tether was not running."
	}
}
