package controller

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// maxNewOwners bounds the reads of one reconcile, so that a keep does not wait behind hundreds. The patch brings the claim back for the rest.
const maxNewOwners = 16

// confirm reads live what a change rests on, and reviews again if that turns out otherwise. Keep, a service and
// a failure need no reads: a release loses no data, and waiting for a read would race the garbage collector.
func (c *Controller) confirm(ctx context.Context, u ownerref.Usage) (ownerref.Change, error) {
	read := sets.New[types.UID]()
	for {
		change := ownerref.Review(u)
		change.Add = change.Add[:min(len(change.Add), maxNewOwners)]
		holds, err := true, error(nil)
		switch {
		case change.Release == ownerref.Disowned:
			return c.confirmDisowned(ctx, u, change)
		case change.Release == ownerref.OutlivedRun:
			holds, err = c.confirmOutliver(ctx, &u, change, read)
		case len(change.Add) > 0:
			holds, err = c.confirmOwners(ctx, u, change.Add, read)
		}
		if holds || err != nil {
			return change, err
		}
	}
}

// confirmDisowned changes nothing if the Workflow has gone and the cache has yet to show that. Its last state is still to come.
func (c *Controller) confirmDisowned(ctx context.Context, u ownerref.Usage, change ownerref.Change) (ownerref.Change, error) {
	for _, uid := range u.Claim.FormerOwners() {
		if wf := u.Workflows[uid]; wf != nil && !wf.Terminating {
			if lives, err := c.live.WorkflowLives(ctx, u.Claim.Namespace, wf.Identity); lives || err != nil {
				return change, err
			}
		}
	}
	return ownerref.Change{}, nil
}

// confirmOwners takes out of u the Workflows that have gone.
func (c *Controller) confirmOwners(ctx context.Context, u ownerref.Usage, owners []ownerref.Identity, read sets.Set[types.UID]) (bool, error) {
	holds := true
	for _, id := range owners {
		if read.Has(id.UID) {
			continue
		}
		lives, err := c.live.WorkflowLives(ctx, u.Claim.Namespace, id)
		if err != nil {
			return false, err
		}
		if read.Insert(id.UID); !lives {
			u.Workflows[id.UID], holds = nil, false
		}
	}
	return holds, nil
}

// confirmOutliver corrects u where the caches lag each other: a run that seems to be gone may only be new, and the work may have finished.
func (c *Controller) confirmOutliver(ctx context.Context, u *ownerref.Usage, change ownerref.Change, read sets.Set[types.UID]) (bool, error) {
	cached := &ownerref.Pod{}
	if change.Consumer == nil {
		cached = &u.Pods[slices.IndexFunc(u.Pods, func(p ownerref.Pod) bool { return p.Identity == change.Pod })]
	}
	for _, run := range append(u.Claim.Tethers(), cached.Workflow) {
		if !run.Known() || u.Workflows[run.UID] != nil || read.Has(run.UID) {
			continue
		}
		wf, err := c.live.Workflow(ctx, u.Claim.Namespace, run)
		if err != nil && !errors.Is(err, argo.ErrNotInstalled) {
			return false, err
		}
		if read.Insert(run.UID); wf != nil {
			u.Workflows[run.UID] = wf
			return false, nil
		}
	}
	if change.Consumer != nil {
		task := *change.Consumer
		unfinished, err := c.live.Unfinished(ctx, u.Claim.Namespace, task)
		if !unfinished {
			u.Consumers = slices.DeleteFunc(u.Consumers, func(other ownerref.Consumer) bool { return other.Identity == task.Identity })
		}
		return unfinished, err
	}
	pod, err := c.live.Pod(ctx, u.Claim.Namespace, change.Pod)
	cached.Finished = pod == nil || pod.Finished || pod.Terminating
	return !cached.Finished, err
}
