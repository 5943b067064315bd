package controller

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// dueReleases remembers a release from the moment that its cause is seen until it is made.
// A Workflow may get keep and be deleted before a worker reaches its claim, and the cache would no longer show why.
type dueReleases struct {
	mu      sync.Mutex
	byClaim map[types.NamespacedName]dueRelease
}

type dueRelease struct {
	claim  types.UID
	change ownerref.Change
}

// note takes a claim with the one object that has changed, which is enough to prove a policy or a failure.
func (d *dueReleases) note(key types.NamespacedName, partial ownerref.Usage) {
	// It is too late for a claim that is being deleted, but the loss must still be reported.
	partial.Claim.Terminating = false
	switch change := ownerref.Review(partial); change.Release {
	case ownerref.Kept, ownerref.InvalidPolicy, ownerref.FailedRun:
		d.mu.Lock()
		defer d.mu.Unlock()
		d.byClaim[key] = dueRelease{partial.Claim.UID, change}
	default:
	}
}

func (d *dueReleases) get(key types.NamespacedName) dueRelease {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byClaim[key]
}

// done forgets a release, unless another has been noted since.
func (d *dueReleases) done(key types.NamespacedName, release dueRelease) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if current := d.byClaim[key]; current.claim == release.claim && current.change.Release == release.change.Release {
		delete(d.byClaim, key)
	}
}
