package cache

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Usage gathers what the cache holds about a claim. It may be stale.
func (c *Cache) Usage(key types.NamespacedName) (ownerref.Usage, bool) {
	claim := c.claims.get(key.Namespace, key.Name)
	if claim == nil {
		return ownerref.Usage{}, false
	}
	return c.UsageOf(claim.facts), true
}

// UsageOf gathers what the cache holds around a claim, which may itself be newer than the cache.
func (c *Cache) UsageOf(claim ownerref.Claim) ownerref.Usage {
	key := claim.Namespace + "/" + claim.Name
	u := c.alone(claim)
	u.Pods = c.pods.indexed(mountersByClaim, key)
	for _, wf := range c.workflows.indexed(markersByClaim, key) {
		u.Workflows[wf.UID] = &wf
	}
	for _, id := range u.Related() {
		c.addWorkflow(u, id)
	}
	return u
}

// alone is a claim and its namespace, without pods or Workflows.
func (c *Cache) alone(claim ownerref.Claim) ownerref.Usage {
	u := ownerref.Usage{Claim: claim, Workflows: map[types.UID]*ownerref.Workflow{}}
	if ns := c.namespaces.get("", claim.Namespace); ns != nil {
		u.Namespace = ns.facts
	}
	return u
}

func (c *Cache) addWorkflow(u ownerref.Usage, id ownerref.Identity) {
	if wf := c.workflows.get(u.Claim.Namespace, id.Name); wf != nil && wf.UID == id.UID {
		u.Workflows[id.UID] = &wf.facts
	}
}

// OnChange reports every watched claim once, then again whenever something that bears on it changes, until ctx ends.
// The Usage holds only the claim and the object that changed, as it was then. By now that object may be gone.
func (c *Cache) OnChange(ctx context.Context, notify func(ownerref.Usage)) error {
	watched := func(namespace string, names []string, add func(*ownerref.Usage)) {
		for _, name := range names {
			if e := c.claims.get(namespace, name); e != nil && e.facts.Watched() {
				u := c.alone(e.facts)
				add(&u)
				notify(u)
			}
		}
	}
	nothing := func(*ownerref.Usage) {}
	return errors.Join(
		c.claims.onChange(ctx, func(e *entry[ownerref.Claim]) { watched(e.Namespace, []string{e.Name}, nothing) }),
		c.namespaces.onChange(ctx, func(e *entry[ownerref.Namespace]) { watched(e.Name, c.claimNames(watchedByNamespace, e.Name), nothing) }),
		c.pods.onChange(ctx, func(e *entry[ownerref.Pod]) {
			watched(e.Namespace, e.facts.Claims, func(u *ownerref.Usage) { u.Pods = []ownerref.Pod{e.facts} })
		}),
		c.workflows.onChange(ctx, func(e *entry[ownerref.Workflow]) {
			names := c.claimNames(watchedByRun, string(e.UID))
			for _, mark := range e.facts.Marks {
				names = append(names, mark.Claim)
			}
			// A pod can reach us before its Workflow does.
			for _, pod := range c.pods.indexed(mountersByWorkflow, string(e.UID)) {
				names = append(names, pod.Claims...)
			}
			slices.Sort(names)
			watched(e.Namespace, slices.Compact(names), func(u *ownerref.Usage) { u.Workflows[e.UID] = &e.facts })
		}),
	)
}

func (c *Cache) claimNames(index, key string) []string {
	var names []string
	for _, claim := range c.claims.indexed(index, key) {
		names = append(names, claim.Name)
	}
	return names
}

// CountMissed counts the missed claims whose creating pod still exists.
func (c *Cache) CountMissed() int {
	missed := 0
	for _, namespace := range c.claims.informer.GetIndexer().ListIndexFuncValues(undecidedByNamespace) {
		if ns := c.namespaces.get("", namespace); ns == nil || ns.facts.Mode() != ownerref.ModeEnforce {
			continue
		}
		attempts := ownerref.IndexAttempts(c.pods.indexed(creatorsByNamespace, namespace))
		for _, claim := range c.claims.indexed(undecidedByNamespace, namespace) {
			u, ok := c.Usage(types.NamespacedName{Namespace: namespace, Name: claim.Name})
			if evidence := attempts.Creator(u); ok && evidence.Step != nil {
				c.addWorkflow(u, evidence.Step.Workflow)
				if ownerref.Missed(u, evidence) {
					missed++
				}
			}
		}
	}
	return missed
}
