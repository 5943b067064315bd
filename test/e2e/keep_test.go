package e2e

import (
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// KFP 12573: before anything that deletes Workflows, all claims can be saved at once.
func TestServerIsUninstalled_KeepAllBacksOut(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, sandbox.Options{NoArgoController: true})
	harness.Must(t, c.Install(t.Context()))
	first, second := harness.NewTenant(t, c, "enforce"), harness.NewTenant(t, c, "enforce")
	firstRun, firstClaim := first.Run()
	secondRun, secondClaim := second.Run()
	theirs := fixture.Claim("theirs")
	theirs.OwnerReferences = []metav1.OwnerReference{fixture.OwnerOf(firstRun)}
	harness.Create(first, theirs)
	harness.Create(first, fixture.Claim("unowned"))
	// Backing out must also find a claim that has lost its reason.
	second.Kubectl("annotate", "pvc", secondClaim.Name, fixture.Reason+"-")

	harness.Kubectl(t, c, "delete", "-k", "deploy", "--wait=false")
	first.Await(firstClaim.Name, "tethered", firstRun)
	harness.Kubectl(t, c, "tether", "keep", "--all", "-A")

	first.Await("theirs", "", firstRun)
	first.Await("unowned", "")
	first.Collect(firstRun)
	second.Collect(secondRun)
	first.Await(firstClaim.Name, "kept")
	if policy := second.Await(secondClaim.Name, "kept").Annotations[fixture.Policy]; policy != "keep" {
		t.Errorf("policy is %q", policy)
	}
}

func TestKeepFailsForSomeClaims_ItNamesEachAndKeepsTheRest(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf, claim := tn.Run()
	theirs := fixture.Claim("theirs")
	theirs.OwnerReferences = fixture.StepPod(wf).OwnerReferences
	harness.Create(tn, theirs)

	wantContains(t, mustFail(tn, "", "keep", "absent", claim.Name, "theirs"),
		`has no claim "absent"`, claim.Name+" kept", "theirs: annotated, but it will still be deleted with Workflow "+wf.Name, "2 of 3 claims failed")
	tn.Await(claim.Name, "kept")
}

func TestUserMayPatchButNotDelete_KeepNamesThePermission(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	_, claim := tn.Run()
	tn.Kubectl("create", "role", "patcher", "--verb=get,patch", "--resource=persistentvolumeclaims")
	tn.Kubectl("create", "rolebinding", "patcher", "--role=patcher", "--user=patcher")
	harness.Must(t, cluster.AwaitAccess(t.Context(), "patcher", authorizationv1.ResourceAttributes{Namespace: tn.Name, Verb: "patch", Resource: "persistentvolumeclaims"}, true))

	if sandbox.Enforcing() {
		wantContains(t, mustFail(tn, "", "keep", claim.Name, "--as=patcher"), "you need permission to delete persistentvolumeclaims")
	} else {
		wantContains(t, tn.Kubectl("tether", "keep", claim.Name, "--as=patcher"), "kept")
	}
}
