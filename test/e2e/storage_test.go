package e2e

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// KFP 5046.
func TestClaimsAreBound_SizeCostAndReclaimFollowTheirVolumes(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf := harness.Create(tn, fixture.Workflow("run-"))
	step := harness.Create(tn, fixture.VolumePod(wf, "data-"))
	volumes := map[string]*corev1.PersistentVolume{}
	for _, class := range []string{"standard", "retained"} {
		claim := fixture.Claim(wf.Name + "-" + class)
		claim.Spec.StorageClassName, claim.Spec.Resources.Requests[corev1.ResourceStorage] = &class, resource.MustParse("1500Mi")
		tn.Kubectl("wait", "pvc/"+tn.CreateAs(step, claim).Name, "--for=jsonpath={.status.phase}=Bound", "--timeout=2m")
		volumes[class] = &corev1.PersistentVolume{ObjectMeta: fixture.Meta(tn.AwaitHeld(claim.Name, "tethered", wf).Spec.VolumeName)}
	}

	// Each disk is rounded up to 2 GiB.
	status := harness.ReadStatus(t, cluster, "-n", tn.Name, "--price-per-gib=0.5")
	if diff := cmp.Diff(harness.Total{Claims: 2, Bytes: 4 << 30, MonthlyCost: 2}, status.Totals.All); diff != "" || !status.Items[0].Retain || status.Items[1].Retain {
		t.Errorf("items are %+v, and totals (-want +got):\n%s", status.Items, diff)
	}
	wantContains(t, tn.Kubectl("tether", "status"), "DISK", "Retain")
	wantContains(t, explained(tn, wf.Name+"-retained"), "the disk stays, and is billed")
	out, _ := tether(tn, "", "doctor")
	wantContains(t, unwrapped(out), "Retain classes stay, and are billed, after their claims go: retained")

	tn.Delete(wf)
	tn.AwaitGone(volumes["standard"])
	tn.Kubectl("wait", "pv/"+volumes["retained"].Name, "--for=jsonpath={.status.phase}=Released", "--timeout=2m")
	if got := harness.ReadStatus(t, cluster, "-n", tn.Name, "--price-per-gib=0.5,retained=2").Totals.ReleasedVolumes; got != (harness.Total{Volumes: 1, Bytes: 2 << 30, MonthlyCost: 4}) {
		t.Errorf("the Released volumes come to %+v", got)
	}
	wantContains(t, tn.Kubectl("tether", "status", "--price-per-gib=0.5"), "Still billed, with no claim: 1 Released volume, 2Gi, 1.00 a month")
}
