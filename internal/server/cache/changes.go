package cache

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/pvc-tether/pvc-tether/internal/kube/index"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// OnChange reports every watched claim once, then again whenever something that bears on it changes.
//
// The Usage holds only the claim and the object that changed, as it was then. By now that object may be gone.
// A claim that has just been deleted is reported once more, as Terminating, with the last state of its Workflow.
func (c *Cache) OnChange(listener func(ownerref.Usage)) {
	c.listener.Store(&listener)
	for _, namespace := range c.claims.table.Namespaces() {
		c.report(c.named(namespace, index.EveryClaim), nil)
	}
}

// OnDeletion reports each tethered or expiring claim once, as its deletion begins.
func (c *Cache) OnDeletion(listener func(*ownerref.Claim)) { c.onDeletion.Store(&listener) }

// named looks up the watched claims among names.
func (c *Cache) named(namespace string, names ...string) []*ownerref.Claim {
	return watched(c.index.ClaimsNamed(namespace, names...))
}

func watched(claims []*ownerref.Claim) []*ownerref.Claim {
	return slices.DeleteFunc(claims, func(claim *ownerref.Claim) bool { return !claim.Watched() })
}

func (c *Cache) report(claims []*ownerref.Claim, add func(*ownerref.Usage)) {
	listener := c.listener.Load()
	if listener == nil {
		return
	}
	for _, claim := range claims {
		u := c.index.Alone(*claim)
		if add != nil {
			add(&u)
		}
		(*listener)(u)
	}
}

// worthReporting skips the many updates, of a status for instance, that change no fact.
func worthReporting[F index.Fact](c *Cache, before, now *F, gone bool) bool {
	return c.listener.Load() != nil && (gone || !reflect.DeepEqual(before, now))
}

func (c *Cache) namespaceChanged(_, name string, before, now *ownerref.Namespace, gone bool) {
	if worthReporting(c, before, now, gone) {
		c.report(c.named(name, index.EveryClaim), nil)
	}
}

func (c *Cache) claimChanged(namespace, name string, before, now *ownerref.Claim, gone bool) {
	switch {
	case before == nil || before.Terminating:
	case gone || now != nil && now.Terminating:
		c.claimDeleted(*cmp.Or(now, before))
	// Only a new list shows that a claim was deleted and made again.
	case now != nil && now.UID != before.UID:
		c.claimDeleted(*before)
	}
	names := []string{name}
	for _, state := range []*ownerref.Claim{before, now} {
		if state != nil && state.Source != "" {
			names = append(names, state.Source)
		}
	}
	c.report(c.named(namespace, names...), nil)
}

func (c *Cache) claimDeleted(last ownerref.Claim) {
	// The Workflow's last change, which may have been keep, can reach us after the deletion that followed it.
	const remembered = time.Minute
	if last.Terminating = true; len(last.Tethers()) > 0 {
		c.deleted.Claims.Put(last.Namespace, string(last.UID), &last)
		time.AfterFunc(remembered, func() { c.deleted.Claims.Put(last.Namespace, string(last.UID), nil) })
	}
	if listener := c.onDeletion.Load(); listener != nil && slices.ContainsFunc(last.Owners, last.IsOurs) {
		(*listener)(&last)
	}
}

// consumerChanged covers the claims that it no longer names, since their deletion may have been waiting for a Job to end.
func (c *Cache) consumerChanged(namespace, _ string, before, now *ownerref.Consumer, gone bool) {
	for _, state := range []*ownerref.Consumer{before, now} {
		if state != nil && worthReporting(c, before, now, gone) {
			c.report(c.named(namespace, state.Claims...), nil)
		}
	}
}

func (c *Cache) podChanged(namespace, _ string, before, now *ownerref.Pod, gone bool) {
	if now != nil && worthReporting(c, before, now, gone) {
		c.report(c.named(namespace, now.Claims...), func(u *ownerref.Usage) { u.Pods = []ownerref.Pod{*now} })
	}
}

func (c *Cache) workflowChanged(namespace, _ string, before, now *ownerref.Workflow, gone bool) {
	if now == nil || !worthReporting(c, before, now, gone) {
		return
	}
	claims := watched(c.index.ClaimsAround(namespace, now))
	if gone {
		now = new(*now)
		now.Terminating = true
		for _, claim := range c.deleted.Claims.In(namespace) {
			if slices.Contains(claim.Tethers(), now.Identity) {
				claims = append(claims, claim)
			}
		}
	}
	c.report(claims, func(u *ownerref.Usage) { u.Workflows[now.UID] = now })
}
