package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"syscall"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// soleReplica starts a cluster with one replica, so that a test knows whose caches it has seen at work.
func soleReplica(t *testing.T) *harness.Tenant {
	t.Helper()
	tn := ownCluster(t)
	harness.Must(t, tn.Cluster.Scale(t.Context(), 1))
	return tn
}

// freeze stalls the informers whose URL holds path, and waits until one has asked again.
func freeze(tn *harness.Tenant, path string) {
	tn.T.Helper()
	tn.Cluster.Faults.Set(sandbox.Fault{Delay: time.Hour, Only: path})
	harness.Eventually(tn.T, func() error {
		if tn.Cluster.Faults.Hits() == 0 {
			return fmt.Errorf("no request for %s yet", path)
		}
		return nil
	})
}

func TestWorkflowCacheIsStale_AdmissionReadsLive(t *testing.T) {
	tn := soleReplica(t)
	wf := harness.Create(tn, fixture.Workflow("run-"))
	step := harness.Create(tn, fixture.VolumePod(wf, "data-"))
	// A co-owner shows that the caches hold the Workflow and its pods.
	first, shared := tn.Run()
	harness.Create(tn, fixture.StepPod(wf, shared.Name))
	tn.AwaitHeld(shared.Name, "tethered", first, wf)

	freeze(tn, "/v1alpha1/workflows")
	tn.Annotate(wf, fixture.Policy, "keep")
	harness.Must(t, harness.Check(tn.CreateAs(step, fixture.Claim("data-")), "kept"))
}

func TestPodCacheIsStale_ControllerDoesNotReleaseOnItsWord(t *testing.T) {
	tn := soleReplica(t)
	wf, claim := tn.Run()
	job := harness.Create(tn, fixture.Pod(claim.Name))
	other := join(tn, claim.Name)
	tn.AwaitHeld(claim.Name, "tethered", wf, other)

	freeze(tn, "/api/v1/pods")
	tn.FinishPod(job, corev1.PodSucceeded)
	tn.Finish(wf, wfv1.WorkflowSucceeded)
	tn.Finish(other, wfv1.WorkflowSucceeded)
	// This release shows that the controller has seen both runs finish.
	later, sentinel := tn.Run()
	tn.Annotate(later, fixture.Policy, "keep")
	tn.Await(sentinel.Name, "kept")

	tn.Annotate(claim, fixture.Policy, "keep")
	tn.Await(claim.Name, "kept")
}

func TestRunSaysKeepAndIsDeletedBeforeTheControllerActs_ItsLastStateCounts(t *testing.T) {
	tn := soleReplica(t)
	wf, claim := tn.Run()
	// A second owner keeps the garbage collector off, so that only the controller's memory is tested.
	tn.AwaitHeld(claim.Name, "tethered", wf, join(tn, claim.Name))
	tn.Cluster.Faults.SetQuietly(sandbox.Fault{Status: http.StatusInternalServerError, Only: "/persistentvolumeclaims/" + claim.Name})
	tn.Annotate(wf, fixture.Policy, "keep")
	tn.Collect(wf)
	harness.Eventually(t, func() error {
		if tn.Cluster.Faults.Hits() < 2 {
			return errors.New("the controller has not tried twice yet")
		}
		return nil
	})
	tn.Cluster.Faults.Set(sandbox.Fault{})
	tn.Await(claim.Name, "kept")
}

func TestEtcdIsFrozen_CachesAreNoLongerTrusted(t *testing.T) {
	tn := ownCluster(t)
	c := tn.Cluster
	harness.AwaitMetric(t, c, "pvc_tether_caches_fresh", 2)
	c.Etcd.Signal(syscall.SIGSTOP)
	defer c.Etcd.Signal(syscall.SIGCONT)
	harness.AwaitMetric(t, c, "pvc_tether_caches_fresh", 0)
	awaitLog(tn, "the API server does not answer")
	c.Etcd.Signal(syscall.SIGCONT)
	harness.AwaitMetric(t, c, "pvc_tether_caches_fresh", 2)
}
