package model

import (
	"slices"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
)

// The oracle restates docs/lifetime.md, and shares no code with the product.

type workflow struct {
	object                 *wfv1.Workflow
	keep, finished, failed bool
}

type pod struct {
	object            *corev1.Pod
	claim             *claim
	run               *workflow
	service, finished bool
}

type claim struct {
	object *corev1.PersistentVolumeClaim
	owners []*workflow
	// former is every run that has ever been an owner, and users every run that made or mounted the claim.
	former, users []*workflow
	keep          bool
	collected     bool
	// raced is set when the last owner was deleted under a foreign pod. Then the collector and the controller race, and either may win.
	raced bool
}

type world struct {
	mode         string
	keepFailed   bool
	controllerUp bool
	workflows    []*workflow
	pods         []*pod
	claims       []*claim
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
		if !orphan && slices.Equal(c.owners, []*workflow{run}) {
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
		if !w.controllerUp || len(c.owners) == 0 {
			continue
		}
		served := false
		for _, p := range w.mounters(c) {
			served = served || p.service
			if p.run != nil && !slices.Contains(c.former, p.run) {
				c.owners, c.former = append(c.owners, p.run), append(c.former, p.run)
			}
		}
		kept, running, failed := c.keep, false, false
		for _, run := range c.owners {
			kept, running, failed = kept || run.keep, running || !run.finished, failed || run.failed
		}
		if kept || served || !running && w.usedByOutsider(c) || failed && w.keepFailed {
			c.owners = nil
		}
	}
}
