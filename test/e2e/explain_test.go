package e2e

import (
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

func TestExplainTetheredClaim_SaysWhenItGoesAndHowToKeepIt(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf, claim := tn.Run()
	wantContains(t, explained(tn, claim.Name), "has no time limit", "kubectl tether keep -n "+tn.Name+" "+claim.Name, `VolumeOp(..., annotations={"pvc-tether/policy": "keep"})`)
	tn.Patch(wf, `{"spec":{"ttlStrategy":{"secondsAfterCompletion":60,"secondsAfterFailure":7200}},"status":{"phase":"Failed","finishedAt":"2099-01-01T10:00:00Z"}}`)
	wantContains(t, explained(tn, "pvc/"+claim.Name), "by 2099-01-01 12:00 UTC at the latest", "Raising the ttlStrategy")
	tn.Finish(wf, wfv1.WorkflowError)
	wantContains(t, explained(tn, claim.Name), "by 2099-01-01 10:01 UTC")
}

func TestKFPRunHasALongTTLOrNone_ItStillGoesAfterADay(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf, claim := tn.Run()
	tn.Patch(wf, `{"metadata":{"labels":{"pipeline/runid":"1234"}},"status":{"phase":"Succeeded","finishedAt":"2099-01-01T10:00:00Z"}}`)
	for _, row := range []struct{ ttl, expires, doctor string }{
		{`null`, "2099-01-02T10:00:00Z", "ok       ttl          the shortest TTL in " + tn.Name + " is 24h"},
		{`{"secondsAfterCompletion":604800}`, "2099-01-02T10:00:00Z", "is 24h"},
		{`{"secondsAfterCompletion":3600}`, "2099-01-01T11:00:00Z", "warning  ttl          the shortest TTL in " + tn.Name + " is 60m"},
	} {
		tn.Patch(wf, `{"spec":{"ttlStrategy":`+row.ttl+`}}`)
		if got := harness.ReadStatus(t, cluster, "-n", tn.Name).Items[0].Expires.Format(time.RFC3339); got != row.expires {
			t.Errorf("with the TTL %s, %s expires at %s, want %s", row.ttl, claim.Name, got, row.expires)
		}
		report, _ := tether(tn, "", "doctor")
		wantContains(t, report, row.doctor)
	}
}

func TestExplainSharedName_GivesTheSDKLine(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	tn.CreateAs(harness.Create(tn, fixture.VolumePod(harness.Create(tn, fixture.Workflow("run-")), "data")), fixture.Claim("data"))
	wantContains(t, explained(tn, "data"), "Nothing shows that this name is per-run", "Never by itself", "pvc_name_suffix")
}

// Koreo's users: nothing happened in their namespace, and nothing said why.
func TestExplainUnseenClaim_NamesTheMissingOrMistypedLabel(t *testing.T) {
	tn := parallelTenant(t, "")
	_, claim := tn.Run()
	wantContains(t, explained(tn, claim.Name), "lacks the label pvc-tether/mode", "kubectl label namespace "+tn.Name+" pvc-tether/mode=enforce")
	tn.Patch(tn.Namespace(), `{"metadata":{"labels":{"pvc-teather/mode":"enforce"}}}`)
	wantContains(t, explained(tn, claim.Name), `"pvc-teather/mode" is not a key of pvc-tether; did you mean pvc-tether/mode?`)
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

// argo-workflows 6469.
func TestRunWithAClaimTemplateHasFailed_ExplainGivesTheTTLAndTheRescue(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	step := useTemplate("unused", "fail")
	step.Volumes, step.Container.VolumeMounts = nil, []corev1.VolumeMount{{Name: "work", MountPath: "/work"}}
	wf := fixture.Runnable("broken-", step)
	wf.Spec.TTLStrategy = &wfv1.TTLStrategy{SecondsAfterCompletion: new(int32(3600))}
	wf.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{*fixture.Claim("work")}
	tn.AwaitPhase(harness.Create(tn, wf), wfv1.WorkflowFailed)

	name := wf.Name + "-work"
	wantContains(t, explained(tn, name), "has finished and will be deleted by")
	follow(tn, name, "To keep it, remove its owners")
	tn.Collect(wf)
	tn.Await(name, onlyClaim(tn).Annotations[fixture.Reason])
}

func TestStepMakesAClaimInAnotherNamespace_ExplainNamesIt(t *testing.T) {
	from := parallelTenant(t, "enforce")
	target := harness.NewTenant(t, cluster, "enforce")
	target.Kubectl("create", "rolebinding", "visitor", "--clusterrole=edit", "--serviceaccount="+from.Name+":"+fixture.Account)
	access := authorizationv1.ResourceAttributes{Namespace: target.Name, Verb: "create", Resource: "persistentvolumeclaims"}
	harness.Must(t, cluster.AwaitAccess(t.Context(), fixture.User(from.Name, fixture.Account), access, true))
	wf := runToEnd(from, sequence("restore-", fixture.VolumeTemplate("{{workflow.name}}-copy\n  namespace: "+target.Name)))

	out := explained(target, wf.Name+"-copy")
	wantContains(t, out, "A step from another namespace made it: Workflow "+wf.Name+" in namespace "+from.Name)
	if strings.Contains(out, "kubectl delete") {
		t.Errorf("it advises a deletion: %s", out)
	}
}

func TestMistypedStepHasGone_ExplainStillNamesTheKey(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf := harness.Create(tn, fixture.Workflow("run-"))
	step := fixture.VolumePod(wf, "data-")
	step.Annotations["pvc-tether/polcy"] = "keep"
	atAdmission := tn.CreateAs(harness.Create(tn, step), fixture.Claim("data-"))
	laterRun, later := tn.Run()
	tn.Annotate(laterRun, "pvc-tether/polcy", "keep")
	tn.Await(later.Name, "invalid-policy")
	tn.Collect(wf)
	tn.Collect(laterRun)
	for _, name := range []string{atAdmission.Name, later.Name} {
		wantContains(t, explained(tn, name), `"pvc-tether/polcy"`)
	}
}
