package explain

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

func when(it *inventory.Item, now time.Time) string {
	switch it.State {
	case lifetime.Terminating:
		if len(it.Pods) > 0 {
			return "As soon as the pods below are deleted. Finished pods hold it too."
		}
		return "As soon as its finalizers are removed: " + display.Text(strings.Join(it.Finalizers, ", ")) + "."
	case lifetime.Owned:
		return "When its last owner is deleted."
	case lifetime.Tethered:
		return whenTethered(it, now)
	case lifetime.Expiring:
		return whenExpiring(it, now)
	default:
		return "Never by itself. It stays until someone deletes it."
	}
}

func whenTethered(it *inventory.Item, now time.Time) string {
	sentences := []string{"With its run."}
	if len(it.Claim.Tethers())+len(it.Claim.OtherOwners()) > 1 {
		sentences[0] = "When the last of its owners is deleted."
	}
	for _, id := range it.Claim.Tethers() {
		sentences = append(sentences, fate(it.FindRun(id.UID), id, now)...)
	}
	if !it.Claim.Held() {
		return strings.Join(append(sentences, "If the run is deleted sooner, by hand or by a clean-up job, so is the claim."), " ")
	}
	length, known := it.Hold()
	if !known || it.Claim.Undated {
		return noDeadline(it)
	}
	if !it.Claim.Expires.IsZero() {
		sentences = append(sentences, "The claim does not go before "+display.Time(it.Claim.Expires)+", its "+ownerref.ExpiresAnnotation+".")
	}
	sentences[0] = duration.HumanDuration(length) + " after its last run is deleted."
	if afterSuccess, _ := it.Terms().Retention(it.Claim).After(true); afterSuccess != length {
		sentences[0] = fmt.Sprintf("%s after its last run is deleted if that has succeeded, and otherwise %s after.", duration.HumanDuration(afterSuccess), duration.HumanDuration(length))
	}
	if expiry := it.Expiry(); !expiry.IsZero() {
		sentences = append(sentences, "So the claim goes "+atTheLatest(expiry, now)+".")
	}
	return strings.Join(append(sentences, "If the run is deleted sooner, the countdown starts sooner."), " ")
}

func whenExpiring(it *inventory.Item, now time.Time) string {
	length, known := it.Hold()
	claim := it.Claim
	switch {
	case !known, claim.Undated, claim.Reason == ownerref.Expiring && claim.Expires.IsZero():
		return noDeadline(it)
	case len(claim.OtherOwners()) > 0:
		return fmt.Sprintf("Not while %s owns it. A countdown of %s starts after that.", ownerName(claim.OtherOwners()[0]), duration.HumanDuration(length))
	case claim.Reason != ownerref.Expiring:
		return fmt.Sprintf("%s after pvc-tether starts its countdown. If that has not happened in a moment, pvc-tether is not running.", duration.HumanDuration(length))
	}
	text := fmt.Sprintf("At %s (in about %s), unless a run or a service wants it by then.", display.Time(claim.Expires), duration.HumanDuration(claim.Expires.Sub(now)))
	if !claim.Expires.After(now) {
		text = "Its time is up, so pvc-tether deletes it as soon as it can."
	}
	if busy := it.Busy(); busy != "" {
		text += " It will wait for " + busy + " to finish."
	}
	return text
}

func noDeadline(it *inventory.Item) string {
	if problem := it.Terms().Retention(it.Claim).Problem(); problem != "" {
		return "It is held with no deadline, because " + problem + ". Mend that, or use kubectl tether keep --for."
	}
	if _, known := it.Hold(); known {
		return "Never, while its annotation " + ownerref.ExpiresAnnotation + " is missing or is not a time such as 2030-01-31T12:00:00Z."
	}
	return "It is held with no deadline, because no " + ownerref.KeepForAnnotation + " applies to it any more."
}

func ownerName(ref metav1.OwnerReference) string {
	return display.Text(ref.Kind) + " " + display.Text(ref.Name)
}

// fate says when a Workflow goes at the latest, and what could make that sooner.
func fate(run *inventory.Run, id ownerref.Identity, now time.Time) []string {
	if run == nil || run.Terminating {
		return []string{fmt.Sprintf("Workflow %s has been deleted.", display.Text(id.Name))}
	}
	limits := run.Limits()
	var sentences []string
	switch expiry := run.Expiry(); {
	case !expiry.IsZero():
		sentences = []string{fmt.Sprintf("Workflow %s has finished and will be deleted %s.", run.Name, atTheLatest(expiry, now))}
	case !run.Finished && (limits[0] != nil || limits[1] != nil):
		sentences = []string{fmt.Sprintf("Workflow %s is still running. %s", run.Name, afterItsEnd(limits[0], limits[1]))}
	default:
		sentences = []string{fmt.Sprintf("Workflow %s has no time limit (ttlStrategy), so it stays until something deletes it.", run.Name)}
	}
	for _, limit := range limits {
		if limit != nil && limit.ByKFP {
			sentences = append(sentences, "Kubeflow Pipelines deletes a run's Workflow after 24 hours, whatever its ttlStrategy says, unless your administrator changed that.")
			break
		}
	}
	switch {
	case run.Schedule == nil:
	case run.Schedule.Kind == "CronWorkflow":
		sentences = append(sentences, fmt.Sprintf("CronWorkflow %s may delete it sooner: by default it keeps only its last 3 successes and 1 failure.", display.Text(run.Schedule.Name)))
	default:
		sentences = append(sentences, "It goes sooner if its recurring run is deleted.")
	}
	return sentences
}

func afterItsEnd(success, failure *inventory.Limit) string {
	if success != nil && failure != nil && success.After == failure.After {
		return fmt.Sprintf("It will be deleted %s after it ends, at the latest.", duration.HumanDuration(success.After))
	}
	clause := func(limit *inventory.Limit) string {
		if limit == nil {
			return "it has no time limit"
		}
		return fmt.Sprintf("it will be deleted %s later, at the latest", duration.HumanDuration(limit.After))
	}
	return fmt.Sprintf("If it succeeds, %s; if it fails, %s.", clause(success), clause(failure))
}

// atTheLatest writes a deadline both exactly and from now.
func atTheLatest(t, now time.Time) string {
	if !t.After(now) {
		return "any moment now"
	}
	return fmt.Sprintf("by %s at the latest (in about %s)", display.Time(t.Add(time.Minute-1)), duration.HumanDuration(t.Sub(now)))
}
