package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// awaitDoctor waits until doctor's report, with its lines unwrapped, holds some words.
func awaitDoctor(tn *harness.Tenant, want string) (report string) {
	tn.T.Helper()
	harness.Eventually(tn.T, func() error {
		out, _ := tether(tn, "", "doctor")
		if report = unwrapped(out); !strings.Contains(report, want) {
			return fmt.Errorf("want %q in:\n%s", want, out)
		}
		return nil
	})
	return report
}

func TestOverlayMovesAndRenamesTheInstall_ItWorksAndStaysConfined(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, sandbox.Options{NoArgoController: true})
	harness.Kubectl(t, c, "apply", "-k", harness.Overlay(t, c, "deploy", "namespace: storage-tools\nnamePrefix: ops-\nnameSuffix: -v1\n"))
	harness.Must(t, c.AwaitServing(t.Context()))
	tn := harness.NewTenant(t, c, "enforce")
	tn.WantTethering()
	data := harness.Create(tn, fixture.Claim("data"))
	deleteAs := func(namespace, account string) error {
		_, err := c.Kubectl(t.Context(), "delete", "pvc", "-n", tn.Name, data.Name, "--dry-run=server", "--as="+fixture.User(namespace, account))
		return err
	}
	wantError(t, deleteAs("storage-tools", "ops-pvc-tether-v1"), "may delete or let go of only")
	wantContains(t, awaitDoctor(tn, "ops-pvc-tether-claims-v1 refused"), "ops-pvc-tether-ca-bundle-v1 refused", "2 of 2 replicas ready in storage-tools", "rolebinding ops-pvc-tether-v1-", "--clusterrole=ops-pvc-tether-workflow-finalizers-v1")
	tn.Kubectl("tether", "doctor")

	// A tenant's account that happens to have our name is not ours.
	harness.Create(tn, fixture.RoleBinding(tn.Name, "pvc-tether", "Role", fixture.Account))
	harness.Eventually(t, func() error { return deleteAs(tn.Name, "pvc-tether") })

	for _, fault := range []struct{ kind, patch, want string }{
		{"validatingadmissionpolicy", `{"spec":{"validations":[{"expression":"true"}]}}`, "let a forbidden dry run through"},
		{"validatingadmissionpolicy", `{"spec":{"matchConditions":[{"name":"is-pvc-tether","expression":"request.userInfo.username == 'system:serviceaccount:pvc-tether-system:pvc-tether'"}]}}`, "is for another account"},
		{"validatingadmissionpolicybinding", `{"spec":{"validationActions":["Warn"]}}`, "has no binding that denies"},
	} {
		harness.Kubectl(t, c, "patch", fault.kind, "ops-pvc-tether-claims-v1", "--type=merge", "-p", fault.patch)
		wantContains(t, awaitDoctor(tn, fault.want), "failure confinement system:serviceaccount:storage-tools:ops-pvc-tether-v1 is not confined")
	}
}
