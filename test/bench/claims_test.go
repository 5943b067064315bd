package bench

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// Claims are followed by a watch, since polling thousands would load the API server that is being measured.

// departures notes when each claim goes.
type departures struct {
	mu sync.Mutex
	at map[types.NamespacedName]time.Time
}

func watchDepartures(b *testing.B, c *sandbox.Cluster) *departures {
	b.Helper()
	claims := c.Kube.CoreV1().PersistentVolumeClaims(metav1.NamespaceAll)
	now, err := claims.List(b.Context(), metav1.ListOptions{Limit: 1})
	harness.Must(b, err)
	watcher, err := watchtools.NewRetryWatcherWithContext(b.Context(), now.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: claims.Watch})
	harness.Must(b, err)
	d := &departures{at: map[types.NamespacedName]time.Time{}}
	go func() {
		for event := range watcher.ResultChan() {
			if claim, isClaim := event.Object.(*corev1.PersistentVolumeClaim); isClaim && event.Type == watch.Deleted {
				d.note(claim)
			}
		}
	}()
	return d
}

func (d *departures) note(claim *corev1.PersistentVolumeClaim) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.at[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = time.Now()
}

// await returns when a claim went.
func (d *departures) await(b *testing.B, claim types.NamespacedName) (at time.Time) {
	b.Helper()
	harness.Eventually(b, func() error {
		d.mu.Lock()
		defer d.mu.Unlock()
		if at = d.at[claim]; at.IsZero() {
			return fmt.Errorf("claim %s is still there", claim)
		}
		return nil
	})
	return at
}

// awaitEveryClaim waits until each claim has gone or is settled. It is patient for as long as the others get fewer.
func awaitEveryClaim(b *testing.B, c *sandbox.Cluster, settled func(*corev1.PersistentVolumeClaim) bool) {
	b.Helper()
	factory := informers.NewSharedInformerFactory(c.Kube, 0)
	lister := factory.Core().V1().PersistentVolumeClaims().Lister()
	factory.Start(b.Context().Done())
	factory.WaitForCacheSync(b.Context().Done())
	unsettled := func() []*corev1.PersistentVolumeClaim {
		claims, err := lister.List(labels.Everything())
		harness.Must(b, err)
		return slices.DeleteFunc(claims, settled)
	}
	for before := unsettled(); len(before) > 0; before = unsettled() {
		harness.Eventually(b, func() error {
			if left := unsettled(); len(left) >= len(before) {
				return fmt.Errorf("%d claims have not settled, such as %s with %v", len(left), left[0].Name, left[0].Annotations)
			}
			return nil
		})
	}
}

func released(claim *corev1.PersistentVolumeClaim) bool { return len(claim.OwnerReferences) == 0 }
