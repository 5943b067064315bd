package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// errWatchIsBehind means that a Workflow is gone and the cache has yet to show that. Its last state is still to come.
var errWatchIsBehind = errors.New("the watch of Workflows is behind")

// secondOpinion is how long a step that is Presumed waits. A late watch can catch up meanwhile, and another replica can act or renew the Lease.
const secondOpinion = 5 * time.Second

// confirmation reads live what a step rests on, and corrects the facts. Each of its checks reports whether they were right already.
type confirmation struct {
	live  Live
	facts *lifetime.Facts
	// read holds the UIDs of the Workflows that have been read.
	read          sets.Set[types.UID]
	readNamespace bool
}

// confirmedStep asks for the claim's next step until one stands. Keep, a service and a failure
// need no reads: a release loses no data, and waiting for a read would race the garbage collector.
func (t *turn) confirmedStep(ctx context.Context, f *lifetime.Facts) (lifetime.Step, error) {
	c := confirmation{live: t.Live, facts: f, read: sets.New[types.UID]()}
	for {
		step := t.lifeOf(*f).Next
		if t.postpone(f.Claim.UID, step) {
			return step, errPostponed
		}
		stands, err := c.check(ctx, step)
		if stands || err != nil {
			return step, err
		}
	}
}

// postpone queues the claim again if its step is not for this turn.
func (t *turn) postpone(claim types.UID, step lifetime.Step) bool {
	if step.Presumed {
		since, known := t.presumedSince.Get(claim)
		if !known {
			since = time.Now()
			t.presumedSince.Set(claim, since, time.Hour)
		}
		if left := secondOpinion - time.Since(since.(time.Time)); left > 0 {
			t.urgent.AddAfter(t.key, left)
			return true
		}
	}
	if step.NeedsLiveRead && !t.mayRewrite {
		t.records.Add(t.key)
		return true
	}
	return false
}

func (c *confirmation) check(ctx context.Context, step lifetime.Step) (stands bool, err error) {
	switch {
	case step.Release == ownerref.Disowned:
		return true, c.checkDisowned(ctx)
	case step.Release == ownerref.OutlivedRun:
		return c.checkOutliver(ctx, step.Change)
	case len(step.Add) > 0:
		return c.checkNewOwners(ctx, step.Add)
	case step.NeedsLiveRead:
		return c.checkRewrite(ctx, step.RunsToRead)
	default:
		return true, nil
	}
}

// checkDisowned makes sure that it was a person who removed the Workflow from the owners, and not the garbage collector.
func (c *confirmation) checkDisowned(ctx context.Context) error {
	var verdict error
	for _, uid := range c.facts.Claim.FormerOwners() {
		wf := c.facts.Workflows[uid]
		if wf == nil || wf.Terminating {
			continue
		}
		lives, err := c.live.WorkflowLives(ctx, c.facts.Claim.Namespace, wf.Identity)
		if lives || err != nil {
			return err
		}
		verdict = errWatchIsBehind
	}
	return verdict
}

// checkNewOwners takes out of the facts the Workflows that have gone.
func (c *confirmation) checkNewOwners(ctx context.Context, owners []ownerref.Identity) (bool, error) {
	allLive := true
	for _, id := range owners {
		if c.read.Has(id.UID) {
			continue
		}
		lives, err := c.live.WorkflowLives(ctx, c.facts.Claim.Namespace, id)
		if err != nil {
			return false, err
		}
		c.read.Insert(id.UID)
		if !lives {
			delete(c.facts.Workflows, id.UID)
			allLive = false
		}
	}
	return allLive, nil
}

// checkOutliver allows for caches that lag each other: a run that seems to be gone may only be new, and the work may have finished.
func (c *confirmation) checkOutliver(ctx context.Context, release ownerref.Change) (bool, error) {
	f := c.facts
	runs := f.Claim.Tethers()
	worker := slices.IndexFunc(f.Pods, func(pod ownerref.Pod) bool { return pod.Identity == release.Pod })
	if release.Consumer == nil {
		runs = append(runs, f.Pods[worker].Workflow)
	}
	for _, run := range runs {
		if !run.Known() || f.Workflows[run.UID] != nil || c.read.Has(run.UID) {
			continue
		}
		wf, err := c.readWorkflow(ctx, run)
		if wf != nil {
			f.Workflows[run.UID] = wf
		}
		if wf != nil || err != nil {
			return false, err
		}
	}
	if release.Consumer != nil {
		return c.checkTask(ctx, *release.Consumer)
	}
	pod, err := c.live.Pod(ctx, f.Claim.Namespace, release.Pod)
	atWork := pod != nil && !pod.Finished && !pod.Terminating
	f.Pods[worker].Finished = !atWork
	return atWork, err
}

func (c *confirmation) checkTask(ctx context.Context, task ownerref.Consumer) (bool, error) {
	unfinished, err := c.live.Unfinished(ctx, c.facts.Claim.Namespace, task)
	// A missing right will last, and must not cost the claim. So the cache's word stands.
	if apierrors.IsForbidden(err) {
		return true, nil
	}
	if !unfinished {
		c.facts.Consumers = slices.DeleteFunc(c.facts.Consumers, func(other ownerref.Consumer) bool { return other.Identity == task.Identity })
	}
	return unfinished, err
}

// checkRewrite replaces the cached namespace and runs with live ones. A cache that is behind could
// otherwise shorten a claim's time, and two replicas would undo each other's writes.
func (c *confirmation) checkRewrite(ctx context.Context, runs []ownerref.Identity) (bool, error) {
	f := c.facts
	factsUnchanged := true
	if !c.readNamespace {
		namespace, err := c.live.Namespace(ctx, f.Claim.Namespace)
		if err != nil {
			return false, err
		}
		f.Namespace = namespace
		c.readNamespace, factsUnchanged = true, false
	}
	for _, run := range runs {
		cached := f.Workflows[run.UID]
		isLastState := cached != nil && cached.Terminating
		if isLastState || c.read.Has(run.UID) {
			continue
		}
		wf, err := c.readWorkflow(ctx, run)
		switch {
		case err != nil:
			return false, err
		case wf != nil && !wf.Terminating:
			f.Workflows[run.UID] = wf
			factsUnchanged = false
		case cached != nil:
			return false, errWatchIsBehind
		}
	}
	return factsUnchanged, nil
}

func (c *confirmation) readWorkflow(ctx context.Context, run ownerref.Identity) (*ownerref.Workflow, error) {
	c.read.Insert(run.UID)
	wf, err := c.live.Workflow(ctx, c.facts.Claim.Namespace, run)
	if errors.Is(err, argo.ErrNotInstalled) {
		return nil, nil
	}
	return wf, err
}
