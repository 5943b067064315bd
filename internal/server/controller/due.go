package controller

import (
	"cmp"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// dueReleases remembers what an event showed until a worker has acted on it. A Workflow may get
// keep and be deleted before a worker reaches its claim, and the cache would no longer show why.
type dueReleases struct {
	mu      sync.Mutex
	byClaim map[types.NamespacedName]dueRelease
	notes   int
}

type dueRelease struct {
	claim types.UID
	// change is a release, or nothing.
	change ownerref.Change
	// deleted holds the last states of a held claim's Workflows, which say how long its countdown is.
	deleted map[types.UID]*ownerref.Workflow
	note    int
}

// note takes a claim with the one object that has changed, which is enough to prove a policy or a failure.
func (d *dueReleases) note(key types.NamespacedName, partial ownerref.Usage) {
	// It is too late for a claim that is being deleted, but the loss must still be reported.
	partial.Claim.Terminating = false
	change := ownerref.Review(partial)
	proven := change.Release == ownerref.Kept || change.Release == ownerref.InvalidPolicy || change.Release == ownerref.FailedRun
	deleted := maps.Clone(partial.Workflows)
	maps.DeleteFunc(deleted, func(_ types.UID, wf *ownerref.Workflow) bool { return !wf.Terminating || !partial.Claim.Held() })
	if !proven && len(deleted) == 0 {
		return
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	d.notes++
	due := dueRelease{claim: partial.Claim.UID, deleted: deleted, note: d.notes}
	if earlier := d.byClaim[key]; earlier.claim == due.claim {
		due.change = earlier.change
		for uid, wf := range earlier.deleted {
			due.deleted[uid] = cmp.Or(due.deleted[uid], wf)
		}
	}
	if proven {
		due.change = change
	}
	d.byClaim[key] = due
}

func (d *dueReleases) get(key types.NamespacedName) dueRelease {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byClaim[key]
}

// done forgets a note, unless another has been made since.
func (d *dueReleases) done(key types.NamespacedName, due dueRelease) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byClaim[key].note == due.note {
		delete(d.byClaim, key)
	}
}
