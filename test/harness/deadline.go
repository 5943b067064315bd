package harness

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
)

// Deadline is the date on a claim, or zero.
func Deadline(claim *corev1.PersistentVolumeClaim) time.Time {
	deadline, _ := time.Parse(time.RFC3339, claim.Annotations[fixture.Expires])
	return deadline
}

// SetDeadline moves a claim's deadline to some time from now, as a person may.
func (tn *Tenant) SetDeadline(claim *corev1.PersistentVolumeClaim, in time.Duration) time.Time {
	tn.T.Helper()
	deadline := time.Now().Add(in).Truncate(time.Second)
	tn.Annotate(claim, fixture.Expires, deadline.Format(time.RFC3339))
	return deadline
}

// Hasten moves a deadline to a moment from now, and waits until the claim's deletion has begun.
func (tn *Tenant) Hasten(claim *corev1.PersistentVolumeClaim) {
	tn.T.Helper()
	Eventually(tn.T, func() error { return tn.BringDeadlineNear(claim) })
}

// BringDeadlineNear fails unless the claim's deletion has begun. It is meant to be repeated,
// since a busy server may not announce a near date in time, and then sets a later one.
func (tn *Tenant) BringDeadlineNear(claim *corev1.PersistentVolumeClaim) error {
	const moment = 2 * time.Second
	ctx, current := tn.T.Context(), &corev1.PersistentVolumeClaim{}
	err := tn.Cluster.Client.Get(ctx, client.ObjectKeyFromObject(claim), current)
	if apierrors.IsNotFound(err) || current.DeletionTimestamp != nil {
		return nil
	}
	if time.Until(Deadline(current)) > 2*moment {
		current.Annotations[fixture.Expires] = time.Now().Add(moment).Format(time.RFC3339)
		err = tn.Cluster.Client.Update(ctx, current)
	}
	return errors.Join(fmt.Errorf("claim %s is still there, with the annotations %v", claim.Name, current.Annotations), err)
}

// AwaitDate waits until a deadline has passed.
func (tn *Tenant) AwaitDate(deadline time.Time) {
	tn.T.Helper()
	Eventually(tn.T, func() error {
		if !time.Now().After(deadline) {
			return fmt.Errorf("it is not yet %s", deadline)
		}
		return nil
	})
}

// AwaitADeletion has the server count down and delete a claim of another namespace.
// A claim that was due before, and is still there afterwards, is known to have been spared.
func (tn *Tenant) AwaitADeletion() {
	tn.T.Helper()
	other := NewTenant(tn.T, tn.Cluster, "enforce")
	wf := Create(other, fixture.Workflow("run-"))
	claim := fixture.Claim("sentinel-")
	claim.Annotations[fixture.KeepFor] = "0"
	claim = other.CreateAs(Create(other, fixture.VolumePod(wf, "sentinel-")), claim)
	Must(tn.T, CheckHeld(claim, "tethered", wf))
	other.Delete(wf)
	other.Hasten(claim)
}
