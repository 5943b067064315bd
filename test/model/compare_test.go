package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// This file holds the cluster to the oracle.

// settle does not sit out a silent countdown, which only an edit of the namespace or a fault could still stop.
func (r *run) settle() {
	r.catchUp()
	r.awaitEach(r.compare)
}

// settleFully does, and so comes before those.
func (r *run) settleFully() {
	r.catchUp()
	r.awaitEach(func(c *claim, actual *corev1.PersistentVolumeClaim) error {
		if err := r.compare(c, actual); err != nil || !c.collected || isDeleted(actual) {
			return err
		}
		return fmt.Errorf("claim %s should be gone, and has %v", actual.Name, actual.Annotations)
	})
}

func (r *run) awaitUnseenReleases() {
	r.awaitEach(func(c *claim, actual *corev1.PersistentVolumeClaim) error {
		if err := r.compare(c, actual); err != nil || !c.held || !c.hasAnUnseenEnd() {
			return err
		}
		return fmt.Errorf("claim %s should be released as %v", actual.Name, c.unseenAs)
	})
}

// comparison is given nil for a claim that is gone.
type comparison func(*claim, *corev1.PersistentVolumeClaim) error

func (r *run) awaitEach(compare comparison) {
	harness.Eventually(r.T, func() error { return r.compareEach(compare) })
}

func (r *run) compareEach(compare comparison) error {
	actual := map[types.UID]*corev1.PersistentVolumeClaim{}
	for _, pvc := range r.Claims() {
		actual[pvc.UID] = &pvc
	}
	for _, c := range r.claims {
		if err := compare(c, actual[c.object.UID]); err != nil {
			return mismatch(err)
		}
	}
	return nil
}

func isDeleted(actual *corev1.PersistentVolumeClaim) bool {
	return actual == nil || actual.DeletionTimestamp != nil
}

// compare returns what may yet come right, and fails the run at once on what cannot.
func (r *run) compare(c *claim, actual *corev1.PersistentVolumeClaim) error {
	if isDeleted(actual) {
		if !c.collected {
			r.T.Fatal(mismatch(fmt.Errorf("claim %s was wanted, and has been deleted", c.object.Name)))
		}
		return nil
	}
	for _, ref := range actual.OwnerReferences {
		if ref.Kind != "Namespace" && !slices.ContainsFunc(c.users, func(w *workflow) bool { return w.object.UID == ref.UID }) {
			r.T.Fatal(mismatch(fmt.Errorf("claim %s names %s/%s, which neither made nor used it", actual.Name, ref.Name, ref.UID)))
		}
	}
	reason := actual.Annotations[fixture.Reason]
	// The oracle cannot say when these two releases come, so it follows the cluster.
	if len(actual.OwnerReferences) == 0 && (c.mayBeReleased || slices.Contains(c.unseenAs, reason)) {
		c.release()
	}

	switch {
	case c.collected:
		return nil
	case !c.held:
		// Several reasons can hold at once, so only the owners are compared.
		return harness.Check(actual, reason)
	case c.copied:
		return harness.CheckHeld(actual, "expiring")
	case c.counting:
		return cmp.Or(harness.CheckHeld(actual, "expiring"), c.checkRecord(actual), c.checkFaultsOnlyAddTime(actual))
	default:
		return cmp.Or(harness.CheckHeld(actual, "tethered", objects(c.owners)...), c.checkRecord(actual), c.checkFaultsOnlyAddTime(actual))
	}
}

func (c *claim) checkAdmitted(reason string) error {
	if !c.held {
		return harness.Check(c.object, reason)
	}
	return cmp.Or(harness.CheckHeld(c.object, reason, objects(c.owners)...), c.checkRecord(c.object))
}

// checkRecord waits for what the oracle takes to have been seen, since a pause or another edit may come next.
func (c *claim) checkRecord(actual *corev1.PersistentVolumeClaim) error {
	var record struct {
		Runs []struct {
			UID                    types.UID
			Outcome                string
			KeepOnFailure, Deleted bool
		}
		HeldBack bool
	}
	text := actual.Annotations[fixture.History]
	if err := json.Unmarshal([]byte(text), &record); err != nil {
		return fmt.Errorf("the record of %s: %w", actual.Name, err)
	}
	got, want := map[types.UID]sighting{}, map[types.UID]sighting{}
	for _, run := range record.Runs {
		got[run.UID] = sighting{Succeeded: run.Outcome == "succeeded", KeepOnFailure: run.KeepOnFailure}
		if run.Deleted {
			got[run.UID] = sighting{Deleted: true}
		}
	}
	for run, seen := range c.runs {
		want[run.object.UID] = seen
	}
	differs := func(length time.Duration) bool {
		return strings.Contains(text, strconv.Quote(length.String())) != c.heard.Has(length)
	}
	if !maps.Equal(got, want) || record.HeldBack != c.heldBack || slices.ContainsFunc([]time.Duration{namespaceTime, runTime, failedRunTime}, differs) {
		return fmt.Errorf("claim %s should have the lengths %v and the runs %+v on record (held back: %t), and has %s", actual.Name, c.heard.UnsortedList(), want, c.heldBack, text)
	}
	return nil
}

// mismatch marks the failures that mutants.sh looks for.
func mismatch(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the cluster differs from the oracle: %w", err)
}

func objects(workflows []*workflow) []*wfv1.Workflow {
	var out []*wfv1.Workflow
	for _, w := range workflows {
		out = append(out, w.object)
	}
	return out
}
