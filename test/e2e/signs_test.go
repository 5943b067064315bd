package e2e

import (
	"maps"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// Each test here shows a sign that a claim is wanted, beside a claim without that sign, which must still go.

func TestClaimHasAnotherToolsMark_ItIsKept(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf := harness.Create(tn, fixture.Workflow("run-"))
	step := harness.Create(tn, fixture.VolumePod(wf, "data-"))
	var kept []string
	for key, value := range map[string]string{"do-not-delete": "true", "helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Delete=false"} {
		atOnce, later := fixture.Claim("data-"), tn.CreateAs(step, fixture.Claim("data-"))
		atOnce.Annotations[key] = value
		atOnce = tn.CreateAs(step, atOnce)
		harness.Must(t, harness.Check(atOnce, "kept"))
		tn.Annotate(later, key, value)
		wantContains(t, explained(tn, tn.Await(later.Name, "kept").Name), key+"="+value, "counts as keep")
		kept = append(kept, atOnce.Name, later.Name)
	}
	kept = append(kept, tn.CreateAs(step, fixture.Claim("model-keep-")).Name)

	control := fixture.Claim("keeper-")
	control.Labels = map[string]string{"app": "fraud-protection", "keep": "false", fixture.CacheEnabled: "false", "workflows.argoproj.io/workflow": wf.Name}
	control.Annotations = map[string]string{"csi.hpe.com/protectionTemplate": "daily", "csi.hpe.com/destroyOnDelete": "false"}
	control = tn.CreateAs(step, control)
	if text := explained(tn, control.Name); strings.Contains(text, "protected") {
		t.Errorf("a claim that will go is called protected: %s", text)
	}
	tn.Delete(wf)
	tn.AwaitGone(control)
	for _, name := range kept {
		tn.Await(name, "kept")
	}
}

func TestStepSaysSetOwnerReferenceFalse_ItsClaimIsKept(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	unowned := fixture.VolumeTemplate("{{workflow.name}}-result")
	unowned.Name, unowned.Resource.SetOwnerReference = "unowned", true
	wf := sequence("export", unowned, fixture.VolumeTemplate("{{workflow.name}}-scratch"))
	// Argo's types cannot hold a false.
	tn.CreateFrom(strings.Replace(fixture.Terse(wf), `"setOwnerReference":true`, `"setOwnerReference":false`, 1))
	wf.Namespace = tn.Name
	tn.AwaitPhase(wf, wfv1.WorkflowSucceeded)
	scratch := tn.AwaitHeld("export-scratch", "tethered", wf)
	tn.Delete(wf)
	tn.AwaitGone(scratch)
	tn.Await("export-result", "kept")
}

func TestRunNamesAClaimAnywhereButInCode_ItBecomesAnOwner(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	maker, user := harness.Create(tn, fixture.Workflow("run-")), fixture.Workflow("user-")
	var wanted, unwanted []*corev1.PersistentVolumeClaim
	claim := func(list *[]*corev1.PersistentVolumeClaim, suffix string) string {
		*list = append(*list, tn.Provision(maker, suffix, "absent"))
		return maker.Name + "-" + suffix
	}
	user.Annotations["pipelines.kubeflow.org/kubernetes-comp-train"] = `{"pvcMount":[{"constant":"` + claim(&wanted, "kfp") + `"}]}`
	user.Annotations["pipelines.kubeflow.org/implementations-comp-train"] = claim(&unwanted, "component")
	user.Spec.TemplateDefaults = &wfv1.Template{Volumes: fixture.Volumes(claim(&wanted, "defaults"))}
	user.Spec.Hooks = wfv1.LifecycleHooks{"exit": {Template: "copy", Arguments: withArgument("from", claim(&wanted, "hook")).Arguments}}
	user.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{*fixture.Clone(claim(&wanted, "source"))}
	user.Spec.Templates = []wfv1.Template{
		{Name: "clone", Resource: &wfv1.ResourceTemplate{Action: "create", Manifest: fixture.Manifest("copy") + "  dataSource: {kind: PersistentVolumeClaim, name: " + claim(&wanted, "manifest") + "}"}},
		{Name: "copy", Script: &wfv1.ScriptTemplate{Source: "echo " + claim(&unwanted, "script")}},
	}
	harness.Create(tn, user)

	for _, claim := range wanted {
		tn.AwaitHeld(claim.Name, "tethered", maker, user)
	}
	tn.Delete(maker)
	for _, claim := range unwanted {
		tn.AwaitGone(claim)
	}
	wantContains(t, explained(tn, wanted[0].Name), "More than one run has made, used or named it", user.Name)
}

// A launcher such as spark-submit is given a claim's name, and mounts it only in the pods that it makes later.
func TestWorkloadPassesAClaimsNameOn_TheClaimIsReleased(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf := harness.Create(tn, fixture.Workflow("run-"))
	inArguments, inEnvironment, control := tn.Provision(wf, "a", "absent"), tn.Provision(wf, "b", "absent"), tn.Provision(wf, "c", "absent")
	job, service := fixture.Job(), fixture.Deployment()
	job.Spec.Template.Spec.Containers[0].Args = []string{"--conf", "options.claimName=" + inArguments.Name, "--out=" + control.Name + "-2"}
	service.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "CLAIM", Value: tn.Name + "/" + inEnvironment.Name}}
	harness.Create(tn, job)
	harness.Create(tn, service)

	tn.Delete(wf)
	tn.Await(inArguments.Name, "outlived-run")
	tn.Await(inEnvironment.Name, "used-by-service")
	tn.AwaitGone(control)
}

func TestStepsAreCompressed_TheirOutputsAreRead(t *testing.T) {
	t.Parallel()
	for name, pack := range fixture.Packers {
		t.Run(name, func(t *testing.T) {
			tn := parallelTenant(t, "enforce")
			maker, named := tn.Run()
			other := tn.Provision(maker, "other", "absent")
			tn.AwaitHeld(named.Name, "tethered", maker, harness.Create(tn, fixture.FanOut(pack, []string{named.Name})))
			tn.Delete(maker)
			tn.AwaitGone(other)
		})
	}
}

func TestStepsCannotBeRead_TheNamespacesClaimsWaitUntilTheRunFinishes(t *testing.T) {
	t.Parallel()
	for cause, status := range map[string]wfv1.WorkflowStatus{
		"cannot be decoded":        {Phase: wfv1.WorkflowRunning, CompressedNodes: "bm90IHN0ZXBz"},
		"moved to Argo's database": {Phase: wfv1.WorkflowRunning, OffloadNodeStatusVersion: "fnv:1"},
	} {
		t.Run(cause, func(t *testing.T) {
			tn := parallelTenant(t, "enforce")
			unread := fixture.Workflow("unread-")
			unread.Status = status
			harness.Create(tn, unread)
			wf, claim := tn.Run()
			tn.Delete(wf)
			tn.AwaitHeld(claim.Name, "expiring")
			tn.AwaitADeletion()
			wantBlocker(tn, claim.Name, "wanted")
			wantContains(t, explained(tn, claim.Name), unread.Name, cause)
			wantContains(t, unwrapped(tn.Kubectl("tether", "doctor")), "no claim of "+tn.Name+" is deleted", unread.Name, cause)

			tn.Finish(unread, wfv1.WorkflowSucceeded)
			tn.AwaitGone(claim)
		})
	}
}

// Tekton 3855, Argo CD 3846.
func TestHandNamedRunAppliesItsClaim_TheNextSyncFindsIt(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	store := fixture.VolumeTemplate("{{workflow.name}}-store")
	store.Name, store.Resource.Action = "store", "apply"
	first := runToEnd(tn, sequence("warm", store, fixture.VolumeTemplate("{{workflow.name}}-scratch")))
	stored, created := tn.Await("warm-store", "shared-name"), tn.AwaitHeld("warm-scratch", "tethered", first)
	tn.Delete(first)
	tn.AwaitGone(created)

	runToEnd(tn, sequence("warm", store))
	if tn.Await("warm-store", "shared-name").UID != stored.UID {
		t.Error("the second run got an empty disk")
	}
}

func TestRunRestoresASnapshotAndNeverMountsIt_TheClaimIsItsResult(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf := harness.Create(tn, fixture.Workflow("recover-"))
	restore := func(annotations map[string]string) *corev1.PersistentVolumeClaim {
		claim := fixture.Claim("ledger-")
		maps.Copy(claim.Annotations, annotations)
		claim.Spec.DataSource = &corev1.TypedLocalObjectReference{APIGroup: new("snapshot.storage.k8s.io"), Kind: "VolumeSnapshot", Name: "monday"}
		return tn.CreateAs(harness.Create(tn, fixture.VolumePod(wf, "ledger-")), claim)
	}
	result, mounted, scratch := restore(nil), restore(nil), restore(map[string]string{fixture.Policy: "tether"})
	// As under podGC, the pod is gone before the run finishes.
	tn.Delete(harness.Create(tn, fixture.StepPod(wf, mounted.Name)))
	awaitWatches(tn)
	tn.Finish(wf, wfv1.WorkflowSucceeded)

	wantReleased(tn, wf, result.Name, "run-result")
	tn.AwaitGone(mounted)
	tn.AwaitGone(scratch)
}

func TestClaimIsPastAnInputLimit_ItsStepIsWarned(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	step := harness.Create(tn, fixture.VolumePod(harness.Create(tn, fixture.Workflow("run-")), "data-"))
	crowded, long := fixture.Claim("data-"), fixture.Claim("data-")
	crowded.Annotations["notes"] = strings.Repeat("x", 260_000)
	for _, key := range fixture.Numbered("label-", 30_000) {
		long.Labels[key] = strings.Repeat("x", 60)
	}
	for limit, claim := range map[string]*corev1.PersistentVolumeClaim{"258048 bytes": crowded, "2 MiB": long} {
		var warnings harness.Warnings
		created, err := tn.TryAs(step, claim, &warnings, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		harness.Must(t, err)
		harness.Must(t, harness.Check(created, ""))
		wantContains(t, strings.Join(warnings, "\n"), "pvc-tether: ", "limit of "+limit)
	}
}
