// Package chart tests deploy/chart with real helm, which $HELM names.
package chart

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

func helm(t *testing.T) string {
	t.Helper()
	if os.Getenv("HELM") == "" {
		t.Fatal(`$HELM is not set; "make test-chart" gets helm`)
	}
	return os.Getenv("HELM")
}

func render(t *testing.T, args ...string) (string, error) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), helm(t), append([]string{"template", "pvc-tether", "../../deploy/chart", "-n", "pvc-tether-system", "--kube-version=1.30.0"}, args...)...).CombinedOutput()
	return string(out), err
}

// objects stay unstructured, so that a field of any kind, known to us or not, is compared.
func objects(t *testing.T, manifests string) map[string]*unstructured.Unstructured {
	t.Helper()
	found := map[string]*unstructured.Unstructured{}
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		object := &unstructured.Unstructured{}
		if harness.Must(t, yaml.Unmarshal([]byte(document), &object.Object)); object.Object != nil {
			unstructured.RemoveNestedField(object.Object, "metadata", "labels", "app.kubernetes.io/managed-by")
			found[object.GetKind()+"/"+object.GetName()] = object
		}
	}
	return found
}

func TestChartAndKustomize_YieldTheSameObjects(t *testing.T) {
	tools, err := sandbox.FindTools()
	harness.Must(t, err)
	for overlay, args := range map[string][]string{"deploy": nil, "deploy/certs/cert-manager": {"--set=certificates.mode=cert-manager"}} {
		kustomized, err := exec.CommandContext(t.Context(), tools.Kubectl, "kustomize", "../../"+overlay).Output()
		harness.Must(t, err)
		rendered, err := render(t, args...)
		if err != nil {
			t.Fatal(rendered)
		}
		want := objects(t, string(kustomized))
		// Helm installs into a namespace that exists.
		delete(want, "Namespace/pvc-tether-system")
		if diff := cmp.Diff(want, objects(t, rendered)); diff != "" || len(want) == 0 {
			t.Errorf("(-%s +chart):\n%s", overlay, diff)
		}
	}
}

func TestValueIsMistyped_HelmNamesIt(t *testing.T) {
	for value, cause := range map[string]string{
		"replica=3": "replica", "image.repo=x": "repo", "resources.limit.memory=1Gi": "limit", "resources.limits.mem=1Gi": "mem",
		"certificates.mode=certmanager": "/certificates/mode", "ports.webhook=443": "/ports/webhook", "ports.webhook=8080": "must all differ",
		"hostNetwork=yes": "/hostNetwork", "pipelineAccounts[0].name=runner": "namespace", "tolerations[0].efect=NoSchedule": "efect",
		"image.digest=latest": "/image/digest", "securityContext.runAsUsr=1": "runAsUsr", "podDisruptionBudget.minAvailable=half": "minAvailable", "webhook.annotations.a=true": "want string",
		"podSecurityContext.runAsUser=app": "want integer",
	} {
		if out, err := render(t, "--set="+value); err == nil || !strings.Contains(out, cause) {
			t.Errorf("%s: want a refusal that names %q, got:\n%.300s", value, cause, out)
		}
	}
}

func TestMonitoringIsOn_RuleHoldsTheAlertsThatPromtoolChecked(t *testing.T) {
	rendered, err := render(t, "--set=serviceMonitor.enabled=true,prometheusRule.enabled=true,namespaceMetrics=true,serviceMonitor.labels.release=prometheus")
	if err != nil {
		t.Fatal(rendered)
	}
	alerts, err := os.ReadFile("../../deploy/chart/alerts.yaml")
	harness.Must(t, err)
	got := objects(t, rendered)
	if diff := cmp.Diff(objects(t, string(alerts))["/"].Object, got["PrometheusRule/pvc-tether"].Object["spec"]); diff != "" {
		t.Errorf("(-alerts.yaml +rule):\n%s", diff)
	}
	if labels := got["ServiceMonitor/pvc-tether"].GetLabels(); labels["release"] != "prometheus" {
		t.Errorf("the ServiceMonitor's labels are %v", labels)
	}
	if !strings.Contains(rendered, "- --namespace-metrics") || !strings.Contains(rendered, "honorLabels: true") {
		t.Error("the teams' namespaces would not reach Prometheus")
	}
}

func TestPlatformValues_ReachTheirObjects(t *testing.T) {
	digest := "sha256:" + strings.Repeat("ab", 32)
	rendered, err := render(t, "--set=certificates.mode=cert-manager,grafanaDashboard.enabled=true,image.digest="+digest, "--values=testdata/platform.yaml")
	if err != nil {
		t.Fatal(rendered)
	}
	got := objects(t, rendered)
	for name, object := range got {
		if object.GetLabels()["team"] != "platform" || object.GetLabels()["app.kubernetes.io/name"] != "pvc-tether" {
			t.Errorf("%s has the labels %v", name, object.GetLabels())
		}
	}
	dashboard, err := os.ReadFile("../../deploy/chart/dashboard.json")
	harness.Must(t, err)
	for name, parts := range map[string][]string{
		"Deployment/pvc-tether": {
			`"image":"pvc-tether:dev@` + digest, `"cost-centre":"42"`, `"matchLabels":{"app.kubernetes.io/name":"pvc-tether"}`,
			`"securityContext":{"runAsNonRoot":true,"runAsUser":1234,"seccompProfile"`, `"drop":["ALL"]},"readOnlyRootFilesystem":false`,
		},
		"ServiceAccount/pvc-tether":               {`"annotations":{"example.com/owner":"platform"}`},
		"MutatingWebhookConfiguration/pvc-tether": {`"annotations":{"admissions.enforcer/disabled":"true","cert-manager.io/inject-ca-from":"pvc-tether-system/pvc-tether"}`},
		"PodDisruptionBudget/pvc-tether":          {`"spec":{"minAvailable":"50%","selector"`},
		"ConfigMap/pvc-tether-dashboard":          {`"grafana_dashboard":"1"`, strings.TrimSuffix(wfv1.MustMarshallJSON(strings.TrimSpace(string(dashboard))), `"`)},
	} {
		for _, part := range parts {
			if text := wfv1.MustMarshallJSON(got[name]); !strings.Contains(text, part) {
				t.Errorf("want %.200s in %s", part, text)
			}
		}
	}
	if rendered, err := render(t, "--set=podDisruptionBudget.enabled=false"); err != nil || objects(t, rendered)["PodDisruptionBudget/pvc-tether"] != nil {
		t.Errorf("the budget cannot be switched off (%v)", err)
	}
}

// After "helm upgrade --reuse-values", a release of an older chart lacks these.
func TestNewerValuesAreAbsent_TheDefaultsHold(t *testing.T) {
	want, _ := render(t)
	got, err := render(t, "--set=image.digest=null,commonLabels=null,podLabels=null,serviceAccount=null,webhook=null",
		"--set=podSecurityContext=null,securityContext=null,podDisruptionBudget=null,grafanaDashboard=null,namespaceMetrics=null")
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}
