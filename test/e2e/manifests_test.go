package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// Kubeflow with Istio: a sidecar would intercept the webhook's TLS.
func TestPodsAsAdmitted_AreRestrictedAndOptOutOfIstio(t *testing.T) {
	t.Parallel()
	labels := harness.Kubectl(t, cluster, "get", "namespace", "pvc-tether-system", "--show-labels")
	wantContains(t, labels, "pod-security.kubernetes.io/enforce=restricted", "istio-injection=disabled")
	for _, replica := range cluster.Node.Replicas() {
		if pod := replica.Pod; pod.Labels["sidecar.istio.io/inject"] != "false" || pod.Spec.SecurityContext.RunAsUser != nil {
			t.Errorf("pod %s has labels %v and %+v", pod.Name, pod.Labels, pod.Spec.SecurityContext)
		}
	}
}

func TestSystemNamespacesAreLabelled_TheyStayExcluded(t *testing.T) {
	t.Parallel()
	harness.Kubectl(t, cluster, "label", "namespace", "kube-system", "pvc-tether-system", "kube-public", fixture.Mode+"=enforce")
	answered := func(namespace string) bool {
		canary := fixture.Claim("canary")
		canary.Namespace, canary.Annotations["pvc-tether/canary"] = namespace, ""
		harness.Must(t, cluster.Client.Create(t.Context(), canary, client.DryRunAll))
		return canary.Annotations["pvc-tether/canary"] != ""
	}
	// kube-public was labelled last, so once it is answered the API server has seen all three.
	harness.Eventually(t, func() error {
		if !answered("kube-public") {
			return errors.New("the label has not taken effect")
		}
		return nil
	})
	if answered("kube-system") || answered("pvc-tether-system") {
		t.Error("a system namespace reached the webhook")
	}
}

func TestReference_ListsEveryMetric(t *testing.T) {
	t.Parallel()
	reference, err := os.ReadFile(filepath.Join(cluster.Tools.Root, "docs/reference.md"))
	harness.Must(t, err)
	metrics, err := sandbox.Scrape(t.Context(), cluster.Node.Replicas()[0])
	harness.Must(t, err)

	names := regexp.MustCompile(`(?m)^# TYPE pvc_tether_(\w+)`).FindAllStringSubmatch(string(metrics), -1)
	if len(names) < 10 {
		t.Fatalf("found only %d names", len(names))
	}
	for _, match := range names {
		if name := "`" + match[1] + "`"; !strings.Contains(string(reference), name) {
			t.Errorf("docs/reference.md lacks %s", name)
		}
	}
}
