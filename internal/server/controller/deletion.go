package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

const (
	// A replica deletes at most deletionRate claims a second, so that a person can stop a wave by pausing.
	deletionRate = 5
	// batchSize claims of one namespace share one reading of all that could want them.
	batchSize = 10
	deleters  = 2
	// batchTimeout leaves time to list a large namespace's pods and Workflows.
	batchTimeout = 2 * time.Minute
)

// overdueClaims wait for their last check apart from the main queue, so that it never holds up a release.
type overdueClaims struct {
	namespaces workqueue.TypedInterface[string]

	mu    sync.Mutex
	names map[string]sets.Set[string]
}

func (o *overdueClaims) add(key types.NamespacedName) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.names[key.Namespace] == nil {
		o.names[key.Namespace] = sets.New[string]()
	}
	o.names[key.Namespace].Insert(key.Name)
	o.namespaces.Add(key.Namespace)
}

// take removes a batch. If more are waiting, their namespace goes to the back of the line.
func (o *overdueClaims) take(namespace string) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	var batch []string
	for len(batch) < batchSize && o.names[namespace].Len() > 0 {
		name, _ := o.names[namespace].PopAny()
		batch = append(batch, name)
	}
	if o.names[namespace].Len() > 0 {
		o.namespaces.Add(namespace)
	} else {
		delete(o.names, namespace)
	}
	return batch
}

func (c *Controller) deleteNext(ctx context.Context) bool {
	namespace, shutDown := c.overdue.namespaces.Get()
	if shutDown {
		return false
	}
	defer c.overdue.namespaces.Done(namespace)
	names := c.overdue.take(namespace)
	// The wait comes before the reads, which must be as recent as can be.
	if len(names) == 0 || c.deletions.WaitN(ctx, len(names)) != nil {
		return ctx.Err() == nil
	}
	if err := c.deleteUnwanted(ctx, namespace, names); err != nil && ctx.Err() == nil {
		c.metrics.errors.Inc()
		c.log.Error("cannot delete expired claims; will retry", zap.String("namespace", namespace), zap.Error(err))
		for _, name := range names {
			c.queue.AddAfter(types.NamespacedName{Namespace: namespace, Name: name}, slowestRetry)
		}
	}
	return true
}

// deleteUnwanted deletes a claim only if a live reading and the caches both say so. The caches
// may be behind, but they also hold what came during the reading, and what has come and gone.
func (c *Controller) deleteUnwanted(ctx context.Context, namespace string, names []string) (err error) {
	defer recoverInto(&err)
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	survey, err := c.live.Survey(ctx, namespace)
	if err != nil {
		return err
	}
	for _, name := range names {
		key := types.NamespacedName{Namespace: namespace, Name: name}
		cached, found := c.cache.Usage(key)
		if !found {
			continue
		}
		claim, u := cached.Claim, survey.Around(cached.Claim)
		u.Now, cached.Now = time.Now(), time.Now()
		if !ownerref.Review(u).Delete || !ownerref.Review(cached).Delete || c.due.get(key).change.Needed() || !c.cache.Fresh() {
			c.queue.AddAfter(key, time.Second)
			continue
		}
		preconditions := &metav1.Preconditions{UID: &claim.UID, ResourceVersion: &claim.ResourceVersion}
		switch failure := c.core.PersistentVolumeClaims(namespace).Delete(ctx, claim.Name, metav1.DeleteOptions{Preconditions: preconditions}); {
		case failure == nil:
			c.metrics.expired.Inc()
			c.log.Info("deleted an expired claim", zap.String("namespace", namespace), zap.String("claim", claim.Name), zap.Time("expires", claim.Expires))
		// The claim has changed or gone, and the watch will bring it back if there is more to do.
		case apierrors.IsConflict(failure), apierrors.IsNotFound(failure):
		default:
			err = errors.Join(err, fmt.Errorf("delete %s: %w", claim.Name, failure))
		}
	}
	return err
}
