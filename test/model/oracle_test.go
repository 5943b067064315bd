package model

import (
	"slices"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The oracle restates docs/lifetime.md, and shares no code with the product.

type workflow struct {
	object                 *wfv1.Workflow
	keep, finished, failed bool
	// names is the claim that it has as a parameter, if any.
	names *claim
}

// pod stands for a Job and a Deployment too, which want a claim just as their pods would.
type pod struct {
	object            client.Object
	claim             *claim
	run               *workflow
	service, finished bool
}

type claim struct {
	object *corev1.PersistentVolumeClaim
	owners []*workflow
	// former is every run that has ever been an owner, and users every run that made, mounted or named the claim.
	former, users []*workflow
	keep          bool
	// held is set while its Namespace is an owner too, counting once it has a deadline, and overdue once that has passed.
	held, counting, overdue bool
	collected               bool
	// raced is set when the last owner was deleted under a foreign pod. Then the collector and the controller race, and either may win.
	raced bool
}

type world struct {
	mode                string
	keepFailed, keepFor bool
	controllerUp        bool
	workflows           []*workflow
	pods                []*pod
	claims              []*claim
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}

func (w *world) mounters(c *claim) []*pod {
	return slices.DeleteFunc(slices.Clone(w.pods), func(p *pod) bool { return p.claim != c })
}

// admit is the reason that a volume step's new claim gets.
func (w *world) admit(run *workflow, keep, perRunName bool) string {
	switch {
	case !w.controllerUp || w.mode == "" || w.mode == "off":
		return ""
	case keep || run.keep:
		return "kept"
	case !perRunName:
		return "shared-name"
	case w.mode == "enforce":
		return "tethered"
	default:
		return "audit"
	}
}

func (w *world) usedByOutsider(c *claim) bool {
	return slices.ContainsFunc(w.mounters(c), func(p *pod) bool { return !p.finished && !slices.Contains(c.owners, p.run) })
}

// deleteWorkflow is the garbage collector's part.
func (w *world) deleteWorkflow(run *workflow, orphan bool) {
	for _, c := range w.claims {
		if !orphan && !c.held && slices.Equal(c.owners, []*workflow{run}) {
			c.collected, c.raced = true, w.controllerUp && w.usedByOutsider(c)
		}
		c.owners = without(c.owners, run)
	}
	w.workflows = without(w.workflows, run)
	for _, p := range w.pods {
		if p.run == run {
			p.run = nil
			if !orphan {
				w.pods = without(w.pods, p)
			}
		}
	}
}

// catchUp is the controller's part.
func (w *world) catchUp() {
	for _, c := range w.claims {
		if w.controllerUp && !c.collected && (len(c.owners) > 0 || c.held) {
			w.review(c)
		}
	}
}

func (w *world) review(c *claim) {
	disowned := len(c.owners) == 0 && slices.ContainsFunc(w.workflows, func(run *workflow) bool { return slices.Contains(c.former, run) })
	served := slices.ContainsFunc(w.mounters(c), func(p *pod) bool { return p.service })
	for _, run := range w.workflows {
		mounts := slices.ContainsFunc(w.mounters(c), func(p *pod) bool { return p.run == run })
		if (mounts || run.names == c && !run.finished) && !slices.Contains(c.former, run) {
			c.owners, c.former, c.overdue = append(c.owners, run), append(c.former, run), false
		}
	}
	kept, running, failed := c.keep, false, false
	for _, run := range c.owners {
		kept, running, failed = kept || run.keep, running || !run.finished, failed || run.failed
	}
	c.held = c.held || w.keepFor
	if kept || served || disowned || !running && !c.held && w.usedByOutsider(c) || failed && w.keepFailed {
		c.owners, c.held = nil, false
	}
	c.counting = c.held && len(c.owners) == 0
	c.collected = c.held && c.overdue && !w.usedByOutsider(c)
}
