package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/prometheus/common/model"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

func TestAPIFailsUs_ClaimPassesAsLookupFailed(t *testing.T) {
	// A cluster of its own, since informers back off for a while after a fault.
	t.Parallel()
	c := harness.Start(t, sandbox.Options{NoArgoController: true, Faulty: true})
	harness.Must(t, c.Install(t.Context()))
	tn := harness.NewTenant(t, c, "enforce")
	for _, fault := range []sandbox.Fault{{Delay: time.Minute}, {Status: http.StatusTooManyRequests}, {Status: http.StatusInternalServerError}} {
		c.Faults.Set(fault)
		// Our annotation on the claim shows that we answered before the API server gave up on us.
		_, claim := tn.Run()
		harness.Must(t, harness.Check(claim, "lookup-failed"))
	}
	if got := harness.Metric(t, c, "pvc_tether_decisions_total", model.LabelPair{Name: "reason", Value: "lookup-failed"}); got != 3 {
		t.Errorf("counted %v failed lookups, want 3", got)
	}
	wantContains(t, harness.Logs(t, c), `"reason":"lookup-failed"`, "context deadline exceeded", "injected fault")

	c.Faults.Set(sandbox.Fault{})
	wf, claim := tn.Run()
	harness.Must(t, harness.CheckHeld(claim, "tethered", wf))
}

func TestCachesAreColdAndNoOtherReplicaIsReady_AdmissionWorks(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, sandbox.Options{NoArgoController: true, Faulty: true})
	// Only the informers ask for the pods of all namespaces.
	c.Faults.Set(sandbox.Fault{Delay: time.Hour, Only: "/api/v1/pods"})
	harness.Kubectl(t, c, "apply", "-k", "deploy")
	harness.Eventually(t, func() error { return c.Canary(t.Context()) })

	tn := harness.NewTenant(t, c, "enforce")
	for range 8 {
		wf, claim := tn.Run()
		harness.Must(t, harness.CheckHeld(claim, "tethered", wf))
	}
	if strings.Contains(harness.Logs(t, c), "caches synced") {
		t.Error("the caches have synced, so the test proved nothing")
	}
}

func TestWorkflowCRDComesLate_ServerWaitsAndSaysSo(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, sandbox.Options{NoWorkflowCRD: true})
	harness.Must(t, c.Install(t.Context()))
	before := c.Node.Replicas()
	tn := harness.NewTenant(t, c, "enforce")

	pod := fixture.VolumePod(&wfv1.Workflow{ObjectMeta: metav1.ObjectMeta{Name: "run", UID: uuid.NewUUID()}}, "data-")
	pod.OwnerReferences[0].BlockOwnerDeletion = nil
	harness.Must(t, harness.Check(tn.CreateAs(harness.Create(tn, pod), fixture.Claim("data-")), "lookup-failed"))
	awaitLog(tn, `"waiting for a CRD that is not installed","resource":"workflows.argoproj.io"`)
	wantContains(t, harness.Logs(t, c), `read Workflow \"run\": the Argo Workflow CRD`)

	harness.Must(t, c.InstallCRDs(c.Tools.ArgoCRDs))
	wf, claim := tn.Run()
	harness.Must(t, harness.CheckHeld(claim, "tethered", wf))
	tn.Annotate(wf, fixture.Policy, "keep")
	tn.Await(claim.Name, "kept")
	for _, replica := range before {
		harness.Must(t, replica.Exited())
	}
}
