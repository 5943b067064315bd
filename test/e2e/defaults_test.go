package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// These tests are of the ways in which a wanted claim could be lost although nobody has set a length of time.

// wantSpared waits until a deleted run no longer owns a claim, and fails if the claim went with it.
func wantSpared(tn *harness.Tenant, name string, deleted *wfv1.Workflow) {
	tn.T.Helper()
	harness.Eventually(tn.T, func() error {
		claim, err := tn.Cluster.Kube.CoreV1().PersistentVolumeClaims(tn.Name).Get(tn.T.Context(), name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || claim.DeletionTimestamp != nil {
			tn.T.Fatalf("claim %s was lost with Workflow %s", name, deleted.Name)
		}
		if slices.ContainsFunc(claim.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == deleted.UID }) {
			return fmt.Errorf("claim %s still belongs to Workflow %s", name, deleted.Name)
		}
		return err
	})
}

// wish makes a run's claim wanted. What it returns waits until the server has acted on that.
type wish func(tn *harness.Tenant, wf *wfv1.Workflow, claim *corev1.PersistentVolumeClaim) (await func())

// wishesThatLast can be found after the claim's run has gone.
var wishesThatLast = map[string]wish{
	"keep on the claim": func(tn *harness.Tenant, _ *wfv1.Workflow, claim *corev1.PersistentVolumeClaim) func() {
		tn.Annotate(claim, fixture.Policy, "keep")
		return func() { tn.Await(claim.Name, "kept") }
	},
	"a Deployment": func(tn *harness.Tenant, _ *wfv1.Workflow, claim *corev1.PersistentVolumeClaim) func() {
		harness.Create(tn, fixture.Deployment(claim.Name))
		return func() { tn.Await(claim.Name, "used-by-service") }
	},
	"a run mounts it": func(tn *harness.Tenant, _ *wfv1.Workflow, claim *corev1.PersistentVolumeClaim) func() {
		other := join(tn, claim.Name)
		return func() { tn.AwaitHeld(claim.Name, "tethered", other) }
	},
	"a queued run names it": func(tn *harness.Tenant, _ *wfv1.Workflow, claim *corev1.PersistentVolumeClaim) func() {
		waiting := fixture.Workflow("queued-")
		waiting.Spec.Volumes = fixture.Volumes(claim.Name)
		harness.Create(tn, waiting)
		return func() { tn.AwaitHeld(claim.Name, "tethered", waiting) }
	},
}

func keepTheWorkflow(tn *harness.Tenant, wf *wfv1.Workflow, claim *corev1.PersistentVolumeClaim) func() {
	tn.Annotate(wf, fixture.Policy, "keep")
	return func() { tn.Await(claim.Name, "kept") }
}

func keepTheNamespace(tn *harness.Tenant, _ *wfv1.Workflow, claim *corev1.PersistentVolumeClaim) func() {
	tn.Annotate(tn.Namespace(), fixture.Policy, "keep")
	return func() { tn.Await(claim.Name, "kept") }
}

func TestNamespaceLeavesEnforce_ClaimOutlivesItsRunAndLaterGetsTheLastNotice(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]string{"off": "off", "audit": "audit", "no label": ""} {
		t.Run(name, func(t *testing.T) {
			tn := parallelTenant(t, "enforce")
			wf, claim := tn.Run()
			tn.SetMode(mode)
			tn.Delete(wf)
			wantSpared(tn, claim.Name, wf)
			tn.AwaitADeletion()
			wantBlocker(tn, claim.Name, "not-enforced")

			tn.SetMode("enforce")
			wantNewDeadline(tn, claim.Name, day)
		})
	}
}

func TestWishComesJustBeforeTheRunIsDeleted_NoClaimIsLost(t *testing.T) {
	c := ownCluster(t).Cluster
	harness.AwaitMetric(t, c, "pvc_tether_caches_fresh", 2)
	each := append(slices.Collect(maps.Values(wishesThatLast)), keepTheWorkflow)
	for name, row := range map[string]struct {
		wishes []wish
		runs   int
		// slow holds the server's writes back until the garbage collector has acted, as a long queue would.
		slow bool
	}{
		"the server is prompt":  {wishes: each, runs: 50},
		"the server is slow":    {wishes: each, runs: 10, slow: true},
		"keep on the Namespace": {wishes: []wish{keepTheNamespace}, runs: 20, slow: true},
	} {
		t.Run(name, func(t *testing.T) {
			tn := harness.NewTenant(t, c, "enforce")
			runs, claims := make([]*wfv1.Workflow, row.runs), make([]*corev1.PersistentVolumeClaim, row.runs)
			for i := range runs {
				runs[i], claims[i] = tn.Run()
			}
			if row.slow {
				c.Faults.SetQuietly(sandbox.Fault{Silent: true, Only: "/namespaces/" + tn.Name + "/persistentvolumeclaims/"})
				defer c.Faults.SetQuietly(sandbox.Fault{})
			}
			var outcomes []func()
			for i, wf := range runs {
				outcomes = append(outcomes, row.wishes[i%len(row.wishes)](tn, wf, claims[i]))
				harness.Must(t, c.Client.Delete(t.Context(), wf))
			}
			for i, wf := range runs {
				wantSpared(tn, claims[i].Name, wf)
			}
			c.Faults.SetQuietly(sandbox.Fault{})
			for _, await := range outcomes {
				await()
			}
		})
	}
}

func TestDateIsSetAheadOfTheRunsDeletion_ClaimStaysUntilThen(t *testing.T) {
	t.Parallel()
	date := time.Now().Add(30 * day).Truncate(time.Second)
	dated := func() *corev1.PersistentVolumeClaim {
		claim := fixture.Claim("data-")
		claim.Annotations[fixture.Expires] = date.Format(time.RFC3339)
		return claim
	}
	for name, row := range map[string]struct {
		mode string
		make func(tn *harness.Tenant, step *corev1.Pod) *corev1.PersistentVolumeClaim
	}{
		"on the tethered claim": {"enforce", func(tn *harness.Tenant, step *corev1.Pod) *corev1.PersistentVolumeClaim {
			claim := tn.CreateAs(step, fixture.Claim("data-"))
			tn.Annotate(claim, fixture.Expires, date.Format(time.RFC3339))
			return claim
		}},
		"in its manifest": {"enforce", func(tn *harness.Tenant, step *corev1.Pod) *corev1.PersistentVolumeClaim {
			return tn.CreateAs(step, dated())
		}},
		"before it is adopted": {"audit", func(tn *harness.Tenant, step *corev1.Pod) *corev1.PersistentVolumeClaim {
			claim := tn.CreateAs(step, dated())
			tn.SetMode("enforce")
			tn.Kubectl("tether", "adopt", claim.Name, "--yes")
			return claim
		}},
	} {
		t.Run(name, func(t *testing.T) {
			tn := parallelTenant(t, row.mode)
			wf := harness.Create(tn, fixture.Workflow("run-"))
			claim := row.make(tn, harness.Create(tn, fixture.VolumePod(wf, "data-")))
			tn.Delete(wf)
			wantSpared(tn, claim.Name, wf)
			awaitWarning(tn, claim.Name, date)
			wantDate(tn, claim.Name, date)
		})
	}
}
