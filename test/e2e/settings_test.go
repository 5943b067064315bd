package e2e

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"gomodules.xyz/jsonpatch/v2"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

func TestSettingComesLater_ClaimIsReleased(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		kubectl func(tn *harness.Tenant, wf, claim string) []string
		reason  string
		state   string
	}{
		"keep on the Namespace": {func(tn *harness.Tenant, _, _ string) []string {
			return []string{"label", "namespace", tn.Name, fixture.Policy + "=Keep"}
		}, "kept", "kept"},
		"a mistyped key on the claim": {func(_ *harness.Tenant, _, claim string) []string {
			return []string{"annotate", "pvc", claim, "pvc-tether/polcy=keep"}
		}, "invalid-policy", "released"},
		"a mistyped key on the Workflow": {func(_ *harness.Tenant, wf, _ string) []string {
			return []string{"label", "workflow", wf, "pvc-tether/keep=true"}
		}, "invalid-policy", "released"},
		"on-failure on the Workflow": {func(_ *harness.Tenant, wf, _ string) []string {
			return []string{"annotate", "workflow", wf, fixture.OnFailure + "=keep"}
		}, "failed-run", "released"},
		"on-failure as a label": {func(tn *harness.Tenant, _, _ string) []string {
			return []string{"label", "namespace", tn.Name, fixture.OnFailure + "=keep"}
		}, "failed-run", "released"},
		"keep on a claim whose reason is lost": {func(_ *harness.Tenant, _, claim string) []string {
			return []string{"annotate", "pvc", claim, fixture.Reason + "-", fixture.Policy + "=keep"}
		}, "kept", "kept"},
	} {
		t.Run(name, func(t *testing.T) {
			tn := parallelTenant(t, "enforce")
			wf, claim := tn.Run()
			tn.Finish(wf, wfv1.WorkflowFailed)
			tn.Kubectl(row.kubectl(tn, wf.Name, claim.Name)...)
			wantReleased(tn, wf, claim.Name, row.reason)
			if got := states(tn)[claim.Name]; got != row.state {
				t.Errorf("status says %s, want %s", got, row.state)
			}
		})
	}
}

func TestKeepIsOnAStepsTemplate_ItCoversTheStepsWithin(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	model, scratch := fixture.VolumeTemplate("{{workflow.name}}-model"), fixture.VolumeTemplate("{{workflow.name}}-scratch")
	model.Name = "model"
	group := wfv1.Template{Name: "group", Steps: []wfv1.ParallelSteps{call("make", "model", "")}, Metadata: wfv1.Metadata{Annotations: map[string]string{fixture.Policy: "keep"}}}
	wf := sequence("run-", group, scratch)
	wf.Spec.Templates = append(wf.Spec.Templates, model)
	tn.Await(runToEnd(tn, wf).Name+"-model", "kept")
	tn.AwaitHeld(wf.Name+"-scratch", "tethered", wf)
}

func TestAuditedRunSaysKeepAndGoes_ClaimIsNotCalledLeaked(t *testing.T) {
	tn := parallelTenant(t, "audit")
	wf, claim := tn.Run()
	tn.Annotate(wf, fixture.Policy, "keep")
	tn.Await(claim.Name, "kept")
	tn.Collect(wf)
	if got := states(tn)[claim.Name]; got != "kept" {
		t.Errorf("status says %s", got)
	}
}

// keptByAStep are runs that make two claims, of which a step that says keep mounts the one ending in "-model".
func keptByAStep() []*wfv1.Workflow {
	model, scratch, use := fixture.VolumeTemplate("{{workflow.name}}-model"), fixture.VolumeTemplate("{{workflow.name}}-scratch"), useTemplate("{{workflow.name}}-model", "succeed")
	model.Name, use.Metadata.Annotations[fixture.Policy] = "model", "keep"
	return []*wfv1.Workflow{sequence("run-", model, scratch, use), fixture.Pipeline{Tasks: []fixture.V2Task{
		fixture.CreatePVC("model", inputs{"pvc_name_suffix": fixture.Constant("-model")}),
		fixture.CreatePVC("scratch", inputs{"pvc_name_suffix": fixture.Constant("-scratch")}),
		{Name: "fill", Image: "fill", Mounts: []fixture.Input{fixture.NameFrom("scratch")}},
		{Name: "use", Image: "use", Mounts: []fixture.Input{fixture.NameFrom("model")}, Policy: "keep"},
	}}.Workflow()}
}

func TestStepSaidKeepAndItsPodIsGone_ClaimIsStillKept(t *testing.T) {
	var tenants []*harness.Tenant
	runs := keptByAStep()
	resume := pause(t)
	for _, wf := range runs {
		tn := harness.NewTenant(t, cluster, "enforce")
		tenants = append(tenants, tn)
		wf.Spec.PodGC = &wfv1.PodGC{Strategy: wfv1.PodGCOnPodCompletion, DeleteDelayDuration: "0s"}
		harness.Create(tn, wf)
	}
	for i, tn := range tenants {
		tn.AwaitPhase(runs[i], wfv1.WorkflowSucceeded)
		tn.Kubectl("wait", "pods", "--all", "--for=delete", "--timeout=2m")
		model, scratch := claimEndingIn(tn, "-model"), claimEndingIn(tn, "-scratch")
		wantContains(t, mustFail(tn, "", "adopt", model.Name, scratch.Name, "--workflow", runs[i].Name, "--yes"), "kept: ", "1 of 2 claims cannot be adopted")
		// As if admission had tethered it just before the pause.
		tn.Patch(model, `{"metadata":{"annotations":{"pvc-tether/reason":"tethered"},"ownerReferences":[`+wfv1.MustMarshallJSON(fixture.OwnerOf(runs[i]))+`]}}`)
	}
	resume()
	for i, tn := range tenants {
		tn.Await(claimEndingIn(tn, "-model").Name, "kept")
		tn.AwaitHeld(claimEndingIn(tn, "-scratch").Name, "tethered", runs[i])
	}
}

func TestClaimsYAMLIsCopied_CopyIsJudgedAfresh(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	first, original := tn.Run()
	copyOf := func(name string) *corev1.PersistentVolumeClaim {
		claim := fixture.Claim(name)
		claim.Annotations, claim.OwnerReferences = original.DeepCopy().Annotations, original.DeepCopy().OwnerReferences
		return claim
	}
	harness.Must(t, harness.Check(harness.Create(tn, copyOf("by-a-person")), ""))
	second := harness.Create(tn, fixture.Workflow("run-"))
	step := harness.Create(tn, fixture.VolumePod(second, "data-"))
	harness.Must(t, harness.CheckHeld(tn.CreateAs(step, copyOf("data-")), "tethered", second))
	harness.Must(t, harness.Check(tn.CreateAs(step, copyOf("datasets")), "shared-name"))
	tn.AwaitHeld(original.Name, "tethered", first)
}

// addWebhook has the API server call handler, after pvc-tether, for one resource in the tenant's namespace.
func addWebhook(tn *harness.Tenant, resource string, handler admission.Handler, change func(*admissionregistrationv1.MutatingWebhook)) {
	tn.T.Helper()
	server := httptest.NewTLSServer(&admission.Webhook{Handler: handler})
	tn.T.Cleanup(server.Close)
	hook := fixture.Webhook(tn.Name, resource, admissionregistrationv1.WebhookClientConfig{
		URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	})
	change(&hook)
	// Webhooks are called in the order of their configurations' names.
	config := &admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: fixture.Meta("z-"), Webhooks: []admissionregistrationv1.MutatingWebhook{hook}}
	harness.Must(tn.T, tn.Cluster.Client.Create(tn.T.Context(), config))
	tn.T.Cleanup(func() { _ = tn.Cluster.Client.Delete(context.WithoutCancel(tn.T.Context()), config) })
}

func TestLaterWebhookAddsKeep_SecondPassRemovesOurReference(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	addWebhook(tn, "persistentvolumeclaims", admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Patched("", jsonpatch.NewOperation("add", "/metadata/labels", json.RawMessage(`{"pvc-tether/policy":"keep"}`)))
	}), func(*admissionregistrationv1.MutatingWebhook) {})
	step := harness.Create(tn, fixture.VolumePod(harness.Create(tn, fixture.Workflow("run-")), "data-"))
	harness.Eventually(t, func() error {
		claim, err := tn.TryAs(step, fixture.Claim("data-"), &harness.Warnings{}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil || len(claim.Labels) == 0 {
			return errors.Join(err, errors.New("the other webhook is not called yet"))
		}
		harness.Must(t, harness.Check(claim, "kept"))
		return nil
	})
}
