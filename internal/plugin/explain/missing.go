package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
)

// Absence is what can be said of a claim that does not exist.
type Absence struct {
	// Why and When come from its Collected Event. They are empty if there is none.
	Why  string `json:"why,omitempty"`
	When string `json:"when,omitempty"`
	// Notes are whole sentences.
	Notes []string `json:"notes"`
}

// Missing looks for traces of a claim, and failing that for what its name may have been meant as.
func Missing(ctx context.Context, c client.Client, namespace, name string, released []inventory.Volume) (Absence, error) {
	defer c.Progress.Clear()
	a := Absence{Notes: []string{}}
	for _, volume := range released {
		if volume.Claim == name && volume.Retain {
			a.Notes = append(a.Notes, fmt.Sprintf("Its disk still exists, as PersistentVolume %s. An administrator can attach that to a new claim.", volume.Name))
		}
	}
	deleted, event := nearNames{wanted: name}, (*corev1.Event)(nil)
	err := eachCollected(ctx, c, namespace, func(e *corev1.Event) {
		deleted.consider(e.InvolvedObject.Name)
		if e.InvolvedObject.Name == name && (event == nil || event.LastTimestamp.Before(&e.LastTimestamp)) {
			event = e
		}
	})
	switch {
	case event != nil:
		a.Why, a.When = display.Sentence(event.Message), display.Time(event.LastTimestamp.Time)
		return a, nil
	case apierrors.IsForbidden(err):
		a.Notes = append(a.Notes, "To see whether it was deleted lately, you need permission to list events.")
	case err != nil:
		return a, err
	case len(a.Notes) == 0:
		a.Notes = append(a.Notes, "There is no record of it, so check the name and the namespace. Only a tethered or expiring claim leaves one when it is deleted, and for just an hour by default; after that, ask an administrator to search pvc-tether's log.")
	}

	claims, runs := nearNames{wanted: name}, nearNames{wanted: name}
	err = errors.Join(
		c.EachClaim(ctx, namespace, func(pvc *corev1.PersistentVolumeClaim) {
			claims.consider(pvc.Name)
			runs.consider(facts.RecordedKFPRun(pvc).Name)
		}),
		c.EachWorkflow(ctx, namespace, func(wf *argo.Workflow) { runs.consider(wf.Name) }))
	a.Notes = slices.Concat(a.Notes, claims.note("Claims with a similar name"), runs.note("Runs with a similar name"))
	a.Notes = append(a.Notes, deleted.note("Claims with a similar name that were deleted lately")...)
	if errors.Is(err, argo.ErrNotInstalled) {
		return a, nil
	}
	return a, err
}

// DeletedOfRun names the claims of a run that still have a Collected Event. Without the right to list Events, there are none.
func DeletedOfRun(ctx context.Context, c client.Client, namespace string, run inventory.RunQuery) ([]string, error) {
	defer c.Progress.Clear()
	var names []string
	err := eachCollected(ctx, c, namespace, func(e *corev1.Event) {
		if run.IsNamedBy(e.Annotations) {
			names = append(names, display.Text(e.InvolvedObject.Name))
		}
	})
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return names, err
}

func eachCollected(ctx context.Context, c client.Client, namespace string, visit func(*corev1.Event)) error {
	return client.Each(ctx, c, "events", func(ctx context.Context, opts metav1.ListOptions) (*corev1.EventList, error) {
		opts.FieldSelector = "involvedObject.kind=PersistentVolumeClaim,reason=" + install.CollectedEvent
		return c.Kube.CoreV1().Events(namespace).List(ctx, opts)
	}, visit)
}

// nearNames keeps the few names that are nearest to a wanted one.
type nearNames struct {
	wanted string
	found  []nearName
}

type nearName struct {
	name  string
	slips int
}

// consider takes a name that is a few slips away, or that holds the wanted one or is held in it.
func (n *nearNames) consider(name string) {
	const kept, mostSlips, shortest = 3, 3, 4
	wanted, lower := strings.ToLower(n.wanted), strings.ToLower(name)
	holds := min(len(name), len(wanted)) >= shortest && (strings.Contains(lower, wanted) || strings.Contains(wanted, lower))
	if !holds && max(len(name)-len(wanted), len(wanted)-len(name)) > mostSlips {
		return
	}
	near := nearName{display.Text(name), levenshtein.ComputeDistance(lower, wanted)}
	if (holds || near.slips <= min(mostSlips, len(wanted)/2)) && !slices.Contains(n.found, near) {
		n.found = append(n.found, near)
		slices.SortStableFunc(n.found, func(a, b nearName) int { return cmp.Compare(a.slips, b.slips) })
		n.found = n.found[:min(len(n.found), kept)]
	}
}

func (n *nearNames) note(heading string) []string {
	var names []string
	for _, near := range n.found {
		names = append(names, near.name)
	}
	if names == nil {
		return nil
	}
	return []string{heading + ": " + strings.Join(names, ", ") + "."}
}
