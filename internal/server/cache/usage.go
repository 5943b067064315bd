package cache

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Usage gathers what the cache holds about a claim. It may be stale.
func (c *Cache) Usage(key types.NamespacedName) (ownerref.Usage, bool) {
	claim := c.claims.store.get(key.Namespace, key.Name)
	if claim == nil {
		return ownerref.Usage{}, false
	}
	return c.UsageOf(*claim), true
}

// UsageOf gathers what the cache holds around a claim, which may itself be newer than the cache.
func (c *Cache) UsageOf(claim ownerref.Claim) ownerref.Usage {
	u := c.alone(claim)
	u.Pods = copies(c.pods.store.find(claim.Namespace, byClaim, claim.Name, ownerref.OtherPlaceholder))
	for _, f := range c.consumers {
		u.Consumers = append(u.Consumers, copies(f.store.find(claim.Namespace, byClaim, claim.LookupKeys()...))...)
	}
	for _, clone := range c.claims.store.find(claim.Namespace, byClaim, claim.Name) {
		u.Consumers = append(u.Consumers, clone.AsClone())
	}
	workflows := c.workflows.store.find(claim.Namespace, byClaim, claim.Name, ownerref.OtherPlaceholder)
	if len(claim.Tethers()) == 0 {
		for _, uid := range claim.FormerOwners() {
			workflows = append(workflows, c.workflows.store.find(claim.Namespace, byRun, string(uid))...)
		}
	}
	for _, wf := range workflows {
		u.Workflows[wf.UID] = wf
	}
	for _, id := range u.Related() {
		c.addWorkflow(u, id)
	}
	return u
}

// alone is a claim and its namespace, without pods or Workflows.
func (c *Cache) alone(claim ownerref.Claim) ownerref.Usage {
	u := ownerref.Usage{Claim: claim, Workflows: map[types.UID]*ownerref.Workflow{}}
	if ns := c.namespaces.store.get("", claim.Namespace); ns != nil {
		u.Namespace = *ns
	}
	return u
}

func (c *Cache) addWorkflow(u ownerref.Usage, id ownerref.Identity) {
	if wf := c.workflows.store.get(u.Claim.Namespace, id.Name); wf != nil && wf.UID == id.UID {
		u.Workflows[id.UID] = wf
	}
}

// EachClaim visits every claim, with its namespace.
func (c *Cache) EachClaim(visit func(ownerref.Claim, ownerref.Namespace)) {
	for _, name := range c.claims.store.namespaceNames() {
		namespace := ptr.Deref(c.namespaces.store.get("", name), ownerref.Namespace{})
		for _, claim := range c.claims.store.in(name) {
			visit(*claim, namespace)
		}
	}
}

// CountMissed counts the missed claims whose creating pod still exists.
func (c *Cache) CountMissed() int {
	missed := 0
	for name, ns := range c.namespaces.store.in("") {
		if ns.Mode() == ownerref.ModeEnforce {
			missed += c.countMissedIn(name)
		}
	}
	return missed
}

func (c *Cache) countMissedIn(namespace string) (missed int) {
	var steps []ownerref.Pod
	for _, pod := range c.pods.store.in(namespace) {
		if pod.Step != nil && pod.Step.Attempt != nil {
			steps = append(steps, *pod)
		}
	}
	attempts := ownerref.IndexAttempts(steps)
	for _, claim := range c.claims.store.in(namespace) {
		// The first look needs no pods, and rules most claims out.
		if !claim.Undecided() || attempts.Creator(ownerref.Usage{Claim: *claim}).Step == nil {
			continue
		}
		u := c.UsageOf(*claim)
		evidence := attempts.Creator(u)
		if c.addWorkflow(u, evidence.Step.Workflow); ownerref.Missed(u, evidence) {
			missed++
		}
	}
	return missed
}
