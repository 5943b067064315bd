package cache

import (
	"cmp"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/index"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// OnChange reports every watched claim once, then again whenever something that bears on it changes. So too a deleted one that waits for its pods.
//
// The facts hold only the claim and the object that changed, as it was then. One that is gone is Terminating.
func (c *Cache) OnChange(listener func(lifetime.Facts)) {
	c.listener.Store(&listener)
	for _, namespace := range c.index.Claims.Namespaces() {
		c.reportNamed(namespace, []string{index.EveryClaim}, nil)
	}
}

// OnDeletion reports each tethered or expiring claim as its deletion begins, and again when it is gone.
func (c *Cache) OnDeletion(listener func(last lifetime.Claim, gone bool)) {
	c.onDeletion.Store(&listener)
}

func (c *Cache) reportNamed(namespace string, names []string, add func(*lifetime.Facts)) {
	if c.listener.Load() != nil {
		c.report(c.index.ClaimsNamed(namespace, names...), add)
	}
}

// report tells the listener of those claims that are watched, or deleted and still protected. add puts in the object that has changed.
func (c *Cache) report(claims []*lifetime.Claim, add func(*lifetime.Facts)) {
	listener := c.listener.Load()
	for _, claim := range claims {
		if listener == nil || (!claim.Watched() && !claim.IsDeletedButProtected()) {
			continue
		}
		f := c.index.Alone(*claim)
		if add != nil {
			add(&f)
		}
		(*listener)(f)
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

// consumerChanged covers the claims that it no longer names too.
func (c *Cache) consumerChanged(ch change[ownerref.Consumer]) {
	if !ch.altersFacts() {
		return
	}
	namespaces := []string{ch.Namespace}
	if ch.Namespace == metav1.NamespaceNone {
		namespaces = c.index.Claims.Namespaces()
	}
	for _, state := range []*ownerref.Consumer{ch.before, ch.now} {
		if state == nil {
			continue
		}
		for _, namespace := range namespaces {
			c.reportNamed(namespace, state.Claims.List(), nil)
		}
	}
}

func (c *Cache) podChanged(ch change[ownerref.Pod]) {
	if ch.now == nil || !ch.altersFacts() {
		return
	}
	pod := *ch.now
	pod.Terminating = pod.Terminating || ch.gone()
	c.reportNamed(ch.Namespace, pod.Claims, func(f *lifetime.Facts) { f.Pods = []ownerref.Pod{pod} })
}

func (c *Cache) workflowChanged(ch change[ownerref.Workflow]) {
	if ch.now == nil || !ch.altersFacts() {
		return
	}
	// Only a new list shows that a Workflow was deleted and made again.
	if ch.before != nil && ch.before.UID != ch.now.UID {
		c.workflowChanged(change[ownerref.Workflow]{NamespacedName: ch.NamespacedName, now: ch.before, presence: vanished})
	}
	wf := *ch.now
	// A new list does not show how a Workflow went, unless its deletion had begun before.
	endWasSeen := wf.Terminating || ch.presence == deleted
	wf.Terminating = wf.Terminating || ch.gone()
	wf.Gone = ch.gone()
	if endWasSeen {
		c.keepLastState(ch.Namespace, wf)
	}
	c.report(c.index.ClaimsAround(ch.Namespace, &wf), func(f *lifetime.Facts) { f.Add(&wf) })
	if heldClaimsBack := ch.before != nil && ch.before.Unread != ""; heldClaimsBack && wf.Unread == "" {
		c.reportNamed(ch.Namespace, []string{index.EveryClaim}, nil)
	}
}
