package cache

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Claim is nil if the cache holds no claim of that name.
func (c *Cache) Claim(key types.NamespacedName) *lifetime.Claim {
	return c.index.Claims.Get(key.Namespace, key.Name)
}

// Around gathers what the cache holds around a claim, which may itself be newer than the cache.
func (c *Cache) Around(claim lifetime.Claim) lifetime.Facts { return c.index.Around(claim) }

// EachClaim visits every claim, with its namespace.
func (c *Cache) EachClaim(visit func(lifetime.Claim, ownerref.Namespace)) {
	for _, name := range c.index.Claims.Namespaces() {
		namespace := ptr.Deref(c.index.Namespaces.Get("", name), ownerref.Namespace{})
		for _, claim := range c.index.Claims.In(name) {
			visit(*claim, namespace)
		}
	}
}

// Namespaces returns them all, by name.
func (c *Cache) Namespaces() map[string]*ownerref.Namespace { return c.index.Namespaces.In("") }

// CountMissed counts the missed claims whose creating pod still exists.
func (c *Cache) CountMissed() int {
	missed := 0
	for name, ns := range c.Namespaces() {
		if ns.Mode() == ownerref.ModeEnforce {
			missed += c.countMissedIn(name)
		}
	}
	return missed
}

func (c *Cache) countMissedIn(namespace string) (missed int) {
	var steps []ownerref.Pod
	for _, pod := range c.index.Pods.In(namespace) {
		if pod.Step != nil && pod.Step.Attempt != nil {
			steps = append(steps, *pod)
		}
	}
	attempts := ownerref.IndexAttempts(steps)
	for _, claim := range c.index.Claims.In(namespace) {
		// The first look needs no pods, and rules most claims out.
		if !claim.Undecided() || attempts.Creator(ownerref.Usage{Claim: claim.Claim}).Step == nil {
			continue
		}
		f := c.Around(*claim)
		evidence := attempts.Creator(f.Usage)
		f.Add(c.index.Run(namespace, evidence.Step.Workflow.UID))
		if ownerref.Missed(f.Usage, evidence) {
			missed++
		}
	}
	return missed
}
