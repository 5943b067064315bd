package e2e

import (
	"cmp"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// The rows share one pause, and the minute for which the server waits to hear of an end.
func TestRunsAreDeletedDuringAPause_NoClaimIsLost(t *testing.T) {
	c := ownCluster(t).Cluster
	type row struct {
		// before is done while the server runs, and during while it does not.
		before, during wish
		deletion       metav1.DeletionPropagation
	}
	rows := map[string]row{
		"keep on the Namespace": {during: keepTheNamespace},
		"keep on the Workflow":  {during: keepTheWorkflowUnseen},
		"no wish":               {during: wishNothing},
		"foreground deletion":   {during: wishNothing, deletion: metav1.DeletePropagationForeground},
		"on-failure was keep":   {before: keepIfFailed},
		"but the run succeeded": {before: keepIfFailedAndSucceed},
	}
	for name, wish := range wishesThatLast {
		rows[name] = row{during: wish}
	}

	type outcome struct {
		tn    *harness.Tenant
		wf    *wfv1.Workflow
		claim *corev1.PersistentVolumeClaim
		await func()
	}
	outcomes := map[string]*outcome{}
	for name, row := range rows {
		o := &outcome{tn: harness.NewTenant(t, c, "enforce")}
		if row.deletion == metav1.DeletePropagationForeground {
			harness.Must(t, c.GrantFinalizers(t.Context(), o.tn.Name))
		}
		o.wf, o.claim = o.tn.Run()
		if row.before != nil {
			o.await = row.before(o.tn, o.wf, o.claim)
		}
		outcomes[name] = o
	}

	harness.Must(t, c.Scale(t.Context(), 0))
	for name, row := range rows {
		o := outcomes[name]
		if row.during != nil {
			o.await = row.during(o.tn, o.wf, o.claim)
		}
		o.tn.Delete(o.wf, client.PropagationPolicy(cmp.Or(row.deletion, metav1.DeletePropagationBackground)))
	}
	check := func(name string, check func(*outcome)) {
		t.Run(name, func(t *testing.T) {
			o := outcomes[name]
			o.tn.T = t
			check(o)
		})
	}
	for name := range rows {
		check(name, func(o *outcome) { wantSpared(o.tn, o.claim.Name, o.wf) })
	}
	if t.Failed() {
		return
	}

	harness.Must(t, c.Scale(t.Context(), 2))
	// These come first. After the minute, a claim that another run has joined is released as well.
	for name := range wishesThatLast {
		check(name, func(o *outcome) { o.await() })
	}
	for name := range rows {
		if wishesThatLast[name] == nil {
			check(name, func(o *outcome) { o.await() })
		}
	}
}

func wishNothing(tn *harness.Tenant, _ *wfv1.Workflow, claim *corev1.PersistentVolumeClaim) func() {
	return func() { tn.Await(claim.Name, "end-unseen") }
}

// keepTheWorkflowUnseen leaves no trace, so it ends as no wish does.
func keepTheWorkflowUnseen(tn *harness.Tenant, wf *wfv1.Workflow, claim *corev1.PersistentVolumeClaim) func() {
	tn.Annotate(wf, fixture.Policy, "keep")
	return wishNothing(tn, wf, claim)
}

func keepIfFailed(tn *harness.Tenant, wf *wfv1.Workflow, claim *corev1.PersistentVolumeClaim) func() {
	tn.Annotate(wf, fixture.OnFailure, "keep")
	awaitRecord(tn, claim.Name, `"keepOnFailure":true`)
	return func() { tn.Await(claim.Name, "failed-run") }
}

func keepIfFailedAndSucceed(tn *harness.Tenant, wf *wfv1.Workflow, claim *corev1.PersistentVolumeClaim) func() {
	tn.Annotate(wf, fixture.OnFailure, "keep")
	tn.Finish(wf, wfv1.WorkflowSucceeded)
	awaitRecord(tn, claim.Name, hasSucceeded)
	return wishNothing(tn, wf, claim)
}
