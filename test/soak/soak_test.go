// Package soak makes claims at a steady pace through one fault after another, then checks every one.
package soak

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

var (
	leastClaims = flag.Int("claims", 0, "make at least this many claims; the faults alone take some thousands")

	cluster *sandbox.Cluster
)

func TestMain(m *testing.M) {
	harness.Main(m, sandbox.Options{NoArgoController: true, Faulty: true}, &cluster)
}

func TestFaultsUnderTraffic_NoClaimIsHarmed(t *testing.T) {
	tr := &traffic{}
	for range 10 {
		tn := harness.NewTenant(t, cluster, "enforce")
		harness.Must(t, cluster.GrantFinalizers(t.Context(), tn.Name))
		tr.tenants = append(tr.tenants, tenant{tn, tn.ServiceOwner()})
	}
	stop := tr.start(t.Context())
	defer stop()
	for i, f := range faults() {
		if !t.Run(f.name, func(t *testing.T) {
			tr.enter(f.name, f.mayBe)
			f.do(t, tr)
			harness.Must(t, cluster.AwaitServing(t.Context()))
			tr.enter("after "+f.name, nothing)
			awaitMore(t, tr, max(20, *leastClaims*(i+1)/len(faults())-tr.count()))
		}) {
			t.FailNow()
		}
	}
	stop()
	harness.Must(t, errors.Join(tr.problems...))

	missed := checkOwners(t, tr.records)
	recoverMissed(t, tr.records, missed)
	checkCollection(t, tr)
}

func awaitMore(t *testing.T, tr *traffic, claims int) {
	t.Helper()
	for goal := tr.count() + claims; tr.count() < goal; {
		step := min(goal, tr.count()+200)
		harness.Eventually(t, func() error {
			if made := tr.count(); made < step {
				return fmt.Errorf("traffic has stalled at %d claims", made)
			}
			return nil
		})
	}
}

func allClaims(t *testing.T) map[client.ObjectKey]*corev1.PersistentVolumeClaim {
	t.Helper()
	var list corev1.PersistentVolumeClaimList
	harness.Must(t, cluster.Client.List(t.Context(), &list))
	claims := map[client.ObjectKey]*corev1.PersistentVolumeClaim{}
	for i := range list.Items {
		claims[client.ObjectKeyFromObject(&list.Items[i])] = &list.Items[i]
	}
	return claims
}

// checkOwners returns the claims that should have been tethered, and that a fault let through without an owner.
func checkOwners(t *testing.T, records []record) map[client.ObjectKey]bool {
	t.Helper()
	var missed map[client.ObjectKey]bool
	var made, lost map[string]int
	harness.Eventually(t, func() error {
		missed, made, lost = map[client.ObjectKey]bool{}, map[string]int{}, map[string]int{}
		claims := allClaims(t)
		for _, r := range records {
			claim := claims[r.key]
			if claim == nil {
				t.Fatalf("%s, made during %q, was deleted while its run lives", r.key, r.fault)
			}
			made[r.fault]++
			unjudged := harness.Check(claim, "") == nil || harness.Check(claim, "lookup-failed") == nil
			if !unjudged || r.mayBe != misses && r.mayBe != outage {
				if err := r.check(claim, r.reason); err != nil {
					return fmt.Errorf("during %q: %w", r.fault, err)
				}
			} else if r.owners != nil {
				missed[r.key] = true
				lost[r.fault]++
			}
		}
		return nil
	})
	for _, f := range faults() {
		t.Logf("%-26s %5d claims, %3d missed", f.name, made[f.name], lost[f.name])
	}
	t.Logf("%-26s %5d claims, %3d missed, none refused", "in all, with the lulls", len(records), len(missed))
	return missed
}

func recoverMissed(t *testing.T, records []record, missed map[client.ObjectKey]bool) {
	t.Helper()
	if len(missed) == 0 {
		t.Fatal("no fault cost a claim its owner, so recovery was not tested")
	}
	shown := map[client.ObjectKey]bool{}
	for _, item := range harness.ReadStatus(t, cluster, "-A", "--state=missed").Items {
		shown[client.ObjectKey{Namespace: item.Namespace, Name: item.Name}] = true
	}
	if diff := cmp.Diff(missed, shown); diff != "" {
		t.Errorf("missed claims in status (-want +got):\n%s", diff)
	}
	// Each of the two replicas reports the whole count.
	harness.AwaitMetric(t, cluster, "pvc_tether_missed_claims", float64(2*len(missed)))

	harness.Kubectl(t, cluster, "tether", "adopt", "--all", "-A", "--yes")
	claims := allClaims(t)
	for _, r := range records {
		if r.owners != nil {
			harness.Must(t, r.check(claims[r.key], "tethered"))
		}
	}
	harness.AwaitMetric(t, cluster, "pvc_tether_missed_claims", 0)
}

// checkCollection deletes every Workflow. Exactly the wanted claims must remain, once the held ones have counted down.
func checkCollection(t *testing.T, tr *traffic) {
	t.Helper()
	for _, tn := range tr.tenants {
		want := map[string]bool{}
		for _, r := range tr.records {
			if r.key.Namespace == tn.Name && r.owners == nil {
				want[r.key.Name] = true
			}
		}
		// The API server cuts a request off after a minute, which a large collection can take.
		harness.Eventually(t, func() error {
			return cluster.Client.DeleteAllOf(t.Context(), fixture.Workflow(""), client.InNamespace(tn.Name))
		})
		compare := func() error {
			got := map[string]bool{}
			for _, claim := range tn.Claims() {
				got[claim.Name] = claim.DeletionTimestamp == nil
			}
			if !maps.Equal(want, got) {
				return fmt.Errorf("claims in %s (-want +got):\n%.2000s", tn.Name, cmp.Diff(want, got))
			}
			return nil
		}
		harness.Eventually(t, compare)
		tn.SyncCollector()
		harness.Must(t, compare())
	}
}
