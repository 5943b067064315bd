package model

import (
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// These are the actions that bear on a countdown.

func isCounting(c *claim) bool { return c.isSteady() && c.counting && c.hasADate() && !c.overdue }

func hasOneRunLeft(c *claim) bool { return c.isSteady() && len(c.owners) == 1 }

// partFromTwin is for an action that only one of the two gets.
func (c *claim) partFromTwin() {
	if c.twin != nil {
		c.twin.twin, c.twin = nil, nil
	}
}

// endAClaimsLastRun leads to a countdown, which few histories would reach by chance.
func (r *run) endAClaimsLastRun() bool {
	c := pick(r, r.claims, hasOneRunLeft)
	if c == nil {
		return false
	}
	r.remove(c.owners[0], metav1.DeletePropagationBackground)
	return true
}

func (r *run) giveRunMoreTime() bool {
	w := pick(r, r.workflows, func(w *workflow) bool { return !w.keepFailedFor })
	if w == nil || r.hasTwins() {
		return false
	}
	r.note("give %s keep-for, and then keep-failed-for", w.object.Name)
	if w.keepFor {
		r.Annotate(w.object, fixture.KeepFailedFor, failedRunTime.String())
	} else {
		r.Annotate(w.object, fixture.KeepFor, runTime.String())
	}
	w.keepFailedFor, w.keepFor = w.keepFor, true
	return true
}

// aMoment is long enough for a date to be announced.
const aMoment = 3 * time.Second

// passDeadline moves a deadline into the past, or to a moment from now and waits for it.
func (r *run) passDeadline() bool {
	return r.moveDeadline([]time.Duration{-time.Second, aMoment}[r.rand.IntN(2)])
}

func (r *run) moveDeadline(in time.Duration) bool {
	c := pick(r, r.claims, isCounting)
	if c == nil {
		return false
	}
	r.note("the deadline of %s is set to %s from now", c.object.Name, in)
	c.partFromTwin()
	if in > 0 && r.mayDelete() {
		r.hasten(c)
		return true
	}
	c.overdue, c.earliest = true, time.Now().Add(lastNotice)
	r.AwaitDate(r.SetDeadline(c.object, in))
	return true
}

func (r *run) hasten(claims ...*claim) {
	harness.Eventually(r.T, func() (left error) {
		for _, c := range claims {
			left = errors.Join(left, r.BringDeadlineNear(c.object))
		}
		return mismatch(left)
	})
	for _, c := range claims {
		c.collected = true
	}
}

// copyClaim gives a new claim the annotations and the hold of one that is counting down, as a second "kubectl apply" would.
func (r *run) copyClaim() bool {
	original := pick(r, r.claims, isCounting)
	if original == nil {
		return false
	}
	stored := original.object.DeepCopy()
	harness.Must(r.T, r.Cluster.Client.Get(r.T.Context(), client.ObjectKeyFromObject(stored), stored))
	c := newClaim()
	c.object = harness.Create(r.Tenant, fixture.Claim(r.freeName("copy")))
	c.copied, c.held, c.counting = true, true, true
	r.note("copy %s to %s", stored.Name, c.object.Name)
	r.Patch(c.object, fmt.Sprintf(`{"metadata":{"annotations":%s,"ownerReferences":%s}}`, wfv1.MustMarshallJSON(stored.Annotations), wfv1.MustMarshallJSON(stored.OwnerReferences)))
	r.claims = append(r.claims, c)
	return true
}

// serveAtTheLastMoment makes a service that no cache shows, and lets the deadline come. Only a live reading can save the claim.
func (r *run) serveAtTheLastMoment() bool {
	c := pick(r, r.claims, isCounting)
	if c == nil || r.server != lateServices || !r.mayDelete() {
		return false
	}
	r.note("a DaemonSet names %s just before its deadline", c.object.Name)
	r.serveUnseen(c)
	harness.Eventually(r.T, func() error {
		_ = r.BringDeadlineNear(c.object)
		return r.compareEach(r.compare)
	})
	return true
}

// serveAsTheRunGoes is the same for a claim with no length, whose countdown is silent.
func (r *run) serveAsTheRunGoes() bool {
	c := pick(r, r.claims, func(c *claim) bool { return hasOneRunLeft(c) && c.length() == 0 && !c.hasADate() })
	if c == nil || r.server != lateServices || !r.mayDelete() {
		return false
	}
	r.note("a DaemonSet names %s just before its last run goes", c.object.Name)
	last := c.owners[0]
	r.serveUnseen(c)
	r.remove(last, metav1.DeletePropagationBackground)
	return true
}

func (r *run) serveUnseen(c *claim) {
	spec := appsv1.DaemonSetSpec{Selector: fixture.Selector(), Template: fixture.PodTemplate(c.object.Name)}
	harness.Create(r.Tenant, &appsv1.DaemonSet{ObjectMeta: fixture.Meta("service-"), Spec: spec})
	c.partFromTwin()
	c.release()
}
