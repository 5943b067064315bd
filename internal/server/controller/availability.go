package controller

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1apply "k8s.io/client-go/applyconfigurations/coordination/v1"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
)

const (
	// availabilityCheck is how often a replica looks at its caches, and leaseCheck how often at the Lease.
	availabilityCheck, leaseCheck = 250 * time.Millisecond, time.Second
	// longestGap lets a watch be renewed, which the API server asks for every few minutes, without that counting as a break.
	longestGap = 2 * time.Second
)

// availability knows since when the server has been free to delete. A deadline from before then was missed.
//
// A replica is free while its caches are fresh. When a rollout replaces it in the middle of a wave, its
// successor would take the claims still in line for missed. So a replica with claims in line renews a Lease
// that says since when it has been free. One that sees a renewal while it is free itself takes that time over.
type availability struct {
	fresh  func() bool
	leases coordinationv1client.LeaseInterface

	mu sync.Mutex
	// ownSince is when this replica became free, and lastFree when it was last found to be.
	ownSince, lastFree time.Time
	// since is ownSince, or an earlier time that was taken over.
	since time.Time
}

// freeSince is zero if this replica is not free now.
func (a *availability) freeSince() time.Time {
	if !a.fresh() {
		return time.Time{}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	if now.Sub(a.lastFree) > longestGap {
		a.ownSince, a.since = now, now
	}
	a.lastFree = now
	return a.since
}

// interrupt starts the time afresh, for a cause that the caches do not show.
func (a *availability) interrupt() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lastFree = time.Time{}
}

func (a *availability) becameFreeLately() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return time.Since(a.ownSince) < 2*patienceForADeadline
}

// takeOver reads the Lease.
func (a *availability) takeOver(ctx context.Context) error {
	lease, err := a.leases.Get(ctx, install.DutyLease, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil || lease.Spec.AcquireTime == nil || lease.Spec.RenewTime == nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	overlaps := lease.Spec.RenewTime.After(a.ownSince)
	if overlaps && lease.Spec.AcquireTime.Time.Before(a.since) {
		a.since = lease.Spec.AcquireTime.Time
	}
	return nil
}

// renewLease uses server-side apply. That carries the name, so RBAC can allow just this one.
func (a *availability) renewLease(ctx context.Context) error {
	now, since := metav1.NowMicro(), a.freeSince()
	if since.IsZero() {
		return nil
	}
	spec := coordinationv1apply.LeaseSpec().WithAcquireTime(metav1.NewMicroTime(since)).WithRenewTime(now)
	_, err := a.leases.Apply(ctx, coordinationv1apply.Lease(install.DutyLease, "").WithSpec(spec), metav1.ApplyOptions{FieldManager: install.Name, Force: true})
	return err
}

// shareAvailability makes no request unless this replica is new, or has claims in line whose deadline could be missed.
func (c *Controller) shareAvailability(ctx context.Context) {
	hasLine := c.line.hasAnAnnouncedClaim()
	if c.availability.freeSince().IsZero() || (!hasLine && !c.availability.becameFreeLately()) {
		return
	}
	attempt, cancel := context.WithTimeout(ctx, patienceForADeadline)
	defer cancel()
	err := c.availability.takeOver(attempt)
	if err == nil && hasLine {
		err = c.availability.renewLease(attempt)
	}
	if err != nil && ctx.Err() == nil {
		c.Log.Warn("cannot use the Lease, so a rollout gives overdue claims a new deadline", zap.String("lease", install.DutyLease), zap.Error(err))
	}
}
