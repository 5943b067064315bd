package controller

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/claimpatch"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// reconcile uses the cache to find work, and live reads to justify it. Neither
// change can be undone, and the caches lag each other by different amounts.
func (c *Controller) reconcile(ctx context.Context, key types.NamespacedName) error {
	cached, found := c.cache.Usage(key)
	if !found || !ownerref.Review(cached).Needed() {
		return nil
	}
	usage, err := c.reread(ctx, cached)
	if err != nil {
		return err
	}
	change, err := c.confirm(ctx, usage)
	if err != nil {
		return err
	}
	return c.apply(ctx, usage.Claim, change)
}

// reread replaces all but the pods, of which there may be thousands. A claim that is gone comes back with no owners.
func (c *Controller) reread(ctx context.Context, cached ownerref.Usage) (ownerref.Usage, error) {
	namespace := cached.Claim.Namespace
	claim, err := c.live.Claim(ctx, namespace, cached.Claim.Identity)
	if err != nil || claim == nil {
		return ownerref.Usage{}, err
	}
	u := ownerref.Usage{Claim: *claim, Pods: cached.Pods, Workflows: map[types.UID]*ownerref.Workflow{}}
	if u.Namespace, err = c.live.Namespace(ctx, namespace); err != nil {
		return ownerref.Usage{}, err
	}
	for _, id := range u.Related() {
		if u.Workflows[id.UID], err = c.live.Workflow(ctx, namespace, id); err != nil {
			return ownerref.Usage{}, err
		}
	}
	return u, nil
}

// confirm reviews again for as long as the pod said to outlive the run turns out to have finished.
func (c *Controller) confirm(ctx context.Context, u ownerref.Usage) (ownerref.Change, error) {
	for {
		change := ownerref.Review(u)
		if change.Release != ownerref.OutlivedRun {
			return change, nil
		}
		pod, err := c.live.Pod(ctx, u.Claim.Namespace, change.Pod)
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
		if err := claimpatch.Release(claim, change.Release).Apply(ctx, c.live.Core); err != nil {
			return fmt.Errorf("release: %w", err)
		}
		c.metrics.releases.WithLabelValues(string(change.Release)).Inc()
		log.Info("released", zap.String("reason", string(change.Release)), zap.String("pod", change.Pod.Name))
		c.emit(ctx, log, claim, "Released", releaseMessage(change))
	case len(change.Add) > 0:
		if err := claimpatch.AddOwners(claim, change.Add).Apply(ctx, c.live.Core); err != nil {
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
