package model

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// act does one random thing to both the cluster and the oracle.
func (r *run) act() {
	// An action reports false when it has nothing to act on. The common ones are listed more than once.
	actions := []func() bool{
		r.startWorkflow, r.startWorkflow, r.createClaim, r.createClaim, r.createClaim, r.createClaim,
		r.mountByRun, r.mountByRun, r.mountByRun, r.mountByOther, r.mountByOther, r.endPod,
		r.keep, r.disown, r.disown, r.finishWorkflow, r.finishWorkflow, r.removeWorkflow, r.removeWorkflow, r.editNamespace,
		r.switchKeepFor, r.giveRunMoreTime, r.passDeadline, r.passDeadline, r.copyClaim,
		r.endAClaimsLastRun, r.endAClaimsLastRun, r.endAClaimsLastRun, r.serveAtTheLastMoment, r.serveAsTheRunGoes,
	}
	for done := false; !done; {
		done = actions[r.rand.IntN(len(actions))]()
	}
}

func pick[T workflow | pod | claim](r *run, from []*T, eligible func(*T) bool) *T {
	from = slices.DeleteFunc(slices.Clone(from), func(item *T) bool { return eligible != nil && !eligible(item) })
	if len(from) == 0 {
		return nil
	}
	return from[r.rand.IntN(len(from))]
}

func (r *run) oneIn(n int) bool { return r.rand.IntN(n) == 0 }

// canBeJoined leaves out a claim with no length whose date has passed. Whether it gets another depends on whether that date was announced in time.
func canBeJoined(c *claim) bool { return c.isSteady() && (!c.overdue || c.length() > 0) }

// withTwin is the claims that an action on one must reach.
func withTwin(c *claim) []*claim {
	if c.twin != nil && c.twin.isSteady() {
		return []*claim{c, c.twin}
	}
	return []*claim{c}
}

// hasTwins is true for the runs that make each claim twice, with and without keep-for. The others set keep-for elsewhere.
func (r *run) hasTwins() bool { return r.seed%2 == 0 }

// startWorkflow draws from few names, so that they come back with new UIDs.
func (r *run) startWorkflow() bool {
	name := []string{"alpha", "beta", "gamma"}[r.rand.IntN(3)]
	if slices.ContainsFunc(r.workflows, func(w *workflow) bool { return w.object.Name == name }) {
		return false
	}
	r.note("start %s", name)
	w := &workflow{object: fixture.Workflow(name, fixture.VolumeTemplate("{{workflow.name}}-{{inputs.parameters.n}}"))}
	if c := pick(r, r.claims, canBeJoined); c != nil && r.oneIn(2) {
		r.note("it names %s", c.object.Name)
		w.names = withTwin(c)
		for _, c := range w.names {
			c.users = append(c.users, w)
			w.object.Spec.Arguments.Parameters = append(w.object.Spec.Arguments.Parameters, wfv1.Parameter{Name: c.object.Name, Value: wfv1.AnyStringPtr(c.object.Name)})
		}
	}
	harness.Create(r.Tenant, w.object)
	r.workflows = append(r.workflows, w)
	return true
}

func (r *run) createClaim() bool {
	// A late replica would admit by the settings that it last saw.
	creator := pick(r, r.workflows, func(w *workflow) bool { return !w.finished && (r.server != lateRuns || (!w.keep && !w.keepFor)) })
	if creator == nil {
		return false
	}
	c := newClaim()
	c.keep = r.oneIn(10)
	perRun := !r.oneIn(10)
	r.createAs(creator, c, perRun)
	if r.hasTwins() && c.held && r.oneIn(2) {
		c.twin = newClaim()
		c.twin.ownKeepFor, c.twin.twin = true, c
		r.createAs(creator, c.twin, perRun)
	}
	return true
}

func (r *run) createAs(creator *workflow, c *claim, perRun bool) {
	stem := "shared"
	if perRun {
		stem = creator.object.Name
	}
	object := fixture.Claim(r.freeName(stem))
	if c.keep {
		object.Annotations[fixture.Policy] = "keep"
	}
	if c.ownKeepFor {
		object.Annotations[fixture.KeepFor] = twinTime.String()
	}
	reason := r.admit(creator, c.keep, perRun)
	r.note("%s creates %s, expecting %q (a twin: %t)", creator.object.Name, object.Name, reason, c.ownKeepFor)
	c.users = []*workflow{creator}
	if reason == "tethered" {
		c.held = true
		c.join(creator)
		r.hear(c)
		r.sight(c)
	}

	step := harness.Create(r.Tenant, fixture.VolumePod(creator.object, object.Name))
	// The replica that answers may have yet to see the last edit of the namespace or Workflow.
	harness.Eventually(r.T, func() (err error) {
		if c.object, err = r.TryAs(step, object, rest.NoWarnings{}, metav1.CreateOptions{}); err != nil {
			return err
		}
		if err = c.checkAdmitted(reason); err != nil {
			r.Delete(c.object)
		}
		return mismatch(err)
	})
	r.claims = append(r.claims, c)
}

// freeName reuses the name of a claim that has gone.
func (r *run) freeName(stem string) string {
	for n := 0; ; n++ {
		name := fmt.Sprintf("%s-%d", stem, n)
		i := slices.IndexFunc(r.claims, func(c *claim) bool { return c.object.Name == name })
		if i < 0 {
			return name
		}
		old := r.claims[i]
		isNamed := slices.ContainsFunc(r.workflows, func(w *workflow) bool { return slices.Contains(w.names, old) })
		if old.collected && !old.mayBeReleased && old.twin == nil && len(r.mounters(old)) == 0 && !isNamed {
			r.settleFully()
			r.AwaitGone(old.object)
			r.claims = without(r.claims, old)
			r.namesReused++
			return name
		}
	}
}

func (r *run) mountByRun() bool {
	c, user := pick(r, r.claims, canBeJoined), pick(r, r.workflows, nil)
	if c == nil || user == nil {
		return false
	}
	for _, c := range withTwin(c) {
		r.note("%s mounts %s", user.object.Name, c.object.Name)
		c.users = append(c.users, user)
		r.pods = append(r.pods, &pod{object: harness.Create(r.Tenant, fixture.StepPod(user.object, c.object.Name)), claim: c, run: user})
	}
	return true
}

func (r *run) mountByOther() bool {
	c := pick(r, r.claims, (*claim).isSteady)
	if c == nil {
		return false
	}
	service, podless := r.oneIn(3), r.oneIn(2)
	for _, c := range withTwin(c) {
		p := &pod{object: fixture.Pod(c.object.Name), claim: c, service: service}
		switch {
		case service && podless:
			p.object = fixture.Deployment(c.object.Name)
		case service:
			p.object = fixture.ControlledBy(fixture.Pod(c.object.Name), r.ServiceOwner())
		case podless:
			p.object = fixture.Job(c.object.Name)
		}
		r.note("a %T from outside names %s (service: %t)", p.object, c.object.Name, service)
		harness.Create(r.Tenant, p.object)
		r.pods = append(r.pods, p)
	}
	return true
}

func (r *run) endPod() bool {
	chosen := pick(r, r.pods, nil)
	if chosen == nil {
		return false
	}
	deletes := r.oneIn(3)
	for _, p := range r.withTwinsPod(chosen) {
		object, isPod := p.object.(*corev1.Pod)
		if deletes || !isPod || p.finished {
			r.note("delete a pod that mounts %s", p.claim.object.Name)
			r.deletePod(p)
		} else {
			r.note("finish a pod that mounts %s", p.claim.object.Name)
			r.FinishPod(object, corev1.PodSucceeded)
			p.finished = true
		}
	}
	return true
}

// withTwinsPod adds the like pod of the claim's twin, if there is one.
func (r *run) withTwinsPod(p *pod) []*pod {
	for _, other := range r.mounters(p.claim.twin) {
		if other.run == p.run && other.service == p.service && other.finished == p.finished && reflect.TypeOf(other.object) == reflect.TypeOf(p.object) {
			return []*pod{p, other}
		}
	}
	return []*pod{p}
}

// deletePod also waits for a Deployment's ReplicaSet, which names the claim as well.
func (r *run) deletePod(p *pod) {
	how := metav1.DeletePropagationBackground
	if _, ok := p.object.(*appsv1.Deployment); ok {
		how = metav1.DeletePropagationForeground
	}
	r.Delete(p.object, client.PropagationPolicy(how))
	r.pods = without(r.pods, p)
}

func (r *run) switchKeepFor() bool {
	// Mostly on, and not in every run.
	if r.hasTwins() || (r.keepFor && !r.oneIn(3)) {
		return false
	}
	r.settleFully()
	r.keepFor = !r.keepFor
	r.note("keep-for: %t", r.keepFor)
	r.Patch(r.Namespace(), `{"metadata":{"annotations":{"pvc-tether/keep-for":`+map[bool]string{true: strconv.Quote(namespaceTime.String()), false: "null"}[r.keepFor]+`}}}`)
	return true
}

func (r *run) keep() bool {
	c := pick(r, r.claims, (*claim).isSteady)
	switch {
	case c == nil:
		return false
	case len(c.owners) == 0 || r.oneIn(2):
		for _, c := range withTwin(c) {
			r.note("keep claim %s", c.object.Name)
			r.Annotate(c.object, fixture.Policy, "keep")
			c.keep = true
		}
	default:
		owner := pick(r, c.owners, nil)
		r.note("keep Workflow %s", owner.object.Name)
		r.Annotate(owner.object, fixture.Policy, "keep")
		owner.keep = true
	}
	return true
}

func (r *run) disown() bool {
	// Mostly where another owner remains, since the controller then goes on watching.
	c := pick(r, r.claims, func(c *claim) bool { return c.isSteady() && (len(c.owners) > 1 || len(c.owners) == 1 && r.oneIn(4)) })
	if c == nil {
		return false
	}
	owner := pick(r, c.owners, nil)
	for _, c := range withTwin(c) {
		r.note("remove %s from %s by hand", owner.object.Name, c.object.Name)
		r.Disown(c.object, owner.object.UID)
		c.owners = without(c.owners, owner)
	}
	return true
}

func (r *run) finishWorkflow() bool {
	w := pick(r, r.workflows, func(w *workflow) bool { return !w.finished })
	if w == nil || len(r.claims) == 0 {
		return false
	}
	phase := []wfv1.WorkflowPhase{wfv1.WorkflowSucceeded, wfv1.WorkflowSucceeded, wfv1.WorkflowFailed, wfv1.WorkflowError}[r.rand.IntN(4)]
	r.note("%s ends %s", w.object.Name, phase)
	r.Finish(w.object, phase)
	w.finished, w.succeeded = true, phase == wfv1.WorkflowSucceeded
	return true
}

func (r *run) removeWorkflow() bool {
	w := pick(r, r.workflows, nil)
	if w == nil || len(r.claims) == 0 {
		return false
	}
	r.remove(w, []metav1.DeletionPropagation{
		metav1.DeletePropagationBackground, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan,
	}[r.rand.IntN(4)])
	return true
}

func (r *run) remove(w *workflow, how metav1.DeletionPropagation) {
	r.note("delete %s (%s)", w.object.Name, how)
	if how != metav1.DeletePropagationBackground {
		r.SyncCollector()
	}
	w.deleted = time.Now()
	r.Delete(w.object, client.PropagationPolicy(how))
	before := r.pods
	r.deleteWorkflow(w, how == metav1.DeletePropagationOrphan)
	for _, p := range before {
		if !slices.Contains(r.pods, p) {
			r.AwaitGone(p.object)
		}
	}
}

func (r *run) editNamespace() bool {
	r.settleFully()
	// A late replica would apply the new setting to a run that is long gone.
	if r.server != lateRuns && r.oneIn(2) {
		r.keepFailed = !r.keepFailed
		r.note("on-failure keep: %t", r.keepFailed)
		r.Annotate(r.Namespace(), fixture.OnFailure, map[bool]string{true: "keep", false: "collect"}[r.keepFailed])
		return true
	}
	r.relabel([]string{"enforce", "enforce", "enforce", "audit", "off", "typo", ""}[r.rand.IntN(7)])
	return true
}

func (r *run) relabel(mode string) {
	r.note("mode %q", mode)
	r.mode, r.relabelled = mode, time.Now()
	r.SetMode(mode)
}
