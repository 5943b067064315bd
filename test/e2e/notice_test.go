package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// These tests are of the check that a deadline was announced, and came while the server was free to act on it.

// awaitWarning waits for the Expiring Event of one deadline.
func awaitWarning(tn *harness.Tenant, claim string, deadline time.Time) {
	tn.T.Helper()
	harness.Eventually(tn.T, func() error {
		if warnings := awaitEvent(tn, claim, "Expiring"); !strings.Contains(warnings, deadline.UTC().Format(time.RFC3339)) {
			return fmt.Errorf("%s was not announced, only: %s", deadline, warnings)
		}
		return nil
	})
}

// wantNewDeadline is wantDeadline, with its warning.
func wantNewDeadline(tn *harness.Tenant, claim string, after time.Duration) {
	tn.T.Helper()
	awaitWarning(tn, claim, harness.Deadline(wantDeadline(tn, claim, after)))
}

func TestPersonEditsTheDeadline(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		keepFor  string
		in, want time.Duration
	}{
		"a past date gives the last notice": {keepFor: "7d", in: -365 * day, want: day},
		"even if the countdown was shorter": {keepFor: "1h", in: -365 * day, want: day},
		"a future date stands":              {keepFor: "7d", in: time.Hour, want: time.Hour - time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			tn := holding(parallelTenant(t, "enforce"), row.keepFor)
			claim := expiringClaim(tn)
			tn.SetDeadline(claim, row.in)
			wantNewDeadline(tn, claim.Name, row.want)
		})
	}
}

func TestDeadlinePassesWhileTheServerCannotAct_ClaimGetsTheWholeLastNotice(t *testing.T) {
	t.Parallel()
	scale := func(replicas int) func(*harness.Tenant) {
		return func(tn *harness.Tenant) { harness.Must(tn.T, tn.Cluster.Scale(tn.T.Context(), replicas)) }
	}
	for name, row := range map[string]struct{ begin, end func(*harness.Tenant) }{
		"it is paused": {scale(0), scale(2)},
		"one kind cannot be read": {
			func(tn *harness.Tenant) {
				tn.Cluster.Faults.Set(sandbox.Fault{Status: http.StatusForbidden, Only: "/cronjobs"})
			},
			func(tn *harness.Tenant) { tn.Cluster.Faults.Set(sandbox.Fault{}) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			tn := holding(ownCluster(t), "0")
			harness.Must(t, tn.Cluster.AddFlags(t.Context(), "--drain-delay=0s"))
			wf, claim := tn.Run()
			deadline := tn.SetDeadline(claim, 20*time.Second)
			tn.Delete(wf)
			awaitWarning(tn, claim.Name, deadline)
			row.begin(tn)
			tn.AwaitDate(deadline)
			row.end(tn)
			wantNewDeadline(tn, claim.Name, day)
			tn.Hasten(claim)
		})
	}
}

func TestDeadlinePassesUnderAnotherOwner_RemovingItGivesANewOne(t *testing.T) {
	tn := holding(parallelTenant(t, "enforce"), "7d")
	claim, theirs := expiringClaim(tn), tn.ServiceOwner()
	tn.Patch(claim, `{"metadata":{"ownerReferences":`+wfv1.MustMarshallJSON([]metav1.OwnerReference{claim.OwnerReferences[0], theirs})+`}}`)
	tn.AwaitDate(tn.SetDeadline(claim, 2*time.Second))
	tn.AwaitADeletion()
	tn.Disown(claim, theirs.UID)
	wantNewDeadline(tn, claim.Name, day)
}

func TestEventsCannotBeRecorded_NothingIsDeletedUntilItsWarningIsOut(t *testing.T) {
	tn := holding(soleReplica(t), "3s")
	tn.Cluster.Faults.SetQuietly(sandbox.Fault{Status: http.StatusInternalServerError, Only: "/namespaces/" + tn.Name + "/events"})
	wf, claim := tn.Run()
	tn.Delete(wf)
	// Its three seconds pass unannounced.
	wantDeadline(tn, claim.Name, day)
	tn.Cluster.Faults.Set(sandbox.Fault{})
	wantNewDeadline(tn, claim.Name, day)
	tn.Hasten(claim)
}

func TestRolloutComesDuringAWave_NoClaimGetsANewDeadline(t *testing.T) {
	tn := holding(ownCluster(t), "7d")
	wf := harness.Create(tn, fixture.Workflow("run-"))
	step := harness.Create(tn, fixture.VolumePod(wf, "data-"))
	var wave []*corev1.PersistentVolumeClaim
	for range 5 {
		wave = append(wave, tn.CreateAs(step, fixture.Claim("data-")))
	}
	tn.Delete(wf)
	// The reading before a deletion hangs, so the claims wait in line until both replicas have been replaced.
	tn.Cluster.Faults.SetQuietly(sandbox.Fault{Silent: true, Only: "/namespaces/" + tn.Name + "/pods"})
	var deadline time.Time
	for _, claim := range wave {
		deadline = tn.SetDeadline(tn.AwaitHeld(claim.Name, "expiring"), 15*time.Second)
		awaitWarning(tn, claim.Name, deadline)
	}
	tn.AwaitDate(deadline)
	harness.Kubectl(t, tn.Cluster, "rollout", "restart", "-n", "pvc-tether-system", "deployment/pvc-tether")
	harness.Must(t, tn.Cluster.AwaitServing(t.Context()))
	tn.Cluster.Faults.Set(sandbox.Fault{})
	for _, claim := range wave {
		tn.AwaitGone(claim)
	}
}

func TestDeletionIsRefused_RetriesDoNotReadTheNamespaceAgain(t *testing.T) {
	tn := soleReplica(t)
	claim := expiredByHand(tn)
	tn.Cluster.Faults.SetQuietly(sandbox.Fault{Only: "/namespaces/" + tn.Name + "/cronjobs"})
	harness.Kubectl(t, tn.Cluster, "patch", "clusterrole", "pvc-tether", "--type=json", "-p",
		`[{"op":"test","path":"/rules/7/verbs/4","value":"delete"},{"op":"remove","path":"/rules/7/verbs/4"}]`)
	server := fixture.User("pvc-tether-system", "pvc-tether")
	harness.Must(t, tn.Cluster.AwaitAccess(t.Context(), server, authorizationv1.ResourceAttributes{Verb: "delete", Resource: "persistentvolumeclaims"}, false))
	harness.Eventually(t, func() error {
		stillThere := tn.BringDeadlineNear(claim)
		if refusals := strings.Count(harness.Logs(t, tn.Cluster), "cannot delete expired claims"); refusals < 3 {
			return fmt.Errorf("%d deletions have been refused: %w", refusals, stillThere)
		}
		return nil
	})
	if counted := harness.Metric(t, tn.Cluster, "pvc_tether_reconcile_errors_total"); counted < 3 {
		t.Errorf("three refusals were counted as %v", counted)
	}
	if readings := tn.Cluster.Faults.Hits(); readings != 1 {
		t.Errorf("three tries took %d readings", readings)
	}
}

func TestDeadlineIsMovedAndThenMovedBack_EachMoveIsAnnounced(t *testing.T) {
	tn := holding(parallelTenant(t, "enforce"), "7d")
	claim := expiringClaim(tn)
	first := claim.Annotations[fixture.Expires]
	awaitRecord(tn, claim.Name, fmt.Sprint(tn.SetDeadline(claim, 2*week).Unix()))
	tn.Annotate(claim, fixture.Expires, first)
	harness.Eventually(t, func() error {
		if warnings := awaitEvent(tn, claim.Name, "Expiring"); strings.Count(warnings, first) != 2 {
			return fmt.Errorf("%s was not announced again: %s", first, warnings)
		}
		return nil
	})
}

func TestPersonGivesAnExpiringClaimToARun_ItsCountdownStartsAfresh(t *testing.T) {
	tn := holding(parallelTenant(t, "enforce"), "7d")
	claim, wf := expiringClaim(tn), harness.Create(tn, fixture.Workflow("later-"))
	awaitWarning(tn, claim.Name, tn.SetDeadline(claim, time.Hour))
	tn.Patch(claim, `{"metadata":{"ownerReferences":`+wfv1.MustMarshallJSON(append(claim.OwnerReferences, fixture.OwnerOf(wf)))+`}}`)
	tn.AwaitHeld(claim.Name, "tethered", wf)
	tn.Delete(wf)
	wantNewDeadline(tn, claim.Name, week)
}
