package controller

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// reconcile acts on the cached claim first. The patch carries that claim's
// resourceVersion, so if the cache is behind it fails, and the claim is read live.
func (c *Controller) reconcile(ctx context.Context, key types.NamespacedName) (err error) {
	defer recoverInto(&err)
	due := c.due.get(key)
	u, found := c.cache.Usage(key)
	pending, claim := due, &u.Claim
	// The cache leaves out the resourceVersion of a claim that it holds only in part.
	if found && u.Claim.ResourceVersion != "" {
		pending, err = c.settle(ctx, u, due)
	} else if !found {
		claim = &ownerref.Claim{Identity: ownerref.Identity{Name: key.Name, UID: due.claim}}
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) || claim.ResourceVersion == "" && claim.Known() {
		if claim, err = c.live.Claim(ctx, key.Namespace, claim.Identity); claim != nil && !claim.Terminating {
			pending, err = c.settle(ctx, c.cache.UsageOf(*claim), due)
		}
	}
	if err != nil {
		return err
	}
	if claim == nil || claim.UID != pending.claim || claim.Terminating && len(claim.Tethers()) > 0 {
		c.reportLoss(key, pending)
	}
	c.due.done(key, due)
	return nil
}

// settle makes the change that a claim needs. It returns the release that was due, if any, made or not.
func (c *Controller) settle(ctx context.Context, u ownerref.Usage, due dueRelease) (dueRelease, error) {
	if due.claim == u.Claim.UID && u.Claim.Watched() {
		if due.change.Needed() {
			return due, c.apply(ctx, u, due.change)
		}
		maps.Copy(u.Workflows, due.deleted)
	}
	u.Now = time.Now()
	change, err := c.confirm(ctx, u)
	if err != nil {
		return due, err
	}
	if entry := c.log.Check(zap.DebugLevel, "review"); entry != nil {
		entry.Write(zap.String("namespace", u.Claim.Namespace), zap.String("claim", u.Claim.Name), zap.Reflect("facts", u), zap.Reflect("change", change))
	}
	if change.Release != "" {
		due = dueRelease{claim: u.Claim.UID, change: change}
	}
	return due, c.apply(ctx, u, change)
}

func (c *Controller) reportLoss(key types.NamespacedName, release dueRelease) {
	if _, counted := c.lost.Get(release.claim); counted || !release.change.Needed() {
		return
	}
	c.lost.Set(release.claim, true, 10*time.Minute)
	c.metrics.lost.Inc()
	c.log.Warn("a claim was deleted although a release was due",
		zap.String("namespace", key.Namespace), zap.String("claim", key.Name), zap.String("reason", string(release.change.Release)))
}

// recoverInto turns a panic into an error. Admission runs in the same process, so a bug that one claim sets off must not end it.
func recoverInto(err *error) {
	if recovered := recover(); recovered != nil {
		*err = fmt.Errorf("panic: %v\n%s", recovered, debug.Stack())
	}
}
