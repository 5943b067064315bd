package cluster

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// Indexes. Each leaves out the objects that its reader does not want, to stay small.
const (
	tetheredByOwner      = "tethered-by-owner"
	tetheredByNamespace  = "tethered-by-namespace"
	undecidedByNamespace = "undecided-by-namespace"
	mountersByClaim      = "mounters-by-claim"
	mountersByWorkflow   = "mounters-by-workflow"
	creatorsByNamespace  = "creators-by-namespace"
)

func claimIndexers() toolscache.TypedIndexers[*entry[ownerref.Claim]] {
	return toolscache.TypedIndexers[*entry[ownerref.Claim]]{
		tetheredByOwner: func(e *entry[ownerref.Claim]) (keys []string, _ error) {
			for _, owner := range e.facts.Tethers() {
				keys = append(keys, string(owner.UID))
			}
			return keys, nil
		},
		tetheredByNamespace: func(e *entry[ownerref.Claim]) ([]string, error) {
			return keyIf(len(e.facts.Tethers()) > 0, e.Namespace), nil
		},
		undecidedByNamespace: func(e *entry[ownerref.Claim]) ([]string, error) {
			return keyIf(e.facts.Undecided(), e.Namespace), nil
		},
	}
}

func podIndexers() toolscache.TypedIndexers[*entry[ownerref.Pod]] {
	return toolscache.TypedIndexers[*entry[ownerref.Pod]]{
		mountersByClaim: func(e *entry[ownerref.Pod]) (keys []string, _ error) {
			for _, claim := range e.facts.Claims {
				keys = append(keys, e.Namespace+"/"+claim)
			}
			return keys, nil
		},
		mountersByWorkflow: func(e *entry[ownerref.Pod]) ([]string, error) {
			return keyIf(len(e.facts.Claims) > 0 && e.facts.Workflow.Known(), string(e.facts.Workflow.UID)), nil
		},
		creatorsByNamespace: func(e *entry[ownerref.Pod]) ([]string, error) {
			return keyIf(e.facts.Step != nil && e.facts.Step.Attempt != nil, e.Namespace), nil
		},
	}
}

func keyIf(wanted bool, key string) []string {
	if !wanted {
		return nil
	}
	return []string{key}
}

// Usage gathers what the cache holds about a claim. It may be stale.
func (c *Cache) Usage(key types.NamespacedName) (ownerref.Usage, bool) {
	claim := c.claims.get(key.Namespace, key.Name)
	if claim == nil {
		return ownerref.Usage{}, false
	}
	u := ownerref.Usage{Claim: claim.facts, Pods: c.pods.indexed(mountersByClaim, key.String()), Workflows: map[types.UID]*ownerref.Workflow{}}
	if ns := c.namespaces.get("", key.Namespace); ns != nil {
		u.Namespace = ns.facts
	}
	for _, id := range u.Related() {
		c.addWorkflow(u, id)
	}
	return u, true
}

func (c *Cache) addWorkflow(u ownerref.Usage, id ownerref.Identity) {
	if wf := c.workflows.get(u.Claim.Namespace, id.Name); wf != nil && wf.UID == id.UID {
		u.Workflows[id.UID] = &wf.facts
	}
}

// OnTetheredChange names every tethered claim once, then again whenever its Usage may have changed, until ctx ends.
func (c *Cache) OnTetheredChange(ctx context.Context, notify func(types.NamespacedName)) error {
	named := func(namespace string, names ...string) {
		for _, name := range names {
			if e := c.claims.get(namespace, name); e != nil && len(e.facts.Tethers()) > 0 {
				notify(types.NamespacedName{Namespace: namespace, Name: name})
			}
		}
	}
	indexed := func(index, key string) {
		for _, claim := range c.claims.indexed(index, key) {
			notify(types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name})
		}
	}
	return errors.Join(
		c.claims.onChange(ctx, func(e *entry[ownerref.Claim]) { named(e.Namespace, e.Name) }),
		c.pods.onChange(ctx, func(e *entry[ownerref.Pod]) { named(e.Namespace, e.facts.Claims...) }),
		c.namespaces.onChange(ctx, func(e *entry[ownerref.Namespace]) { indexed(tetheredByNamespace, e.Name) }),
		c.workflows.onChange(ctx, func(e *entry[ownerref.Workflow]) {
			indexed(tetheredByOwner, string(e.UID))
			// A pod can reach us before its Workflow does.
			for _, pod := range c.pods.indexed(mountersByWorkflow, string(e.UID)) {
				named(e.Namespace, pod.Claims...)
			}
		}),
	)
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
