package e2e

import (
	"strings"
	"testing"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/pvc-tether/pvc-tether/test/cluster/site"
	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

func wantSiteRefused(t *testing.T, c *sandbox.Cluster, cause string) {
	t.Helper()
	_, err := site.Open(t.Context(), c.Kubeconfig, "pvc-tether:dev")
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("want a refusal with %q, got %v", cause, err)
	}
}

func TestClusterHasPvcTether_TheAcceptanceTestRefusesIt(t *testing.T) {
	t.Parallel()
	wantSiteRefused(t, cluster, "it has pvc-tether already")
}

func TestAcceptanceTest_SparesOthersAndLeavesNothing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, sandbox.Options{NoArgoController: true})
	wantSiteRefused(t, c, "default storage class")
	class := &storagev1.StorageClass{ObjectMeta: fixture.Meta("standard"), Provisioner: "sandbox.internal/disk"}
	class.Annotations["storageclass.kubernetes.io/is-default-class"] = "true"
	harness.Must(t, c.Client.Create(t.Context(), class))

	other := harness.NewTenant(t, c, "enforce")
	wantSiteRefused(t, c, "the namespace "+other.Name)
	other.SetMode("")
	claim := harness.Create(other, fixture.Claim("data"))
	other.Annotate(claim, fixture.Reason, "expiring")
	wantSiteRefused(t, c, other.Name+"/data is expiring")
	other.Delete(claim)

	const kinds = "namespaces,storageclasses,clusterroles,clusterrolebindings,mutatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings"
	before := harness.Kubectl(t, c, "get", kinds, "-o", "name")
	s, err := site.Open(t.Context(), c.Kubeconfig, "pvc-tether:dev")
	harness.Must(t, err)
	harness.Must(t, s.Install(t.Context()))
	harness.Must(t, c.AwaitRollout(t.Context()))
	_, err = s.NewNamespace(t.Context())
	harness.Must(t, err)
	harness.Must(t, s.Remove(t.Context()))
	if after := harness.Kubectl(t, c, "get", kinds, "-o", "name"); after != before {
		t.Errorf("before the test:\n%s\nafter it:\n%s", before, after)
	}
}
