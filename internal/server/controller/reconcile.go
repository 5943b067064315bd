package controller

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pvc-tether/pvc-tether/internal/kube/claimpatch"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// reconcile acts on the cached claim first. The patch carries that claim's
// resourceVersion, so if the cache is behind it fails, and the claim is read live.
func (c *Controller) reconcile(ctx context.Context, key types.NamespacedName) (err error) {
	// Admission runs in the same process, so a bug that one claim sets off must not end it.
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("panic: %v\n%s", recovered, debug.Stack())
		}
	}()
	due := c.due.get(key)
	u, found := c.cache.Usage(key)
	if found {
		err = c.settle(ctx, u, due)
	}
	if apierrors.IsConflict(err) {
		var claim *ownerref.Claim
		if claim, err = c.live.Claim(ctx, key.Namespace, u.Claim.Identity); claim != nil {
			err = c.settle(ctx, c.cache.UsageOf(*claim), due)
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	c.due.done(key, due)
	return nil
}

func (c *Controller) settle(ctx context.Context, u ownerref.Usage, due dueRelease) error {
	if due.claim == u.Claim.UID && u.Claim.Watched() {
		return c.apply(ctx, u.Claim, due.change)
	}
	change, err := c.confirm(ctx, u)
	if err != nil {
		return err
	}
	if entry := c.log.Check(zap.DebugLevel, "review"); entry != nil {
		entry.Write(zap.String("namespace", u.Claim.Namespace), zap.String("claim", u.Claim.Name), zap.Reflect("facts", u), zap.Reflect("change", change))
	}
	return c.apply(ctx, u.Claim, change)
}

// confirm reads live what a change rests on, and reviews again if that turns out otherwise. Keep, a service and
// a failure need no reads: a release loses no data, and waiting for a read would race the garbage collector.
func (c *Controller) confirm(ctx context.Context, u ownerref.Usage) (ownerref.Change, error) {
	namespace, read := u.Claim.Namespace, sets.New[types.UID]()
	for {
		change := ownerref.Review(u)
		doubtful := change.Add
		if change.Release == ownerref.OutlivedRun {
			// The caches lag each other, so a run that seems to be gone may only be new.
			doubtful = slices.DeleteFunc(u.Related(), func(id ownerref.Identity) bool { return u.Workflows[id.UID] != nil })
		}
		doubtful = slices.DeleteFunc(slices.Clone(doubtful), func(id ownerref.Identity) bool { return read.Has(id.UID) })
		for _, id := range doubtful {
			wf, err := c.live.Workflow(ctx, namespace, id)
			if err != nil {
				return ownerref.Change{}, err
			}
			u.Workflows[id.UID] = wf
			read.Insert(id.UID)
		}
		if len(doubtful) > 0 {
			continue
		}
		if change.Release != ownerref.OutlivedRun {
			return change, nil
		}
		pod, err := c.live.Pod(ctx, namespace, change.Pod)
		if err != nil || pod != nil && !pod.Finished {
			return change, err
		}
		u.Pods[slices.IndexFunc(u.Pods, func(p ownerref.Pod) bool { return p.Identity == change.Pod })].Finished = true
	}
}

func (c *Controller) apply(ctx context.Context, claim ownerref.Claim, change ownerref.Change) error {
	log := c.log.With(zap.String("namespace", claim.Namespace), zap.String("claim", claim.Name))
	switch {
	case change.Release != "":
		if err := claimpatch.Release(claim, change.Release).Apply(ctx, c.core); err != nil {
			return fmt.Errorf("release: %w", err)
		}
		c.metrics.releases.WithLabelValues(string(change.Release)).Inc()
		log.Info("released", zap.String("reason", string(change.Release)), zap.String("pod", change.Pod.Name))
		c.emit(ctx, log, claim, "Released", releaseMessage(change))
	case len(change.Add) > 0:
		if err := claimpatch.AddOwners(claim, change.Add).Apply(ctx, c.core); err != nil {
			return fmt.Errorf("add owners: %w", err)
		}
		for _, wf := range change.Add {
			c.metrics.coOwners.Inc()
			log.Info("added an owner", zap.Stringer("workflow", wf))
			c.emit(ctx, log, claim, "OwnerAdded", fmt.Sprintf("Workflow %s mounts this claim, which now lives until its last owner is deleted", wf.Name))
		}
	}
	return nil
}
