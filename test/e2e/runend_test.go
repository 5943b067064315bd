package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// These tests are of the check that the end of a claim's runs was seen.

// The URLs of the server's own watches. A read within a namespace has neither.
const (
	workflowWatch = "/v1alpha1/workflows"
	claimWatch    = "/v1/persistentvolumeclaims"
)

// What a claim's record says of a run.
const (
	hasSucceeded = `"outcome":"succeeded"`
	wasDeleted   = `"deleted":true`
)

// awaitRecord waits until one of our annotations on a claim holds some text.
func awaitRecord(tn *harness.Tenant, claim, text string) {
	tn.T.Helper()
	harness.Eventually(tn.T, func() error {
		current, err := tn.Cluster.Kube.CoreV1().PersistentVolumeClaims(tn.Name).Get(tn.T.Context(), claim, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if annotations := fmt.Sprint(current.Annotations); !strings.Contains(annotations, text) {
			return fmt.Errorf("claim %s has no %s in %s", claim, text, annotations)
		}
		return nil
	})
}

// awaitWatches waits until a lone replica has seen every change to claims and Workflows so far.
func awaitWatches(tn *harness.Tenant) {
	tn.T.Helper()
	wf, sentinel := tn.Run()
	tn.Annotate(wf, fixture.Policy, "keep")
	tn.Await(sentinel.Name, "kept")
}

func TestOneReplicasWatchIsLate_ItShortensNothingAndTheReplicasDoNotFight(t *testing.T) {
	tn := holding(ownCluster(t), "1h")
	harness.AwaitMetric(t, tn.Cluster, "pvc_tether_caches_fresh", 2)
	wf, claim := tn.Run()
	tn.Annotate(wf, fixture.KeepFailedFor, "2h")
	tn.Finish(wf, wfv1.WorkflowSucceeded)
	awaitRecord(tn, claim.Name, hasSucceeded)
	tn.AwaitADeletion()

	// The run is retried in place and fails, which one replica does not hear of.
	late := tn.Cluster.Node.Replicas()[0].Pod.Name
	tn.Cluster.Faults.SetQuietly(sandbox.Fault{Silent: true, Only: workflowWatch, Replica: late})
	tn.Annotate(wf, fixture.KeepFailedFor, "2w")
	tn.Finish(wf, wfv1.WorkflowFailed)
	tn.AwaitADeletion()
	settled := tn.AwaitHeld(claim.Name, "tethered", wf)
	tn.AwaitADeletion()
	if later := tn.AwaitHeld(claim.Name, "tethered", wf); later.ResourceVersion != settled.ResourceVersion {
		t.Errorf("the claim is still being patched: %v, and then %v", settled.Annotations, later.Annotations)
	}
	tn.Delete(wf)
	wantDeadline(tn, claim.Name, 2*week)
	tn.Cluster.Faults.Set(sandbox.Fault{})
	tn.AwaitADeletion()
	wantDeadline(tn, claim.Name, 2*week)
}

func TestClaimWatchIsLate_RunsLastStateStillCounts(t *testing.T) {
	tn := holding(soleReplica(t), "7d")
	tn.Annotate(tn.Namespace(), fixture.KeepFailedFor, "2w")
	awaitWatches(tn)
	tn.Cluster.Faults.SetQuietly(sandbox.Fault{Silent: true, Only: claimWatch})
	succeededRun, succeeded := tn.Run()
	keptRun, kept := tn.Run()
	tn.Finish(succeededRun, wfv1.WorkflowSucceeded)
	tn.Annotate(keptRun, fixture.Policy, "keep")
	tn.Collect(succeededRun)
	tn.Collect(keptRun)
	tn.Cluster.Faults.Set(sandbox.Fault{})
	wantDeadline(tn, succeeded.Name, week)
	tn.Await(kept.Name, "kept")
}

func TestOneKindCannotBeRead_RaisedKeepForIsNotForgotten(t *testing.T) {
	tn := soleReplica(t)
	wf, claim := tn.Run()
	tn.Cluster.Faults.Set(sandbox.Fault{Status: http.StatusForbidden, Only: "/cronjobs"})
	harness.AwaitMetric(t, tn.Cluster, "pvc_tether_caches_fresh", 0)
	awaitWatches(tn)
	tn.Annotate(wf, fixture.KeepFor, "7d")
	tn.Collect(wf)
	awaitWatches(tn)
	tn.Cluster.Faults.Set(sandbox.Fault{})
	wantDeadline(tn, claim.Name, week)
}

func TestPatchesFailForAWhile_LastStateIsKeptUntilItIsWritten(t *testing.T) {
	tn := soleReplica(t)
	wf, claim := tn.Run()
	second := join(tn, claim.Name)
	tn.AwaitHeld(claim.Name, "tethered", wf, second)
	tn.Cluster.Faults.SetQuietly(sandbox.Fault{Status: http.StatusInternalServerError, Only: "/persistentvolumeclaims/" + claim.Name})
	tn.Annotate(wf, fixture.KeepFor, "7d")
	tn.Collect(wf)
	tn.AwaitHeld(claim.Name, "tethered", second)
	awaitWatches(tn)
	tn.Cluster.Faults.Set(sandbox.Fault{})
	awaitRecord(tn, claim.Name, "7d")
	tn.Delete(second)
	wantDeadline(tn, claim.Name, week)
}

func TestLastStateComesLate_ClaimWaitsForIt(t *testing.T) {
	tn := soleReplica(t)
	awaitWatches(tn)
	tn.Cluster.Faults.SetQuietly(sandbox.Fault{Silent: true, Only: workflowWatch})
	wf, claim := tn.Run()
	tn.Annotate(wf, fixture.KeepFor, "2w")
	tn.Delete(wf)
	tn.AwaitHeld(claim.Name, "tethered")
	wantBlocker(tn, claim.Name, "end-unseen")
	tn.Cluster.Faults.Set(sandbox.Fault{})
	wantDeadline(tn, claim.Name, 2*week)
}
