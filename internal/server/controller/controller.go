// Package controller looks after tethered claims: it adds the other runs that
// use one as owners, releases one that turns out to be wanted, counts held ones down, and reports those that go.
package controller

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/pvc-tether/pvc-tether/internal/kube/index"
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
	OnDeletion(func(*ownerref.Claim))
	Fresh() bool
}

// Live asks the API server. Each result is nil if no object has the identity.
type Live interface {
	Claim(ctx context.Context, namespace string, id ownerref.Identity) (*ownerref.Claim, error)
	Pod(ctx context.Context, namespace string, id ownerref.Identity) (*ownerref.Pod, error)
	Workflow(ctx context.Context, namespace string, id ownerref.Identity) (*ownerref.Workflow, error)
	WorkflowLives(ctx context.Context, namespace string, id ownerref.Identity) (bool, error)
	Unfinished(ctx context.Context, namespace string, task ownerref.Consumer) (bool, error)
	Retained(ctx context.Context, volume string) (bool, error)
	Survey(ctx context.Context, namespace string) (*index.Index, error)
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
	events  *recorder

	queue     workqueue.TypedRateLimitingInterface[types.NamespacedName]
	due       dueReleases
	overdue   overdueClaims
	deletions *rate.Limiter
	// deleted holds the claims that have gone, until that is reported.
	deleted workqueue.TypedInterface[deletion]
	// lost holds the UIDs of the claims that were lately counted as lost.
	lost *expiring.Expiring
}

// New makes a controller and registers its metrics.
func New(cache Cache, live Live, core Writer, log *zap.Logger, registry prometheus.Registerer) *Controller {
	return &Controller{
		cache: cache, live: live, core: core, log: log, metrics: newMetrics(registry), events: newRecorder(core, log),
		queue:     workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](firstRetry, slowestRetry)),
		due:       dueReleases{byClaim: map[types.NamespacedName]dueRelease{}},
		overdue:   overdueClaims{namespaces: workqueue.NewTyped[string](), names: map[string]sets.Set[string]{}},
		deletions: rate.NewLimiter(deletionRate, batchSize),
		deleted:   workqueue.NewTyped[deletion](),
		lost:      expiring.NewExpiring(),
	}
}

// Run reviews every watched claim, then follows changes until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	context.AfterFunc(ctx, c.queue.ShutDown)
	context.AfterFunc(ctx, c.overdue.namespaces.ShutDown)
	context.AfterFunc(ctx, c.deleted.ShutDown)
	var running sync.WaitGroup
	start := func(count int, next func(context.Context) bool) {
		for range count {
			running.Go(func() {
				for next(ctx) {
				}
			})
		}
	}
	start(workers, c.processNext)
	start(deleters, c.deleteNext)
	start(reporters, c.reportNext)
	running.Go(func() { c.events.run(ctx) })
	c.cache.OnDeletion(func(claim *ownerref.Claim) { c.deleted.Add(deletion{claim, time.Now()}) })
	c.cache.OnChange(func(partial ownerref.Usage) {
		key := types.NamespacedName{Namespace: partial.Claim.Namespace, Name: partial.Claim.Name}
		c.due.note(key, partial)
		c.queue.Add(key)
	})
	running.Wait()
}

func (c *Controller) processNext(ctx context.Context) bool {
	key, shutDown := c.queue.Get()
	if shutDown {
		return false
	}
	defer c.queue.Done(key)

	attempt, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	switch err := c.reconcile(attempt, key); {
	case ctx.Err() != nil:
		return false
	case err == nil:
		c.queue.Forget(key)
	case apierrors.IsConflict(err):
		c.queue.AddRateLimited(key)
	default:
		c.metrics.errors.Inc()
		c.log.Error("cannot update a claim; will retry", zap.String("namespace", key.Namespace), zap.String("claim", key.Name), zap.Error(err))
		c.queue.AddRateLimited(key)
	}
	return true
}
