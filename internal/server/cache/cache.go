// Package cache follows the cluster, and keeps of each object only the facts that the rules need.
package cache

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// crdPollInterval is how soon a late Workflow CRD is noticed. An informer alone would back off to 30 s.
const crdPollInterval = 2 * time.Second

// Cache holds the facts of every namespace, claim, pod and Workflow.
// Its lookups read live on a miss, so they work before it has synced.
type Cache struct {
	live       live.Reader
	log        *zap.Logger
	namespaces *store[ownerref.Namespace]
	claims     *store[ownerref.Claim]
	pods       *store[ownerref.Pod]
	workflows  *store[ownerref.Workflow]
}

// New makes a cache that stays empty until Run.
func New(reader live.Reader, log *zap.Logger) *Cache {
	return &Cache{
		live:       reader,
		log:        log,
		namespaces: newStore("namespaces", namespaceSource(reader), nil),
		claims:     newStore("claims", claimSource(reader), claimIndexers()),
		pods:       newStore("pods", podSource(reader), podIndexers()),
		workflows:  newStore("workflows", workflowSource(reader), workflowIndexers()),
	}
}

// Run follows the cluster until ctx ends.
func (c *Cache) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { c.namespaces.informer.RunWithContext(ctx) })
	running.Go(func() { c.claims.informer.RunWithContext(ctx) })
	running.Go(func() { c.pods.informer.RunWithContext(ctx) })
	if c.waitForWorkflowCRD(ctx) == nil {
		c.workflows.informer.RunWithContext(ctx)
	}
	running.Wait()
}

func (c *Cache) waitForWorkflowCRD(ctx context.Context) error {
	var announce sync.Once
	return wait.PollUntilContextCancel(ctx, crdPollInterval, true, func(ctx context.Context) (bool, error) {
		err := c.live.Workflows.Probe(ctx, metav1.NamespaceAll)
		if errors.Is(err, argo.ErrNotInstalled) {
			announce.Do(func() {
				c.log.Warn("waiting for the Workflow CRD; claims pass unowned until it is installed", zap.Error(err))
			})
		} else if err != nil && ctx.Err() == nil {
			c.log.Warn("cannot list Workflows yet", zap.Error(err))
		}
		return err == nil, nil
	})
}

// Synced reports whether every store has been filled once.
func (c *Cache) Synced() bool {
	return c.namespaces.informer.HasSynced() && c.claims.informer.HasSynced() &&
		c.pods.informer.HasSynced() && c.workflows.informer.HasSynced()
}

// Namespace reads live when the cache says "off": the API server seldom calls
// us for such a namespace, so the label has probably just changed.
func (c *Cache) Namespace(ctx context.Context, name string) (ownerref.Namespace, error) {
	if e := c.namespaces.get("", name); e != nil && e.facts.Mode() != ownerref.ModeOff && c.namespaces.connected.Load() {
		return e.facts, nil
	}
	return c.live.Namespace(ctx, name)
}

// Pod is nil if no pod has the identity.
func (c *Cache) Pod(ctx context.Context, namespace string, id ownerref.Identity) (*ownerref.Pod, error) {
	if pod := c.pods.current(namespace, id); pod != nil {
		return pod, nil
	}
	return c.live.Pod(ctx, namespace, id)
}

// Workflow is nil if no Workflow has the identity.
func (c *Cache) Workflow(ctx context.Context, namespace string, id ownerref.Identity) (*ownerref.Workflow, error) {
	if wf := c.workflows.current(namespace, id); wf != nil {
		return wf, nil
	}
	return c.live.Workflow(ctx, namespace, id)
}

// StepsAskingFor lists the unfinished resource steps whose manifests name a claim.
func (c *Cache) StepsAskingFor(ctx context.Context, namespace, claim string) ([]ownerref.Pod, error) {
	if steps := c.pods.indexed(askersByClaim, namespace+"/"+claim); len(steps) > 0 && c.pods.connected.Load() {
		return steps, nil
	}
	return c.live.StepsAskingFor(ctx, namespace, claim)
}
