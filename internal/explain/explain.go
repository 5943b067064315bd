// Package explain tells someone who knows little Kubernetes what will become of a claim, and how to change that.
package explain

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pvc-tether/pvc-tether/internal/display"
	"github.com/pvc-tether/pvc-tether/internal/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Explanation is the answer for one claim.
type Explanation struct {
	Why  string `json:"why"`
	When string `json:"when"`
	// Pods mount the claim, and hold up its deletion even once they have finished.
	Pods    []Pod    `json:"pods"`
	Notes   []string `json:"notes"`
	Actions []Action `json:"actions"`
}

// Pod is one that mounts the claim.
type Pod struct {
	Name     string `json:"name"`
	Finished bool   `json:"finished"`
}

// Action is a way to change the outcome.
type Action struct {
	Goal string `json:"goal"`
	// Lines are a command, or the line to write in each kind of pipeline.
	Lines []string `json:"lines"`
}

// Claim explains one claim.
func Claim(it *inventory.Item, now time.Time) Explanation {
	e := Explanation{Why: why(it), When: when(it, now), Pods: []Pod{}, Notes: notes(it), Actions: actions(it)}
	for _, pod := range it.Pods {
		e.Pods = append(e.Pods, Pod{Name: pod.Name, Finished: pod.Finished})
	}
	return e
}

func notes(it *inventory.Item) []string {
	notes := []string{}
	if it.NamespaceObject != nil {
		for _, mistake := range inventory.Mistakes(it.NamespaceObject) {
			notes = append(notes, fmt.Sprintf("In namespace %s, %s.", it.Claim.Namespace, mistake))
		}
	}
	if change := ownerref.Review(it.Usage); change.Release != "" {
		notes = append(notes, fmt.Sprintf("It should be released (%s), but has not been. If this lasts, pvc-tether is not running: keep it yourself, as below.", change.Release))
	} else if it.State == inventory.Tethered && it.Workload != "" {
		notes = append(notes, it.Workload+" names it but has no pod now, so nothing has released it. Keep it if that service needs it.")
	}
	if it.Retain {
		notes = append(notes, "Its volume's reclaim policy is Retain: the disk stays, and is billed, after the claim is deleted.")
	}
	return notes
}

func when(it *inventory.Item, now time.Time) string {
	switch it.State {
	case inventory.Terminating:
		if len(it.Pods) > 0 {
			return "As soon as the pods below are deleted. Finished pods hold it too."
		}
		return "As soon as its finalizers are removed: " + display.Text(strings.Join(it.Object.Finalizers, ", ")) + "."
	case inventory.Owned:
		return "When its last owner is deleted."
	case inventory.Tethered:
		return whenTethered(it, now)
	default:
		return "Never by itself. It stays until someone deletes it."
	}
}

func whenTethered(it *inventory.Item, now time.Time) string {
	var sentences []string
	for _, id := range it.Claim.Tethers() {
		sentences = append(sentences, fate(it.FindRun(id.UID), id, now))
	}
	if len(it.Claim.Owners) > 1 {
		return "When the last of its owners is deleted. " + strings.Join(sentences, " ")
	}
	return "With its run. " + sentences[0]
}

func fate(run *inventory.Run, id ownerref.Identity, now time.Time) string {
	if run == nil || run.Terminating {
		return fmt.Sprintf("Workflow %s has been deleted.", display.Text(id.Name))
	}
	ttl, limited := run.TTL(run.Failed)
	switch expiry := run.Expiry(); {
	case !expiry.IsZero():
		return fmt.Sprintf("Workflow %s has finished and will be deleted %s.", run.Name, At(expiry, now))
	case limited:
		return fmt.Sprintf("Workflow %s is still running, and will be deleted %s after it succeeds.", run.Name, duration.HumanDuration(ttl))
	case run.RunID != "":
		return fmt.Sprintf("Kubeflow Pipelines deletes Workflow %s some time after it finishes: 24 hours, unless your administrator changed that.", run.Name)
	default:
		return fmt.Sprintf("Workflow %s has no time limit (ttlStrategy), so it stays until something deletes it.", run.Name)
	}
}

// At writes a time both exactly and from now.
func At(t, now time.Time) string {
	if !t.After(now) {
		return "any moment now"
	}
	return fmt.Sprintf("in %s, at %s", duration.HumanDuration(t.Sub(now)), t.UTC().Format("2006-01-02 15:04 MST"))
}
