package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/google/go-cmp/cmp"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox/node"
)

// submittedByKFP turns caching on for every template, as KFP's API server does.
func submittedByKFP(wf *wfv1.Workflow) *wfv1.Workflow {
	for i := range wf.Spec.Templates {
		metadata := &wf.Spec.Templates[i].Metadata
		if metadata.Labels == nil {
			metadata.Labels = map[string]string{}
		}
		metadata.Labels[fixture.CacheEnabled] = "true"
	}
	return wf
}

// v1Cache acts as KFP's cache server does on resource steps: the key ignores the
// manifest, the run and the namespace, and a hit replaces the step with its old outputs.
type v1Cache struct{ outputs sync.Map }

func (c *v1Cache) Handle(_ context.Context, req admission.Request) admission.Response {
	var pod corev1.Pod
	if err := json.Unmarshal(req.Object.Raw, &pod); err != nil {
		return admission.Denied(err.Error())
	}
	_, step, _ := strings.Cut(pod.Annotations["workflows.argoproj.io/node-name"], ".")
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, fixture.CacheKey, step)
	if outputs, hit := c.outputs.Load(step); hit {
		pod.Annotations[node.CachedOutputsAnnotation] = fmt.Sprint(outputs)
	}
	return admission.PatchResponseFromRaw(req.Object.Raw, []byte(wfv1.MustMarshallJSON(pod)))
}

// remember stores the outputs of the volume steps that were given a key.
func (c *v1Cache) remember(tn *harness.Tenant, wf *wfv1.Workflow) {
	var pods corev1.PodList
	harness.Must(tn.T, cluster.Client.List(tn.T.Context(), &pods, client.InNamespace(tn.Name), client.MatchingLabels{"workflows.argoproj.io/workflow": wf.Name}))
	for _, pod := range pods.Items {
		if key := pod.Annotations[fixture.CacheKey]; strings.HasPrefix(key, "create-") {
			c.outputs.Store(key, wfv1.MustMarshallJSON(wf.Status.Nodes[pod.Annotations["workflows.argoproj.io/node-id"]].Outputs))
		}
	}
}

func installV1Cache(tn *harness.Tenant) *v1Cache {
	cache := &v1Cache{}
	addWebhook(tn, "pods", cache, func(hook *admissionregistrationv1.MutatingWebhook) {
		hook.ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{fixture.CacheEnabled: "true"}}
	})
	harness.Eventually(tn.T, func() error {
		pod := fixture.Pod()
		pod.Namespace, pod.Labels[fixture.CacheEnabled] = tn.Name, "true"
		if err := cluster.Client.Create(tn.T.Context(), pod, client.DryRunAll); err != nil || !metav1.HasAnnotation(pod.ObjectMeta, fixture.CacheKey) {
			return errors.Join(err, errors.New("the cache is not called yet"))
		}
		return nil
	})
	return cache
}

// KFP 5867, kale 417.
func TestV1CacheIsOn_SecondRunGetsClaimsOfItsOwn(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	cache := installV1Cache(tn)
	first := runToEnd(tn, submittedByKFP(load(t, v1Pipeline)))
	cache.remember(tn, first)
	scratch := tn.AwaitHeld(first.Name+"-scratch", "tethered", first)
	expire(tn, first)
	tn.AwaitGone(scratch)

	second := runToEnd(tn, submittedByKFP(load(t, v1Pipeline)))
	tn.AwaitHeld(second.Name+"-scratch", "tethered", second)
	// Training runs again, so it must not be handed the first run's model to overwrite.
	tn.Await(first.Name+"-model", "kept")
	tn.Await(second.Name+"-model", "kept")
}

func TestGuardMissedTheWorkflow_ClaimStaysForTheRunsThatAreHandedIt(t *testing.T) {
	tn := parallelTenant(t, "")
	cache := installV1Cache(tn)
	first := submittedByKFP(load(t, v1Pipeline))
	first.Spec.Suspend = new(true)
	harness.Create(tn, first)
	tn.SetMode("enforce")
	probe := harness.Create(tn, fixture.Workflow("probe-"))
	awaitAnswer(tn, harness.Create(tn, fixture.VolumePod(probe, "data-")), "tethered", probe)

	tn.Patch(first, `{"spec":{"suspend":false}}`)
	tn.AwaitPhase(first, wfv1.WorkflowSucceeded)
	cache.remember(tn, first)
	tn.Collect(first)
	tn.Await(first.Name+"-scratch", "cacheable-step")

	relabel(tn, "audit")
	runToEnd(tn, submittedByKFP(load(t, v1Pipeline)))
	if len(tn.Claims()) != 2 {
		t.Errorf("want the second run to be handed the first run's claims, got %s", tn.Kubectl("get", "pvc"))
	}
}

func TestGuardSeesAMegabyteWorkflow_OnlyThatLabelChanges(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string]string{"enforce": "false", "audit": "true"} {
		t.Run(mode, func(t *testing.T) {
			tn := parallelTenant(t, mode)
			shared, broken := fixture.VolumeTemplate("datasets"), fixture.VolumeTemplate("{{workflow.name}}: [")
			shared.Name, broken.Name = "shared", "broken"
			script := wfv1.Template{Name: "script", Script: &wfv1.ScriptTemplate{Source: "x <> é\n" + strings.Repeat("y", 1<<20)}}
			wf := submittedByKFP(fixture.Workflow("big-", shared, fixture.VolumeTemplate("{{workflow.name}}-data"), broken, script))
			wf.APIVersion, wf.Kind = "argoproj.io/v1alpha1", "Workflow"
			// A field that no Argo release knows must come through too.
			sent := strings.Replace(wfv1.MustMarshallJSON(wf), `"spec":{`, `"spec":{"future":9007199254740993,`, 1)

			stored, err := cluster.Run(t.Context(), sent, cluster.Tools.Kubectl, "create", "-n", tn.Name, "-f", "-", "-o", "json")
			harness.Must(t, err)
			var got wfv1.Workflow
			harness.Must(t, json.Unmarshal([]byte(stored), &got))
			wf.Spec.Templates[1].Metadata.Labels[fixture.CacheEnabled] = want
			if diff := cmp.Diff(wf.Spec, got.Spec); diff != "" {
				t.Errorf("the spec differs (-want +got):\n%.2000s", diff)
			}
			if !strings.Contains(stored, `"future": 9007199254740993`) {
				t.Error("an unknown field was lost")
			}
		})
	}
}

func TestOneWorkflowIsMalformed_OthersAreStillLookedAfter(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	const malformed = `{"apiVersion":"argoproj.io/v1alpha1","kind":"Workflow",
		"metadata":{"name":"malformed","labels":{"workflows.argoproj.io/controller-instanceid":"by-hand"}},
		"spec":{"templates":[7,{"resource":"x","steps":{}}],"ttlStrategy":"soon"},"status":{"phase":3,"finishedAt":"never"}}`
	_, err := cluster.Run(t.Context(), malformed, cluster.Tools.Kubectl, "create", "-n", tn.Name, "-f", "-")
	harness.Must(t, err)

	wf, claim := tn.Run()
	tn.Annotate(wf, fixture.Policy, "keep")
	tn.Await(claim.Name, "kept")
}
