// Package cache follows the cluster, and keeps of each object only the facts that the rules need.
package cache

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// A watch on a dead link looks like a quiet cluster, so the API server is asked for a sign of life.
const heartbeat, maxSilence = 2 * time.Second, 10 * time.Second

// Cache holds facts about namespaces, claims, pods, Workflows and other consumers. Its
// lookups read live on a miss and when it may be out of date, so they work at all times.
type Cache struct {
	live live.Reader
	log  *zap.Logger

	namespaces *feed[ownerref.Namespace]
	claims     *feed[ownerref.Claim]
	pods       *feed[ownerref.Pod]
	workflows  *feed[ownerref.Workflow]
	consumers  []*feed[ownerref.Consumer]
	feeds      []runner
	// deleted holds the tethered claims that went in the last minute.
	deleted store[ownerref.Claim]

	// heard is when the last heartbeat that got an answer was sent.
	heard      atomic.Pointer[time.Time]
	listener   atomic.Pointer[func(ownerref.Usage)]
	onDeletion atomic.Pointer[func(*ownerref.Claim)]
}

type runner interface {
	run(context.Context)
	state() (synced, connected bool)
}

// New makes a cache that stays empty until Run.
func New(reader live.Reader, log *zap.Logger) *Cache {
	c := &Cache{live: reader, log: log, deleted: store[ownerref.Claim]{keys: claimKeys}}
	core := reader.Core.RESTClient()
	c.namespaces = &feed[ownerref.Namespace]{
		source: live.BuiltIn[corev1.Namespace](core, "namespaces"), store: &store[ownerref.Namespace]{}, extract: extractNamespace, changed: c.namespaceChanged, log: log,
	}
	c.claims = &feed[ownerref.Claim]{
		source: live.BuiltIn[corev1.PersistentVolumeClaim](core, "persistentvolumeclaims"), store: &store[ownerref.Claim]{keys: claimKeys}, extract: extractClaim, changed: c.claimChanged, log: log,
	}
	c.pods = &feed[ownerref.Pod]{
		source: live.BuiltIn[corev1.Pod](core, "pods"), store: &store[ownerref.Pod]{keys: podKeys}, extract: extractPod, changed: c.podChanged, log: log,
	}
	c.workflows = &feed[ownerref.Workflow]{
		source: live.Argo(reader.Workflows, "workflows"), store: &store[ownerref.Workflow]{keys: workflowKeys}, extract: extractWorkflow, changed: c.workflowChanged, log: log,
	}
	c.feeds = []runner{c.namespaces, c.claims, c.pods, c.workflows}
	for _, source := range reader.Consumers {
		f := &feed[ownerref.Consumer]{source: source, store: &store[ownerref.Consumer]{keys: consumerKeys}, extract: extractConsumer, changed: c.consumerChanged, log: log}
		c.consumers, c.feeds = append(c.consumers, f), append(c.feeds, f)
	}
	return c
}

// Run follows the cluster until ctx ends.
func (c *Cache) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, f := range c.feeds {
		running.Go(func() { f.run(ctx) })
	}
	wait.UntilWithContext(ctx, c.listen, heartbeat)
	running.Wait()
}

func (c *Cache) listen(ctx context.Context) {
	sent := time.Now()
	attempt, cancel := context.WithTimeout(ctx, 2*heartbeat)
	defer cancel()
	switch err := c.live.Core.RESTClient().Get().AbsPath("/version").SetHeader("Accept", "application/json").Do(attempt).Error(); {
	case err == nil:
		c.heard.Store(&sent)
	case ctx.Err() == nil && !c.hearing():
		c.log.Warn("the API server does not answer, so the caches are not trusted", zap.Error(err))
	}
}

func (c *Cache) hearing() bool {
	heard := c.heard.Load()
	return heard != nil && time.Since(*heard) < maxSilence
}

// Synced reports whether every store has been filled once.
func (c *Cache) Synced() bool { return filled(c.feeds...) }

// Usable reports whether enough is known to save claims. One kind of consumer that cannot be read must not stop that.
func (c *Cache) Usable() bool { return filled(c.namespaces, c.claims, c.pods, c.workflows) }

func filled(feeds ...runner) bool {
	for _, f := range feeds {
		if synced, _ := f.state(); !synced {
			return false
		}
	}
	return true
}

// Fresh reports whether every store is following the cluster now.
func (c *Cache) Fresh() bool { return c.trusts(c.feeds...) }

func (c *Cache) trusts(feeds ...runner) bool {
	for _, f := range feeds {
		if _, connected := f.state(); !connected {
			return false
		}
	}
	return c.hearing()
}

// Namespace reads live when the cache says "off": the API server seldom calls
// us for such a namespace, so the label has probably just changed.
func (c *Cache) Namespace(ctx context.Context, name string) (ownerref.Namespace, error) {
	if ns := c.namespaces.store.get("", name); ns != nil && ns.Mode() != ownerref.ModeOff && c.trusts(c.namespaces) {
		return *ns, nil
	}
	return c.live.Namespace(ctx, name)
}

// Pod is nil if no pod has the identity.
func (c *Cache) Pod(ctx context.Context, namespace string, id ownerref.Identity) (*ownerref.Pod, error) {
	if pod := c.pods.store.get(namespace, id.Name); pod != nil && pod.UID == id.UID && c.trusts(c.pods) {
		return pod, nil
	}
	return c.live.Pod(ctx, namespace, id)
}

// Workflow is nil if no Workflow has the identity.
func (c *Cache) Workflow(ctx context.Context, namespace string, id ownerref.Identity) (*ownerref.Workflow, error) {
	if wf := c.workflows.store.get(namespace, id.Name); wf != nil && wf.UID == id.UID && c.trusts(c.workflows) {
		return wf, nil
	}
	return c.live.Workflow(ctx, namespace, id)
}

// StepsAskingFor lists the unfinished resource steps whose manifests name a claim.
func (c *Cache) StepsAskingFor(ctx context.Context, namespace, claim string) ([]ownerref.Pod, error) {
	if steps := c.pods.store.find(namespace, byAsk, claim); len(steps) > 0 && c.trusts(c.pods) {
		return copies(steps), nil
	}
	return c.live.StepsAskingFor(ctx, namespace, claim)
}
