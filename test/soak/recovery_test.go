package soak

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// This file mends what the faults cost, as an administrator would, and then deletes every run.

func recoverMissed(t *testing.T, records, missed []*record) {
	t.Helper()
	want, shown := map[client.ObjectKey]bool{}, map[client.ObjectKey]bool{}
	for _, r := range missed {
		want[r.key] = true
	}
	for _, item := range harness.ReadStatus(t, cluster, "-A", "--state=missed").Items {
		shown[client.ObjectKey{Namespace: item.Namespace, Name: item.Name}] = true
	}
	if diff := cmp.Diff(want, shown); diff != "" {
		t.Errorf("missed claims in status (-want +got):\n%s", diff)
	}
	// Each of the two replicas reports the whole count.
	harness.AwaitMetric(t, cluster, "pvc_tether_missed_claims", float64(2*len(missed)))

	leaked := leakSome(t, missed)
	harness.Kubectl(t, cluster, "tether", "adopt", "--all", "-A", "--yes")
	claims := allClaims(t)
	for _, r := range records {
		if r.owners != nil && r.end == nil && !slices.Contains(leaked, r) {
			harness.Must(t, harness.CheckHeld(claims[r.key], "tethered", r.owners...))
		}
	}
	harness.AwaitMetric(t, cluster, "pvc_tether_missed_claims", 0)
	expire(t, "--all")
	t.Logf("%d missed claims were adopted, and %d expired", len(missed)-len(leaked), len(leaked))
}

// leakSome deletes the runs of some missed claims before adopt can reach them.
func leakSome(t *testing.T, missed []*record) (leaked []*record) {
	t.Helper()
	for i, r := range missed {
		if i%2 == 0 && !r.isMounted {
			r.tenant.Delete(r.owners[0])
			leaked = append(leaked, r)
		}
	}
	if len(leaked) == 0 {
		t.Fatal("too few claims were missed to test recovery")
	}
	return leaked
}

func expire(t *testing.T, selection string) {
	t.Helper()
	harness.Kubectl(t, cluster, "tether", "expire", "-A", selection, "--older-than=0", "--in="+notice, "--yes")
}

func deleteEveryRun(t *testing.T, tr *traffic) {
	t.Helper()
	for _, tn := range tr.tenants {
		// The API server cuts a request off after a minute, which a large collection can take.
		harness.Eventually(t, func() error {
			return cluster.Client.DeleteAllOf(t.Context(), fixture.Workflow(""), client.InNamespace(tn.Name))
		})
	}
}

// checkWhatIsLeft requires exactly the wanted claims to remain, with no owner that could take them later.
func checkWhatIsLeft(t *testing.T, tr *traffic) {
	t.Helper()
	unwanted := func() (left []string) {
		claims := allClaims(t)
		for _, r := range tr.records {
			switch claim := claims[r.key]; {
			case r.isWanted() && (claim == nil || claim.DeletionTimestamp != nil):
				t.Fatalf("%s, made during %q, was wanted and is lost", r.key, r.fault)
			case r.isWanted() && len(claim.OwnerReferences) == 0:
				delete(claims, r.key)
			}
		}
		for key, claim := range claims {
			left = append(left, fmt.Sprint(key, claim.Annotations))
		}
		return left
	}
	awaitNone(t, "claims should be gone or unowned", unwanted)
	tr.tenants[0].SyncCollector()
	awaitNone(t, "claims should be gone or unowned", unwanted)
}
