package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// These tests are of who deletes a claim, and of the moment between the server's last check and that deletion.

// deleteRequest is what the API server was asked.
type deleteRequest struct {
	user  string
	claim corev1.PersistentVolumeClaim
}

// witnessDeletions returns a way to read the first request to delete a claim of the tenant.
func witnessDeletions(tn *harness.Tenant) (first func(claim string) deleteRequest) {
	tn.T.Helper()
	var requests sync.Map
	addWebhook(tn, "persistentvolumeclaims", admission.HandlerFunc(func(_ context.Context, req admission.Request) admission.Response {
		request := deleteRequest{user: req.UserInfo.Username}
		if err := json.Unmarshal(req.OldObject.Raw, &request.claim); err != nil {
			return admission.Denied(err.Error())
		}
		requests.LoadOrStore(req.Name, request)
		return admission.Allowed("")
	}), func(hook *admissionregistrationv1.MutatingWebhook) {
		hook.Rules[0].Operations = []admissionregistrationv1.OperationType{admissionregistrationv1.Delete}
	})
	harness.Eventually(tn.T, func() error {
		probe := harness.Create(tn, fixture.Claim("probe-"))
		tn.Delete(probe)
		if _, seen := requests.Load(probe.Name); !seen {
			return errors.New("the witness is not called yet")
		}
		return nil
	})
	return func(claim string) deleteRequest {
		stored, _ := requests.Load(claim)
		request, _ := stored.(deleteRequest)
		return request
	}
}

// checkLetGo fails unless a claim's only owner is a run, by a reference that does not block.
func checkLetGo(claim *corev1.PersistentVolumeClaim, wf *wfv1.Workflow) error {
	if err := harness.Check(claim, "expiring", wf); err != nil {
		return err
	}
	if blocks(claim) {
		return fmt.Errorf("the reference of claim %s blocks", claim.Name)
	}
	return nil
}

func TestTTLRunsOutUnderDefaultSettings_TheGarbageCollectorDeletesTheClaim(t *testing.T) {
	tn := parallelTenant(t, "enforce")
	harness.Must(t, cluster.GrantFinalizers(t.Context(), tn.Name))
	firstDeletion := witnessDeletions(tn)
	const name = "{{workflow.name}}-data"
	wf := runToEnd(tn, sequence("run-", fixture.VolumeTemplate(name), useTemplate(name, "succeed")))
	claim := tn.AwaitHeld(wf.Name+"-data", "tethered", wf)
	expire(tn, wf)
	tn.AwaitGone(claim)

	// The sandbox's controller manager uses the administrator's token, and this test deletes nothing with it.
	request := firstDeletion(claim.Name)
	if request.user != "admin" {
		t.Errorf("it was deleted by %q", request.user)
	}
	harness.Must(t, checkLetGo(&request.claim, wf))
	wantContains(t, awaitEvent(tn, claim.Name, "Collected"), "run-deleted: ")
	warnings := tn.Kubectl("get", "events", "-o", "name", "--field-selector=source=pvc-tether,type=Warning")
	if date := request.claim.Annotations[fixture.Expires]; date != "" || warnings != "" {
		t.Errorf("want no date and no warning, got %q and %q", date, warnings)
	}
}

// deleteWhileFrozen deletes a run and takes it from its claims' owners, as the garbage collector would.
func deleteWhileFrozen(tn *harness.Tenant, wf *wfv1.Workflow, claims ...*corev1.PersistentVolumeClaim) {
	tn.T.Helper()
	tn.Delete(wf)
	for _, claim := range claims {
		tn.Disown(claim, wf.UID)
	}
}

// letGoClaim has passed every check, and waits for a frozen garbage collector.
func letGoClaim(tn *harness.Tenant) (*wfv1.Workflow, *corev1.PersistentVolumeClaim) {
	tn.T.Helper()
	wf, claim := tn.Run()
	deleteWhileFrozen(tn, wf, claim)
	harness.Must(tn.T, checkLetGo(tn.Await(claim.Name, "expiring", wf), wf))
	return wf, claim
}

// There is one replica, so that the count of claims that wait is exact.
func TestCollectorIsFrozen(t *testing.T) {
	c := soleReplica(t).Cluster
	run := func(name string, test func(tn *harness.Tenant, resume func())) {
		t.Run(name, func(t *testing.T) { test(harness.NewTenant(t, c, "enforce"), harness.PauseCollector(t, c)) })
	}
	run("the server deletes after expire, and leaves a run's claim to the collector", onlyExpiredClaimIsDeleted)
	run("a claim that was let go can still be wanted", letGoClaimsAreWanted)
	run("no more than 20 claims wait", twentyClaimsWait)
	// This is last, since it takes Argo away.
	run("the server deletes once Workflows are no longer served", serverDeletesWithoutArgo)
}

func onlyExpiredClaimIsDeleted(tn *harness.Tenant, resume func()) {
	wf, claim := letGoClaim(tn)
	tn.Hasten(expiredByHand(tn))
	tn.Await(claim.Name, "expiring", wf)
	wantContains(tn.T, explained(tn, claim.Name), "handed it to Kubernetes to delete")
	resume()
	tn.AwaitGone(claim)
}

func letGoClaimsAreWanted(tn *harness.Tenant, resume func()) {
	joinedRun, joined := letGoClaim(tn)
	joiner := join(tn, joined.Name)
	tn.AwaitHeld(joined.Name, "tethered", joinedRun, joiner)

	_, kept := letGoClaim(tn)
	wantContains(tn.T, unwrapped(tn.Kubectl("tether", "keep", kept.Name)), "may be too late")

	switchedRun, switched := letGoClaim(tn)
	tn.SetMode("off")
	tn.AwaitHeld(switched.Name, "expiring", switchedRun)

	resume()
	tn.AwaitHeld(joined.Name, "tethered", joiner)
	tn.AwaitHeld(switched.Name, "expiring")
	tn.Await(kept.Name, "kept")
}

func twentyClaimsWait(tn *harness.Tenant, resume func()) {
	const window = 20
	wf := harness.Create(tn, fixture.Workflow("run-"))
	step := harness.Create(tn, fixture.VolumePod(wf, "data-"))
	var claims []*corev1.PersistentVolumeClaim
	for range window + 5 {
		claims = append(claims, tn.CreateAs(step, fixture.Claim("data-")))
	}
	deleteWhileFrozen(tn, wf, claims...)

	var waiting []corev1.PersistentVolumeClaim
	checkFull := func() error {
		waiting = slices.DeleteFunc(tn.Claims(), func(claim corev1.PersistentVolumeClaim) bool { return checkLetGo(&claim, wf) != nil })
		if len(waiting) != window {
			return fmt.Errorf("%d claims have been let go, want %d", len(waiting), window)
		}
		return nil
	}
	harness.Eventually(tn.T, checkFull)
	// This one falls due after all the others, and needs no room.
	tn.Hasten(expiredByHand(tn))
	harness.Must(tn.T, checkFull())

	// One leaves, and the next takes its place.
	kept := waiting[0].Name
	tn.Kubectl("tether", "keep", kept)
	harness.Eventually(tn.T, checkFull)
	resume()
	for _, claim := range claims {
		if claim.Name != kept {
			tn.AwaitGone(claim)
		}
	}
}

func serverDeletesWithoutArgo(tn *harness.Tenant, resume func()) {
	resume()
	_, claim := tn.Run()
	tn.Annotate(claim, fixture.KeepFor, "1h")
	tn.SyncCollector()
	harness.Kubectl(tn.T, tn.Cluster, "delete", "crd", "workflows.argoproj.io")
	wantNewDeadline(tn, claim.Name, time.Hour)
	harness.PauseCollector(tn.T, tn.Cluster)
	tn.Hasten(claim)
}
