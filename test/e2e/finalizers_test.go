package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

func blocks(claim *corev1.PersistentVolumeClaim) bool {
	return ptr.Deref(claim.OwnerReferences[0].BlockOwnerDeletion, false)
}

// KFP 6649, Argo 922.
func TestFinalizerRuleComesAndGoes_BlockingFollowsAndNothingIsRefused(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	expect := func(want bool) {
		t.Helper()
		wf, claim := tn.Run()
		harness.Must(t, harness.CheckHeld(claim, "tethered", wf))
		if blocks(claim) != want {
			t.Errorf("blockOwnerDeletion is %t, want %t", !want, want)
		}
	}
	expect(false)
	harness.Must(t, cluster.GrantFinalizers(t.Context(), tn.Name))
	expect(true)
	harness.Must(t, cluster.RevokeFinalizers(t.Context(), tn.Name))
	expect(false)
}

func TestBlockingReference_IsForbiddenUntilDeployRBACIsApplied(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, sandbox.Options{NoArgoController: true})
	kubeflowEdit := &rbacv1.ClusterRole{ObjectMeta: fixture.Meta("kubeflow-edit"), AggregationRule: &rbacv1.AggregationRule{
		ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{"rbac.authorization.kubeflow.org/aggregate-to-kubeflow-edit": "true"}}},
	}}
	harness.Must(t, c.Client.Create(t.Context(), kubeflowEdit))

	create := func(tn *harness.Tenant) error {
		pod := harness.Create(tn, fixture.VolumePod(harness.Create(tn, fixture.Workflow("run-")), "data-"))
		claim := fixture.Claim("data-")
		claim.OwnerReferences = pod.OwnerReferences
		_, err := tn.TryAs(pod, claim, &harness.Warnings{}, metav1.CreateOptions{})
		return err
	}
	standalone := harness.NewTenant(t, c, "")
	tenants := []*harness.Tenant{standalone}
	for _, role := range []string{"edit", "admin", "kubeflow-edit"} {
		tn := harness.NewTenant(t, c, "")
		harness.Create(tn, fixture.RoleBinding(tn.Name, fixture.Account, "ClusterRole", role))
		tenants = append(tenants, tn)
	}
	for _, tn := range tenants {
		if err := create(tn); !sandbox.Enforcing() {
			harness.Must(t, err)
		} else if wantError(t, err, "cannot set blockOwnerDeletion"); !apierrors.IsForbidden(err) {
			t.Errorf("want Forbidden, got %v", err)
		}
	}

	harness.Kubectl(t, c, "apply", "-f", "deploy/server/namespace.yaml")
	harness.Kubectl(t, c, "apply", "-k", "deploy/rbac")
	harness.Must(t, c.GrantFinalizers(t.Context(), standalone.Name))
	for _, tn := range tenants {
		harness.Must(t, c.AwaitFinalizers(t.Context(), tn.Name, fixture.Account, true))
		harness.Must(t, create(tn))
	}
}
