package e2e

import (
	"fmt"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// The cluster has the policy and no server, so each claim stays as the test has made it.
func TestOurAccountLetsGo_OnlyWhereItMayDelete(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, sandbox.Options{NoArgoController: true})
	harness.Kubectl(t, c, "apply", "-f", "deploy/server/namespace.yaml")
	harness.Kubectl(t, c, "apply", "-k", "deploy/rbac")
	tn := harness.NewTenant(t, c, "enforce")

	hold, theirs := holdOf(tn), tn.ServiceOwner()
	run, otherRun := fixture.OwnerOf(harness.Create(tn, fixture.Workflow("run-"))), fixture.OwnerOf(harness.Create(tn, fixture.Workflow("run-")))
	blocking, controlling := run, run
	blocking.BlockOwnerDeletion, controlling.Controller = new(true), new(true)
	store := func(name, reason string, owners ...metav1.OwnerReference) *corev1.PersistentVolumeClaim {
		claim := fixture.Claim(name)
		claim.Annotations[fixture.Reason], claim.Annotations[fixture.History], claim.OwnerReferences = reason, "{}", owners
		return harness.Create(tn, claim)
	}
	store("expiring", "expiring", hold)
	store("tethered", "tethered", run, hold)
	store("only-held", "tethered", hold)
	store("shared", "expiring", hold, theirs)
	store("let-go", "expiring", run)
	store("of-an-operator", "", hold)
	tn.Annotate(store("says-keep", "expiring", hold), fixture.Policy, "keep")

	try := func(t *testing.T, claim, patch string) error {
		t.Helper()
		return asServerOf(t, c, "patch", "-n", tn.Name, "pvc", claim, "--type=merge", "-p", patch)
	}
	to := func(reason string, owners ...metav1.OwnerReference) string {
		return fmt.Sprintf(`{"metadata":{"annotations":{"pvc-tether/reason":%q},"ownerReferences":%s}}`, reason, wfv1.MustMarshallJSON(owners))
	}
	awaitRefusal := func(claim, refusal string) {
		t.Helper()
		harness.Eventually(t, func() error {
			if err := try(t, claim, to("expiring", run)); err == nil || !strings.Contains(err.Error(), refusal) {
				return fmt.Errorf("want %q, got: %w", refusal, err)
			}
			return nil
		})
	}
	const onlyExpiring, onlyBeside = "may delete or let go of only", "may add only"
	awaitRefusal("says-keep", onlyExpiring)
	mayNotBlock := onlyBeside
	if sandbox.Enforcing() {
		mayNotBlock = "cannot set blockOwnerDeletion"
	}

	for name, row := range map[string]struct{ claim, patch, refusal string }{
		"let go":                       {"expiring", to("expiring", run), ""},
		"take the hold back":           {"let-go", to("expiring", run, hold), ""},
		"take it back for a run":       {"let-go", to("tethered", run, otherRun, hold), ""},
		"to a blocking reference":      {"expiring", to("expiring", blocking), mayNotBlock},
		"to a controller":              {"expiring", to("expiring", controlling), onlyBeside},
		"to two Workflows":             {"expiring", to("expiring", run, otherRun), onlyBeside},
		"to another kind":              {"expiring", to("expiring", theirs), onlyBeside},
		"under another reason":         {"expiring", to("tethered", run), onlyBeside},
		"an older server's release":    {"expiring", to("copied"), "may not write an older record"},
		"while its run owns it":        {"tethered", to("expiring", otherRun), "may not mark"},
		"before it is expiring":        {"only-held", to("expiring", run), onlyExpiring},
		"past another owner":           {"shared", to("expiring", run), onlyBeside},
		"an operator's claim":          {"of-an-operator", to("expiring", run), onlyExpiring},
		"swap a second time":           {"let-go", to("expiring", otherRun), onlyBeside},
		"an older record beside ours":  {"tethered", `{"metadata":{"annotations":{"pvc-tether/hold":"{}"}}}`, "may not write an older record"},
		"an older record in its place": {"tethered", `{"metadata":{"annotations":{"pvc-tether/hold":"{}","record.pvc-tether/history":null}}}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			if err := try(t, row.claim, row.patch); row.refusal == "" {
				harness.Must(t, err)
			} else {
				wantError(t, err, row.refusal)
			}
		})
	}
	for _, mode := range []string{"audit", "off", ""} {
		tn.SetMode(mode)
		awaitRefusal("expiring", "only in a namespace")
		tn.SetMode("enforce")
		harness.Eventually(t, func() error { return try(t, "expiring", to("expiring", run)) })
	}
}
