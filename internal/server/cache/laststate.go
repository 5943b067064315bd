package cache

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// lastStateLife is the least time for which a last state is kept, since the watch of claims may be behind that of Workflows.
const lastStateLife = 5 * time.Minute

// keepLastState stores what a held claim's countdown needs of a Workflow that is being deleted, or is gone.
func (c *Cache) keepLastState(ch change[lifetime.Run]) {
	wf := ch.now
	last := lifetime.Run{End: wf.End, Workflow: ownerref.Workflow{
		Identity: wf.Identity, Parent: wf.Parent, Policy: wf.Policy, OnFailure: wf.OnFailure, Retention: wf.Retention, Marks: wf.Marks,
		Finished: wf.Finished, Failed: wf.Failed, Terminating: true,
	}}
	if ch.presence == deleted {
		last.End = max(last.End, lifetime.Deleted)
	}
	// The finalizer that shows --cascade=orphan may go before the Workflow does.
	if earlier := c.index.LastStates.Get(ch.Namespace, string(wf.UID)); earlier != nil {
		last.End = max(last.End, earlier.End)
	}
	c.index.LastStates.Put(ch.Namespace, string(wf.UID), &last)
	if ch.gone() {
		c.forgetLater(ch.Namespace, wf.UID)
	}
}

func (c *Cache) forgetLater(namespace string, run types.UID) {
	time.AfterFunc(lastStateLife, func() {
		if !c.forgetIfWritten(namespace, run) {
			c.forgetLater(namespace, run)
		}
	})
}

// forgetIfWritten drops a last state, unless some claim's record still lacks it.
func (c *Cache) forgetIfWritten(namespace string, run types.UID) bool {
	last := c.index.LastStates.Get(namespace, string(run))
	lacksIt := func(claim *lifetime.Claim) bool { return last != nil && claim.Lacks(last) }
	if !c.trusts(c.claims) || slices.ContainsFunc(c.index.ClaimsOfRun(namespace, run), lacksIt) {
		return false
	}
	c.index.LastStates.Put(namespace, string(run), nil)
	return true
}
