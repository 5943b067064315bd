package e2e

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox/node"
)

// These tests are of a run whose deletion no replica saw.

func TestNobodySawTheRunsEnd_ClaimIsReleasedAndOnlyAPersonCanExpireIt(t *testing.T) {
	tn := ownCluster(t)
	wf := harness.Create(tn, fixture.Workflow("run-"))
	plain, dated, byReason := tn.Provision(wf, "plain", "absent"), tn.Provision(wf, "dated", "absent"), tn.Provision(wf, "other", "absent")
	date := tn.SetDeadline(dated, 30*day)
	longRun, long := tn.Run()
	tn.Annotate(longRun, fixture.KeepFailedFor, "2w")
	awaitRecord(tn, long.Name, "2w")

	harness.Must(t, tn.Cluster.Scale(t.Context(), 0))
	tn.Collect(wf)
	tn.Collect(longRun)
	resumed := time.Now()
	harness.Must(t, tn.Cluster.Scale(t.Context(), 2))
	wantBlocker(tn, plain.Name, "end-unseen")
	tn.Await(plain.Name, "end-unseen")
	if waited := time.Since(resumed); waited < time.Minute {
		t.Errorf("another replica had only %s to record what it saw", waited)
	}
	for _, claim := range []*corev1.PersistentVolumeClaim{dated, byReason, long} {
		tn.Await(claim.Name, "end-unseen")
	}
	wantContains(t, awaitEvent(tn, plain.Name, "Released"), "end-unseen: ", "nobody knows whether")
	wantContains(t, explained(tn, plain.Name), "while pvc-tether was not watching")
	if released := harness.Metric(t, tn.Cluster, "pvc_tether_releases_total", model.LabelPair{Name: "reason", Value: "end-unseen"}); released != 4 {
		t.Errorf("counted %v releases, want 4", released)
	}

	out, err := tether(tn, "", "expire", "--all", "--older-than=0", "--in=1h", "--yes")
	harness.Must(t, err)
	wantContains(t, unwrapped(out), "Nothing to expire")
	tn.Await(plain.Name, "end-unseen")

	tn.Kubectl("tether", "expire", plain.Name, "--in=1h", "--yes")
	wantNewDeadline(tn, plain.Name, time.Hour-time.Second)
	tn.Await(byReason.Name, "end-unseen")

	tn.Kubectl("tether", "expire", "--reason=end-unseen", "--older-than=0", "--in=1h", "--yes")
	wantNewDeadline(tn, byReason.Name, time.Hour-time.Second)
	wantNewDeadline(tn, long.Name, 2*week-time.Second)
	awaitWarning(tn, dated.Name, date)
	tn.Hasten(plain)
}

func awaitExit(t *testing.T, replica *node.Replica) {
	t.Helper()
	harness.Eventually(t, func() error {
		if replica.Exited() == nil {
			return fmt.Errorf("%s still runs", replica.Pod.Name)
		}
		return nil
	})
}

func TestReplicasAreReplacedWhileTheCollectorIsBehind_NoEndIsUnseen(t *testing.T) {
	tn := ownCluster(t)
	c := tn.Cluster
	harness.AwaitMetric(t, c, "pvc_tether_caches_fresh", 2)
	var runs []*wfv1.Workflow
	var claims []*corev1.PersistentVolumeClaim
	for range 4 {
		wf, claim := tn.Run()
		runs, claims = append(runs, wf), append(claims, claim)
	}

	// That freezes the Deployment's controller too, so the test restarts each replica in turn.
	resume := harness.PauseCollector(t, c)
	for i, replica := range c.Node.Replicas() {
		tn.Delete(runs[2*i])
		replica.Signal(syscall.SIGTERM)
		tn.Delete(runs[2*i+1])
		awaitExit(t, replica)
		harness.Must(t, c.AwaitServing(t.Context()))
		harness.AwaitMetric(t, c, "pvc_tether_caches_fresh", 2)
	}
	for i, claim := range claims {
		tn.AwaitHeld(claim.Name, "tethered", runs[i])
	}

	// No replica that saw the first runs go is left.
	resume()
	for _, claim := range claims {
		wantContains(t, awaitEvent(tn, claim.Name, "Collected"), "run-deleted: ")
	}
}
