package upgrade

import (
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// history is every version of every claim, by its name.
type history struct {
	mu       sync.Mutex
	versions map[string][]*corev1.PersistentVolumeClaim
}

func watchClaims(t *testing.T, c *sandbox.Cluster) *history {
	h := &history{versions: map[string][]*corev1.PersistentVolumeClaim{}}
	changes, err := c.Kube.CoreV1().PersistentVolumeClaims("").Watch(t.Context(), metav1.ListOptions{})
	harness.Must(t, err)
	t.Cleanup(changes.Stop)
	go func() {
		for event := range changes.ResultChan() {
			if claim, ok := event.Object.(*corev1.PersistentVolumeClaim); ok {
				h.mu.Lock()
				h.versions[claim.Name] = append(h.versions[claim.Name], claim)
				h.mu.Unlock()
			}
		}
	}()
	return h
}

// check is given the time from which each claim may be deleted. Any other may not be at all.
func (h *history) check(t *testing.T, due map[string]time.Time) {
	// A countdown takes about six patches. Servers that undo each other's would make hundreds.
	const mostVersions = 20
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.versions) == 0 {
		t.Error("the watch saw no claim")
	}
	for name, versions := range h.versions {
		if len(versions) > mostVersions {
			t.Errorf("%s was changed %d times", name, len(versions))
		}
		for i, claim := range versions[1:] {
			before := versions[i]
			if len(before.OwnerReferences) > 0 && len(claim.OwnerReferences) == 0 {
				t.Errorf("%s was released: %v", name, claim.Annotations)
			}
			if harness.Deadline(claim).Before(harness.Deadline(before)) {
				t.Errorf("the deadline of %s came forward, from %v to %v", name, before.Annotations, claim.Annotations)
			}
			from, mayGo := due[name]
			if at := claim.DeletionTimestamp; at != nil && (!mayGo || at.Time.Before(from.Truncate(time.Second))) {
				t.Errorf("%s was deleted too soon, at %s: %v", name, at, claim.Annotations)
			}
		}
	}
}
