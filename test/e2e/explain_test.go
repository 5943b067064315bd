package e2e

import (
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

func TestExplainTetheredClaim_SaysWhenItGoesAndHowToKeepIt(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf, claim := tn.Run()
	wantContains(t, explained(tn, claim.Name), "has no time limit", "kubectl tether keep -n "+tn.Name+" "+claim.Name, `VolumeOp(..., annotations={"pvc-tether/policy": "keep"})`)
	tn.Patch(wf, `{"spec":{"ttlStrategy":{"secondsAfterCompletion":60,"secondsAfterFailure":7200}},"status":{"phase":"Failed","finishedAt":"2099-01-01T10:00:00Z"}}`)
	wantContains(t, explained(tn, "pvc/"+claim.Name), "at 2099-01-01 12:00 UTC")
}

func TestExplainSharedName_GivesTheSDKLine(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	tn.CreateAs(harness.Create(tn, fixture.VolumePod(harness.Create(tn, fixture.Workflow("run-")), "data")), fixture.Claim("data"))
	wantContains(t, explained(tn, "data"), "the same in every run", "Never by itself", "pvc_name_suffix")
}

// Koreo's users: nothing happened in their namespace, and nothing said why.
func TestExplainUnseenClaim_NamesTheMissingOrMistypedLabel(t *testing.T) {
	tn := parallelTenant(t, "")
	_, claim := tn.Run()
	wantContains(t, explained(tn, claim.Name), "lacks the label pvc-tether/mode", "kubectl label namespace "+tn.Name+" pvc-tether/mode=enforce")
	tn.Patch(tn.Namespace(), `{"metadata":{"labels":{"pvc-teather/mode":"enforce"}}}`)
	wantContains(t, explained(tn, claim.Name), "the label pvc-teather/mode does nothing")
	tn.SetMode("true")
	wantContains(t, explained(tn, claim.Name), `pvc-tether/mode="true" acts as audit`)
}

// KFP 10356, 4506.
func TestExplainTerminatingClaim_NamesTheFinishedPodsThatHoldIt(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf, claim := tn.Run()
	pod := harness.Create(tn, fixture.StepPod(wf, claim.Name))
	tn.FinishPod(pod, corev1.PodSucceeded)
	tn.Finish(wf, wfv1.WorkflowSucceeded)
	// Kubernetes holds a claim for finished pods in some releases only, so the test holds it itself.
	tn.Patch(claim, `{"metadata":{"finalizers":["example.com/hold"]}}`)
	harness.Must(t, cluster.Client.Delete(t.Context(), claim))
	wantContains(t, explained(tn, claim.Name), pod.Name+" (finished)", "kubectl delete pod -n "+tn.Name+" "+pod.Name)
}
