package explain

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

func when(it *inventory.Item, now time.Time) string {
	switch it.State {
	case inventory.Terminating:
		if len(it.Pods) > 0 {
			return "As soon as the pods below are deleted. Finished pods hold it too."
		}
		return "As soon as its finalizers are removed: " + display.Text(strings.Join(it.Finalizers, ", ")) + "."
	case inventory.Owned:
		return "When its last owner is deleted."
	case inventory.Tethered:
		return whenTethered(it, now)
	default:
		return "Never by itself. It stays until someone deletes it."
	}
}

func whenTethered(it *inventory.Item, now time.Time) string {
	sentences := []string{"With its run."}
	if len(it.Claim.Owners) > 1 {
		sentences[0] = "When the last of its owners is deleted."
	}
	for _, id := range it.Claim.Tethers() {
		sentences = append(sentences, fate(it.FindRun(id.UID), id, now)...)
	}
	return strings.Join(append(sentences, "Deleting a run, by hand or by a clean-up job, ends its hold on the claim at once."), " ")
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
		sentences = []string{fmt.Sprintf("Workflow %s has finished and will be deleted %s.", run.Name, AtTheLatest(expiry, now))}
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

// AtTheLatest writes a deadline both exactly and from now.
func AtTheLatest(t, now time.Time) string {
	if !t.After(now) {
		return "any moment now"
	}
	return fmt.Sprintf("by %s at the latest (in about %s)", t.Add(time.Minute-1).UTC().Format("2006-01-02 15:04 MST"), duration.HumanDuration(t.Sub(now)))
}
