package sandbox

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pvc-tether/pvc-tether/test/fixture"
)

// Follower watches one claim until its deletion begins.
type Follower struct {
	name    string
	changes watch.Interface
}

// Follow starts to watch a claim, from the version given. The watch ends with ctx, or with UntilDeleted.
func (c *Cluster) Follow(ctx context.Context, claim *corev1.PersistentVolumeClaim) (*Follower, error) {
	changes, err := c.Kube.CoreV1().PersistentVolumeClaims(claim.Namespace).Watch(ctx, metav1.SingleObject(claim.ObjectMeta))
	return &Follower{name: claim.Name, changes: changes}, err
}

// UntilDeleted returns each later version of the claim. The last is the one in which its deletion began.
func (f *Follower) UntilDeleted() ([]*corev1.PersistentVolumeClaim, error) {
	defer f.changes.Stop()
	var versions []*corev1.PersistentVolumeClaim
	for timeout := time.After(Patience()); ; {
		select {
		case <-timeout:
			return nil, fmt.Errorf("claim %s has not been deleted", f.name)
		case event := <-f.changes.ResultChan():
			claim, ok := event.Object.(*corev1.PersistentVolumeClaim)
			if !ok {
				return nil, fmt.Errorf("the watch of claim %s ended: %v", f.name, event.Object)
			}
			versions = append(versions, claim)
			if claim.DeletionTimestamp != nil || event.Type == watch.Deleted {
				return versions, nil
			}
		}
	}
}

// CheckLetGo fails unless pvc-tether has given a claim back to its deleted Workflow, for the garbage collector to take.
func CheckLetGo(claim *corev1.PersistentVolumeClaim) error {
	owners, reason := claim.OwnerReferences, claim.Annotations[fixture.Reason]
	if reason != "expiring" || len(owners) != 1 || owners[0].Kind != "Workflow" {
		return fmt.Errorf("claim %s was not let go: its reason is %q, and its owners are %v", claim.Name, reason, owners)
	}
	return nil
}
