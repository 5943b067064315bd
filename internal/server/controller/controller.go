// Package controller takes the steps that package lifetime asks for: it releases claims,
// adds owners, records and announces countdowns, deletes, and reports the claims that go.
package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/index"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

const (
	// urgentWorkers are enough to keep an API server busy in a burst of releases.
	urgentWorkers = 16
	// The others are fewer, so that they leave the API server to the releases.
	recordWorkers, deleters, reporters, eventSenders = 6, 4, 2, 2
	// requestTimeout keeps a stalled request from occupying a worker.
	requestTimeout = 10 * time.Second
)

// Cache is the controller's view of the cluster, which may be behind.
type Cache interface {
	Claim(types.NamespacedName) *lifetime.Claim
	Around(lifetime.Claim) lifetime.Facts
	OnChange(func(ownerref.Usage))
	OnDeletion(func(last lifetime.Claim, gone bool))
	Fresh() bool
	UnbrokenSince(time.Time) bool
}

// Live asks the API server. Each result is nil if no object has the identity.
type Live interface {
	Namespace(ctx context.Context, name string) (ownerref.Namespace, error)
	Claim(ctx context.Context, namespace string, id ownerref.Identity) (*lifetime.Claim, error)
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

// Options are what a Controller needs.
type Options struct {
	Cache Cache
	Live  Live
	Core  Writer
	// Leases are those of the server's own namespace.
	Leases     coordinationv1client.LeaseInterface
	LastNotice time.Duration
	Log        *zap.Logger
	Metrics    prometheus.Registerer
	// OnFreed, if set, is told of each disk that has gone with its claim.
	OnFreed func(namespace string, bytes int64)
}

// Controller acts on what is true of a claim now, whichever change drew its attention.
type Controller struct {
	Options
	metrics metrics
	events  *events
	notes   *notes
	duty    *duty

	// Every change comes to urgent, which saves claims and so races the garbage collector.
	// It leaves held claims' records and timers to records, and deletions to overdue.
	urgent, records claimQueue
	overdue         *overdueClaims
	surveys         *surveys
	reports         *reports

	// presumedSince holds, by a claim's UID, when it first needed a step that is Presumed.
	presumedSince *expiring.Expiring
	// lost holds the UIDs of the claims that were lately counted as lost.
	lost *expiring.Expiring
}

// New makes a controller and registers its metrics.
func New(opts Options) *Controller {
	return &Controller{
		Options: opts,
		metrics: newMetrics(opts.Metrics),
		events:  newEvents(opts.Core, opts.Log),
		notes:   newNotes(),
		duty:    &duty{fresh: opts.Cache.Fresh, leases: opts.Leases},
		urgent:  newClaimQueue(),
		records: newClaimQueue(),
		overdue: newOverdueClaims(),
		surveys: &surveys{latest: map[string]*survey{}},
		reports: newReports(),

		presumedSince: expiring.NewExpiring(),
		lost:          expiring.NewExpiring(),
	}
}

// Run reviews every watched claim, then follows changes until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	context.AfterFunc(ctx, c.urgent.ShutDown)
	context.AfterFunc(ctx, c.records.ShutDown)
	context.AfterFunc(ctx, c.overdue.namespaces.ShutDown)
	context.AfterFunc(ctx, c.reports.waiting.ShutDown)
	var running sync.WaitGroup
	start := func(workers int, next func(context.Context) bool) {
		for range workers {
			running.Go(func() {
				for more := true; more && ctx.Err() == nil; {
					more = next(ctx)
				}
			})
		}
	}
	start(urgentWorkers, func(ctx context.Context) bool { return c.reconcileNext(ctx, c.urgent) })
	start(recordWorkers, func(ctx context.Context) bool { return c.reconcileNext(ctx, c.records) })
	start(deleters, c.deleteNext)
	start(reporters, c.reportNext)
	start(eventSenders, c.events.sendNext)
	running.Go(func() { wait.Until(func() { c.duty.freeSince() }, dutyCheck, ctx.Done()) })
	running.Go(func() { wait.UntilWithContext(ctx, c.shareDuty, dutyShare) })

	c.Cache.OnDeletion(c.reports.add)
	c.Cache.OnChange(func(partial ownerref.Usage) {
		key := keyOf(partial.Claim)
		c.notes.take(key, partial)
		c.urgent.Add(key)
	})
	running.Wait()
}

func keyOf(claim ownerref.Claim) types.NamespacedName {
	return types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
}

func (c *Controller) logAbout(key types.NamespacedName) *zap.Logger {
	return c.Log.With(zap.String("namespace", key.Namespace), zap.String("claim", key.Name))
}

func (c *Controller) reconcileNext(ctx context.Context, queue claimQueue) bool {
	key, shutDown := queue.Get()
	if shutDown {
		return false
	}
	defer queue.Done(key)

	attempt, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := c.reconcile(attempt, key, queue == c.records)
	switch {
	case err == nil, ctx.Err() != nil:
		queue.Forget(key)
	case apierrors.IsConflict(err), errors.Is(err, errWatchIsBehind):
		queue.AddRateLimited(key)
	default:
		c.metrics.errors.Inc()
		c.logAbout(key).Error("cannot update a claim; will retry", zap.Error(err))
		queue.AddRateLimited(key)
	}
	return true
}

// lifeOf adds what only the server knows.
func (c *Controller) lifeOf(f lifetime.Facts) lifetime.Life {
	f.Now = time.Now()
	f.LastNotice = c.LastNotice
	f.FreeSince = c.duty.freeSince()
	if !f.FreeSince.IsZero() && c.overdue.retries.NumRequeues(keyOf(f.Claim)) >= mostTries {
		f.FreeSince = f.Now
	}
	return lifetime.Of(f)
}
