package e2e

import (
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// wantReleased checks the release, its Event, and that the claim outlives the Workflow.
func wantReleased(tn *harness.Tenant, wf *wfv1.Workflow, claim, reason string) {
	tn.T.Helper()
	tn.Await(claim, reason)
	if event := awaitEvent(tn, claim, "Released"); !strings.HasPrefix(event, "Normal "+reason+": ") {
		tn.T.Errorf("want an Event for %s, got %q", reason, event)
	}
	tn.Collect(wf)
	tn.Await(claim, reason)
}

// join has a new run mount a claim.
func join(tn *harness.Tenant, claim string) *wfv1.Workflow {
	tn.T.Helper()
	wf := harness.Create(tn, fixture.Workflow("other-"))
	harness.Create(tn, fixture.StepPod(wf, claim))
	return wf
}

func serve(tn *harness.Tenant, claim string) {
	tn.T.Helper()
	server := fixture.Deployment(claim)
	server.Spec.Replicas = nil
	harness.Create(tn, server)
}

func TestPolicyIsSetLater_ClaimIsReleased(t *testing.T) {
	t.Parallel()
	t.Run("keep on the claim", func(t *testing.T) {
		tn := parallelTenant(t, "enforce")
		wf, claim := tn.Run()
		tn.Annotate(claim, fixture.Policy, "keep")
		wantReleased(tn, wf, claim.Name, "kept")
	})
	t.Run("keep on the Workflow, after the label is gone", func(t *testing.T) {
		tn := parallelTenant(t, "enforce")
		wf, claim := tn.Run()
		tn.SetMode("")
		tn.Annotate(wf, fixture.Policy, "KEEP")
		wantReleased(tn, wf, claim.Name, "kept")
	})
	t.Run("keep on a step that mounts it", func(t *testing.T) {
		tn := parallelTenant(t, "enforce")
		wf, claim := tn.Run()
		tn.Annotate(harness.Create(tn, fixture.StepPod(wf, claim.Name)), fixture.Policy, "keep")
		wantReleased(tn, wf, claim.Name, "kept")
	})
	t.Run("a typo", func(t *testing.T) {
		tn := parallelTenant(t, "enforce")
		wf, claim := tn.Run()
		tn.Annotate(claim, fixture.Policy, "kepp")
		wantReleased(tn, wf, claim.Name, "invalid-policy")
	})
}

// Argo 1698.
func TestResubmittedRunMountsTheClaim_LastOneOutDeletesIt(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	first := runToEnd(tn, sequence("run-", fixture.VolumeTemplate("{{workflow.name}}-data")))
	name := first.Name + "-data"
	second := runToEnd(tn, sequence("resubmitted-", useTemplate(name, "succeed")))
	tn.AwaitHeld(name, "tethered", first, second)

	expire(tn, first)
	claim := tn.AwaitHeld(name, "tethered", second)
	expire(tn, second)
	tn.AwaitGone(claim)
}

// KFP's MNIST sample.
func TestDeploymentServesFromTheClaim_ClaimIsReleased(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf, claim := tn.Run()
	serve(tn, claim.Name)
	wantReleased(tn, wf, claim.Name, "used-by-service")
}

func TestOtherPodMountsTheClaim(t *testing.T) {
	t.Parallel()
	t.Run("and outlives the run: released", func(t *testing.T) {
		tn := parallelTenant(t, "enforce")
		wf, claim := tn.Run()
		harness.Create(tn, fixture.Pod(claim.Name))
		// The co-owner shows that the controller has seen the pod and let it be.
		other := join(tn, claim.Name)
		tn.AwaitHeld(claim.Name, "tethered", wf, other)
		tn.Finish(wf, wfv1.WorkflowSucceeded)
		tn.Finish(other, wfv1.WorkflowSucceeded)
		wantReleased(tn, wf, claim.Name, "outlived-run")
	})
	t.Run("and finishes first: collected", func(t *testing.T) {
		tn := parallelTenant(t, "enforce")
		wf, claim := tn.Run()
		job := harness.Create(tn, fixture.Pod(claim.Name))
		tn.FinishPod(job, corev1.PodSucceeded)
		tn.Finish(wf, wfv1.WorkflowSucceeded)
		other := join(tn, claim.Name)
		tn.AwaitHeld(claim.Name, "tethered", wf, other)
		tn.Collect(wf)
		tn.Collect(other)
		tn.Delete(job)
		tn.AwaitGone(claim)
	})
}

// KFP 8355, Argo 5405: a retry needs the claim of the run that failed.
func TestRunFails(t *testing.T) {
	t.Parallel()
	fail := func(tn *harness.Tenant) (*wfv1.Workflow, string) {
		const name = "{{workflow.name}}-data"
		wf := harness.Create(tn, sequence("run-", fixture.VolumeTemplate(name), useTemplate(name, "fail")))
		tn.AwaitPhase(wf, wfv1.WorkflowFailed)
		return wf, wf.Name + "-data"
	}
	t.Run("on-failure keep: released", func(t *testing.T) {
		tn := parallelTenant(t, "enforce")
		tn.Annotate(tn.Namespace(), fixture.OnFailure, "keep")
		wf, claim := fail(tn)
		wantReleased(tn, wf, claim, "failed-run")
	})
	t.Run("on-failure keep comes later: released", func(t *testing.T) {
		tn := parallelTenant(t, "enforce")
		wf, claim := tn.Run()
		tn.Finish(wf, wfv1.WorkflowError)
		tn.Annotate(tn.Namespace(), fixture.OnFailure, "keep")
		wantReleased(tn, wf, claim.Name, "failed-run")
	})
	t.Run("by default: collected", func(t *testing.T) {
		tn := parallelTenant(t, "enforce")
		wf, name := fail(tn)
		claim := tn.AwaitHeld(name, "tethered", wf)
		expire(tn, wf)
		tn.AwaitGone(claim)
	})
}

func TestPersonRemovesAnOwner_ItIsNotPutBack(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	creator, claim := tn.Run()
	harness.Create(tn, fixture.StepPod(creator, claim.Name))
	removed, staying := join(tn, claim.Name), join(tn, claim.Name)
	tn.AwaitHeld(claim.Name, "tethered", creator, removed, staying)

	tn.Disown(claim, creator.UID)
	tn.Disown(claim, removed.UID)
	// A later owner shows that the controller has looked at the claim again.
	tn.AwaitHeld(claim.Name, "tethered", staying, join(tn, claim.Name))
}

func TestPersonAddsAnOwner_ReleaseLeavesIt(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	_, claim := tn.Run()
	theirs := harness.Create(tn, fixture.Workflow("theirs-"))
	tn.Patch(claim, `{"metadata":{"ownerReferences":`+wfv1.MustMarshallJSON(append(claim.OwnerReferences, fixture.StepPod(theirs).OwnerReferences[0]))+`}}`)
	tn.Annotate(claim, fixture.Policy, "keep")
	tn.Await(claim.Name, "kept", theirs)
}

func TestScaledToZero_NothingIsBlockedAndTheControllerCatchesUp(t *testing.T) {
	tn := harness.NewTenant(t, cluster, "enforce")
	servedRun, served := tn.Run()
	sharedRun, shared := tn.Run()
	_, disowned := tn.Run()

	resume := pause(t)
	_, missed := tn.Run()
	harness.Must(t, harness.Check(missed, ""))
	serve(tn, served.Name)
	other := join(tn, shared.Name)
	tn.Patch(disowned, `{"metadata":{"ownerReferences":null}}`)
	join(tn, disowned.Name)

	resume()
	wantReleased(tn, servedRun, served.Name, "used-by-service")
	tn.AwaitHeld(shared.Name, "tethered", sharedRun, other)
	tn.Await(missed.Name, "")
	tn.Await(disowned.Name, "tethered")
}
