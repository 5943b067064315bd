package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// countingTenant has disks, and a cluster of its own, so that the counts are exact.
func countingTenant(t *testing.T) *harness.Tenant {
	t.Helper()
	t.Parallel()
	c := harness.Start(t, sandbox.Options{})
	harness.Must(t, c.Install(t.Context()))
	harness.AwaitMetric(t, c, "pvc_tether_caches_synced", 2)
	return harness.NewTenant(t, c, "enforce")
}

func TestClaimsAreDeleted_EachGetsOneEventAndOneLogLineAndEveryReplicaCountsIt(t *testing.T) {
	tn := countingTenant(t)
	c := tn.Cluster
	wf := harness.Create(tn, fixture.Workflow("run-"))
	claims := map[string]*corev1.PersistentVolumeClaim{}
	for name, class := range map[string]string{"plain": "standard", "retained": "retained", "unbound": "absent", "held": "standard", "early": "standard", "a-keep": "standard"} {
		claims[name] = tn.Provision(wf, name, class)
	}
	tn.Annotate(claims["held"], fixture.KeepFor, "1h")
	tn.Delete(claims["early"])
	awaitEvent(tn, claims["early"].Name, "Collected")
	tn.Delete(wf)
	tn.AwaitHeld(claims["held"].Name, "expiring")
	harness.AwaitEach(t, c, 1<<30, "pvc_tether_due_bytes", "within", "1d")
	harness.AwaitEach(t, c, 1<<30, "pvc_tether_claim_bytes", "state", "expiring")
	harness.AwaitEach(t, c, 1, "pvc_tether_claims", "state", "kept")
	tn.Delete(claims["a-keep"])
	tn.Hasten(claims["held"])

	harness.AwaitEach(t, c, 5, "pvc_tether_collected_total")
	harness.AwaitEach(t, c, 3<<30, "pvc_tether_collected_bytes_total")
	harness.AwaitEach(t, c, 1<<30, "pvc_tether_collected_bytes_total", "cause", "run-deleted")
	for name, cause := range map[string]string{"plain": "run-deleted", "retained": "run-deleted", "unbound": "run-deleted", "held": "keep-for", "early": "by-hand"} {
		claim := claims[name]
		tn.AwaitGone(claim)
		event := awaitEvent(tn, claim.Name, "Collected")
		wantContains(t, event, cause+": ", "1Gi", `run "`+wf.Name)
		line := fmt.Sprintf(`"claim":%q,"runs":[%q],"bytes":1073741824,"cause":%q`, claim.Name, wf.Name, cause)
		awaitLog(tn, line)
		if events, lines := strings.Count(event, "Normal "), strings.Count(harness.Logs(t, c), line); events != 1 || lines != 1 {
			t.Errorf("%s got %d Events and %d log lines", name, events, lines)
		}
		wantContains(t, unwrapped(mustFail(tn, "", "explain", claim.Name)), "has been deleted", strings.TrimPrefix(event, "Normal "))
	}
	wantContains(t, mustFail(tn, "", "explain", claims["plain"].Name, "-o", "json"), `"why": "run-deleted: `)

	volume := claims["retained"].Spec.VolumeName
	tn.Kubectl("wait", "pv/"+volume, "--for=jsonpath={.status.phase}=Released", "--timeout=2m")
	wantContains(t, unwrapped(mustFail(tn, "", "explain", claims["retained"].Name)), "Its disk still exists, as PersistentVolume "+volume)
}

func TestFinishedPodHoldsADeletedClaim_ItsBytesCountOnlyOnceItHasGone(t *testing.T) {
	tn := countingTenant(t)
	c := tn.Cluster
	wf := harness.Create(tn, fixture.Workflow("run-"))
	claim := tn.Provision(wf, "data", "standard")
	holder := harness.Create(tn, fixture.Pod(claim.Name))
	tn.FinishPod(holder, corev1.PodSucceeded)
	tn.Delete(wf)
	awaitEvent(tn, claim.Name, "Collected")
	harness.AwaitEach(t, c, 1, "pvc_tether_collected_total")
	if saved := harness.Metric(t, c, "pvc_tether_collected_bytes_total"); saved != 0 {
		t.Errorf("%v bytes count as saved while the disk is still billed", saved)
	}
	tn.Delete(holder)
	harness.AwaitEach(t, c, 1<<30, "pvc_tether_collected_bytes_total", "cause", "run-deleted")
}

func TestExplainGetsANameThatNoClaimHas_ItSuggestsNearOnesAndClaimsNoLoss(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	harness.Must(t, cluster.AddEditor(t.Context(), tn.Name, "editor"))
	wf, claim := tn.Run()
	goneRun, gone := tn.Run()
	tn.Delete(goneRun)
	awaitEvent(tn, gone.Name, "Collected")
	for name, want := range map[string]string{
		wf.Name + "-dtaa":    "Claims with a similar name: " + claim.Name,
		wf.Name + "-scratch": "Runs with a similar name: " + wf.Name,
		goneRun.Name:         "deleted lately: " + gone.Name,
		"unheard-of":         "There is no record of it",
	} {
		out := unwrapped(mustFail(tn, "", "explain", name, "--as=editor"))
		if wantContains(t, out, want); strings.Contains(out, "has been deleted") {
			t.Errorf("%s is said to be gone: %s", name, out)
		}
	}
}

func TestKFPRunAndItsClaimAreGone_ExplainFindsThemByTheRunsNameOrID(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	wf := fixture.Workflow("run-")
	wf.Labels["pipeline/runid"] = "8f2d6c1e-0000-4000-8000-5b1e2a9c7d30"
	wf.Annotations = map[string]string{"pipelines.kubeflow.org/run_name": `Churn "ü", take 3/4`}
	harness.Create(tn, wf)
	claim := tn.CreateAs(harness.Create(tn, fixture.VolumePod(wf, "data-")), fixture.Claim("data-"))
	tn.Delete(wf)
	awaitEvent(tn, claim.Name, "Collected")
	tn.AwaitGone(claim)
	for _, run := range []string{wf.Name, wf.Labels["pipeline/runid"], `churn "ü", take 3/4`} {
		wantContains(t, unwrapped(mustFail(tn, "", "explain", run)), "deleted lately: "+claim.Name)
	}
}
