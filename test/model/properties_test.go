package model

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/harness"
)

// checkMoreTimeLosesNothing looks only at the cluster, at the end of a run: if a claim has survived, so has its twin with keep-for.
// It returns how many such pairs there are.
func (r *run) checkMoreTimeLosesNothing() (pairs int) {
	left := r.Claims()
	survives := func(c *claim) bool {
		return slices.ContainsFunc(left, func(pvc corev1.PersistentVolumeClaim) bool {
			return pvc.UID == c.object.UID && pvc.DeletionTimestamp == nil
		})
	}
	for _, c := range r.claims {
		if !c.ownKeepFor || c.twin == nil || c.twin.mayBeReleased || !survives(c.twin) {
			continue
		}
		pairs++
		if !survives(c) {
			r.T.Fatal(mismatch(fmt.Errorf("%s survived without keep-for, and %s did not with it", c.twin.object.Name, c.object.Name)))
		}
	}
	return pairs
}

// checkFaultsOnlyAddTime holds a deadline to what the server has seen or recorded, whatever faults came between.
func (c *claim) checkFaultsOnlyAddTime(actual *corev1.PersistentVolumeClaim) error {
	switch deadline := harness.Deadline(actual); {
	case c.overdue:
		// A date in the past stays until the server is free to replace it.
		return nil
	case deadline.Before(c.earliest):
		return fmt.Errorf("the deadline of %s is %s, and must not be before %s", actual.Name, deadline, c.earliest)
	case c.counting && !c.hasADate() && !deadline.IsZero():
		return fmt.Errorf("the countdown of %s should be silent, and has the deadline %s", actual.Name, deadline)
	default:
		return nil
	}
}

// checkWhatIsPrintedHappens holds status to the oracle that the controller is held to, and to the dates that the controller has set.
func checkWhatIsPrintedHappens(t *testing.T, batch []*run) (checked int) {
	harness.Eventually(t, func() error {
		printed := map[client.ObjectKey]harness.StatusItem{}
		for _, item := range harness.ReadStatus(t, cluster, "-A", "--state=tethered,expiring").Items {
			printed[client.ObjectKey{Namespace: item.Namespace, Name: item.Name}] = item
		}
		var problems error
		checked = 0
		for _, r := range batch {
			for _, c := range r.claims {
				// status cannot know that the server is not free to act on a date that has passed, or on a silent countdown.
				isDue := c.overdue || (c.counting && !c.hasADate())
				if c.isWatched() && !c.mayBeReleased && !isDue {
					checked++
					problems = errors.Join(problems, r.comparePrinted(t, c, printed[client.ObjectKeyFromObject(c.object)]))
				}
			}
		}
		return mismatch(problems)
	})
	return checked
}

func (r *run) comparePrinted(t *testing.T, c *claim, printed harness.StatusItem) error {
	stored := &corev1.PersistentVolumeClaim{}
	if err := cluster.Client.Get(t.Context(), client.ObjectKeyFromObject(c.object), stored); err != nil {
		return err
	}
	if c.hasAnUnseenEnd() && len(stored.OwnerReferences) == 0 {
		return nil
	}
	var date time.Time
	if r.blocker(c) == "counting-down" {
		date = harness.Deadline(stored)
	}
	if printed.Blocker != r.blocker(c) || !printed.Expires.Equal(date) {
		return fmt.Errorf("seed %d: status says %+v, want %s and the date %s", r.seed, printed, r.blocker(c), date)
	}
	return nil
}
