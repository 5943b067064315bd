// Package controller looks after tethered claims: it adds the other runs that
// use one as owners, and releases one that turns out to be wanted.
package controller

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

const (
	// workers are enough to keep an API server busy in a burst of releases.
	workers = 16
	// reconcileTimeout keeps a stalled request from holding a worker.
	reconcileTimeout = 10 * time.Second
	// Retries stay frequent, since a pending release is racing a TTL.
	firstRetry, slowestRetry = 20 * time.Millisecond, 5 * time.Second
)

// Cache is the controller's view of the cluster, which may be behind.
type Cache interface {
	Usage(types.NamespacedName) (ownerref.Usage, bool)
	UsageOf(ownerref.Claim) ownerref.Usage
	OnChange(func(ownerref.Usage))
}

// Live asks the API server. Each result is nil if no object has the identity.
type Live interface {
	Claim(ctx context.Context, namespace string, id ownerref.Identity) (*ownerref.Claim, error)
	Pod(ctx context.Context, namespace string, id ownerref.Identity) (*ownerref.Pod, error)
	Workflow(ctx context.Context, namespace string, id ownerref.Identity) (*ownerref.Workflow, error)
	WorkflowLives(ctx context.Context, namespace string, id ownerref.Identity) (bool, error)
}

// Writer patches claims and records Events.
type Writer interface {
	corev1client.PersistentVolumeClaimsGetter
	corev1client.EventsGetter
}

// Controller acts on what is true of a claim now, whichever change drew its attention.
type Controller struct {
	cache   Cache
	live    Live
	core    Writer
	log     *zap.Logger
	metrics metrics
	due     dueReleases
	events  *recorder
	// lost holds the UIDs of the claims that were lately counted as lost.
	lost *expiring.Expiring
}

// New makes a controller and registers its metrics.
func New(cache Cache, live Live, core Writer, log *zap.Logger, registry prometheus.Registerer) *Controller {
	return &Controller{
		cache: cache, live: live, core: core, log: log, metrics: newMetrics(registry),
		due: dueReleases{byClaim: map[types.NamespacedName]dueRelease{}}, events: newRecorder(core, log), lost: expiring.NewExpiring(),
	}
}

// Run reviews every watched claim, then follows changes until ctx ends. The cache must have synced.
func (c *Controller) Run(ctx context.Context) {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](firstRetry, slowestRetry))
	context.AfterFunc(ctx, queue.ShutDown)
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for c.processNext(ctx, queue) {
			}
		})
	}
	running.Go(func() { c.events.run(ctx) })
	c.cache.OnChange(func(partial ownerref.Usage) {
		key := types.NamespacedName{Namespace: partial.Claim.Namespace, Name: partial.Claim.Name}
		c.due.note(key, partial)
		queue.Add(key)
	})
	running.Wait()
}

func (c *Controller) processNext(ctx context.Context, queue workqueue.TypedRateLimitingInterface[types.NamespacedName]) bool {
	key, shutDown := queue.Get()
	if shutDown {
		return false
	}
	defer queue.Done(key)

	attempt, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	switch err := c.reconcile(attempt, key); {
	case ctx.Err() != nil:
		return false
	case err == nil:
		queue.Forget(key)
	case apierrors.IsConflict(err):
		queue.AddRateLimited(key)
	default:
		c.metrics.errors.Inc()
		c.log.Error("cannot update a tethered claim; will retry", zap.String("namespace", key.Namespace), zap.String("claim", key.Name), zap.Error(err))
		queue.AddRateLimited(key)
	}
	return true
}
