package cache

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/pvc-tether/pvc-tether/internal/kube/index"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// OnChange reports every watched claim once, then again whenever something that bears on it changes.
//
// The Usage holds only the claim and the object that changed, as it was then. One that is gone is Terminating.
// A claim that has just been deleted is reported once more, as Terminating, with the last state of its Workflow.
func (c *Cache) OnChange(listener func(ownerref.Usage)) {
	c.listener.Store(&listener)
	for _, namespace := range c.index.Claims.Namespaces() {
		c.reportNamed(namespace, []string{index.EveryClaim}, nil)
	}
}

// OnDeletion reports each tethered or expiring claim as its deletion begins, and again when it is gone.
func (c *Cache) OnDeletion(listener func(last lifetime.Claim, gone bool)) {
	c.onDeletion.Store(&listener)
}

func (c *Cache) reportNamed(namespace string, names []string, add func(*ownerref.Usage)) {
	if c.listener.Load() != nil {
		c.report(c.index.ClaimsNamed(namespace, names...), add)
	}
}

// report tells the listener of those claims that are watched. add puts in the object that has changed.
func (c *Cache) report(claims []*lifetime.Claim, add func(*ownerref.Usage)) {
	listener := c.listener.Load()
	for _, claim := range claims {
		if listener == nil || !claim.Watched() {
			continue
		}
		u := c.index.Alone(*claim).Usage
		if add != nil {
			add(&u)
		}
		(*listener)(u)
	}
}

// altersFacts is false for the many updates, of a status for instance, that change no fact.
func (ch change[F]) altersFacts() bool { return ch.gone() || !reflect.DeepEqual(ch.before, ch.now) }

func (c *Cache) namespaceChanged(ch change[ownerref.Namespace]) {
	if ch.altersFacts() {
		c.reportNamed(ch.Name, []string{index.EveryClaim}, nil)
	}
}

func (c *Cache) claimChanged(ch change[lifetime.Claim]) {
	if ch.before != nil {
		c.noteDeletion(ch)
	}
	// A clone that has changed may no longer want its source.
	names := []string{ch.Name}
	for _, state := range []*lifetime.Claim{ch.before, ch.now} {
		if state != nil && state.Source != "" {
			names = append(names, state.Source)
		}
	}
	c.reportNamed(ch.Namespace, names, nil)
}

func (c *Cache) noteDeletion(ch change[lifetime.Claim]) {
	last, gone := *cmp.Or(ch.now, ch.before), ch.gone()
	// Only a new list shows that a claim was deleted and made again.
	if last.UID != ch.before.UID {
		last, gone = *ch.before, true
	}
	begins := !ch.before.Terminating && (last.Terminating || gone)
	if begins {
		c.rememberClaim(last)
	}
	listener := c.onDeletion.Load()
	if listener == nil || !slices.ContainsFunc(last.Owners, last.IsOurs) {
		return
	}
	if begins {
		(*listener)(last, false)
	}
	if gone {
		(*listener)(last, true)
	}
}

// rememberClaim keeps a deleted claim as it was, since its Workflow's last change, which may have been keep, can reach us later.
func (c *Cache) rememberClaim(last lifetime.Claim) {
	const remembered = time.Minute
	if len(last.Tethers()) == 0 {
		return
	}
	last.Terminating = false
	namespace, uid := last.Namespace, string(last.UID)
	c.deletedClaims.Claims.Put(namespace, uid, &last)
	time.AfterFunc(remembered, func() { c.deletedClaims.Claims.Put(namespace, uid, nil) })
}

// consumerChanged covers the claims that it no longer names too.
func (c *Cache) consumerChanged(ch change[ownerref.Consumer]) {
	for _, state := range []*ownerref.Consumer{ch.before, ch.now} {
		if state != nil && ch.altersFacts() {
			c.reportNamed(ch.Namespace, state.Claims, nil)
		}
	}
}

func (c *Cache) podChanged(ch change[ownerref.Pod]) {
	if ch.now == nil || !ch.altersFacts() {
		return
	}
	pod := *ch.now
	pod.Terminating = pod.Terminating || ch.gone()
	c.reportNamed(ch.Namespace, pod.Claims, func(u *ownerref.Usage) { u.Pods = []ownerref.Pod{pod} })
}

func (c *Cache) workflowChanged(ch change[lifetime.Run]) {
	if ch.now == nil || !ch.altersFacts() {
		return
	}
	// Only a new list shows that a Workflow was deleted and made again.
	if ch.before != nil && ch.before.UID != ch.now.UID {
		c.workflowChanged(change[lifetime.Run]{NamespacedName: ch.NamespacedName, now: ch.before, presence: vanished})
	}
	wf := ch.now.Workflow
	wf.Terminating = wf.Terminating || ch.gone()
	if wf.Terminating {
		c.keepLastState(ch)
	}
	c.report(c.index.ClaimsAround(ch.Namespace, &wf), func(u *ownerref.Usage) { u.Workflows[wf.UID] = &wf })
	if ch.gone() {
		c.report(c.deletedClaims.ClaimsOfRun(ch.Namespace, wf.UID), func(u *ownerref.Usage) {
			u.Claim.Terminating = true
			u.Workflows[wf.UID] = &wf
		})
	}
}
