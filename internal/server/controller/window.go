package controller

import (
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// windowSize is how many claims may wait for the garbage collector. A wish that comes
// while a claim waits may lose, and the collector takes about 3 s for this many.
const windowSize = 20

// window knows the claims that any replica has let go, and that the garbage collector has yet to delete.
type window struct {
	cache Cache

	mu sync.Mutex
	// versions holds each claim's resourceVersion as it entered. The cache may not show yet that this replica has let it go.
	versions map[types.NamespacedName]string
}

func newWindow(cache Cache) *window {
	return &window{cache: cache, versions: map[types.NamespacedName]string{}}
}

// see counts a claim that another replica, or an earlier one, has let go.
func (w *window) see(claim lifetime.Claim) {
	if claim.IsLetGo() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.versions[keyOf(claim.Claim)] = claim.ResourceVersion
	}
}

func (w *window) hasRoom() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.waiting() < windowSize
}

// enter counts a claim that is about to be let go, if there is room for it.
func (w *window) enter(claim lifetime.Claim) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting() >= windowSize {
		return false
	}
	w.versions[keyOf(claim.Claim)] = claim.ResourceVersion
	return true
}

// leave is for a claim that could not be let go after all.
func (w *window) leave(key types.NamespacedName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.versions, key)
}

func (w *window) waiting() int {
	maps.DeleteFunc(w.versions, func(key types.NamespacedName, version string) bool {
		claim := w.cache.Claim(key)
		switch {
		case claim == nil, claim.Terminating:
			return true
		case claim.IsLetGo():
			return !w.willBeCollected(*claim)
		default:
			return claim.ResourceVersion != version
		}
	})
	return len(w.versions)
}

// willBeCollected is false for a claim that a tenant has only made to look let go. It would take up room for ever.
func (w *window) willBeCollected(claim lifetime.Claim) bool {
	run := claim.Tethers()[0]
	wf := w.cache.Around(claim).Workflows[run.UID]
	return len(claim.Owners) == 1 && claim.Owners[0] == ownerref.Reference(run, false) && (wf == nil || wf.Gone)
}
