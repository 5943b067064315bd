package bench

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// countdowns makes claims as the server leaves them once their deadline has been announced.
// They have the record of format 3, so that this release and the last are given the same claims.
type countdowns struct {
	*harness.Tenant
	hold metav1.OwnerReference
}

func newCountdowns(b *testing.B, c *sandbox.Cluster) countdowns {
	b.Helper()
	tn := harness.NewTenant(b, c, "enforce")
	namespace := tn.Namespace()
	harness.Must(b, c.Client.Get(b.Context(), client.ObjectKeyFromObject(namespace), namespace))
	return countdowns{tn, metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: tn.Name, UID: namespace.UID}}
}

// claim must be created while no replica runs, or admission takes it for a copy.
func (c countdowns) claim(i int, deadline time.Time) *corev1.PersistentVolumeClaim {
	// The record cannot name the claim's UID yet. A countdown that began after the claim was made is taken for its own.
	since := time.Now().Add(5 * time.Second)
	claim := fixture.Claim(fmt.Sprintf("run-%d-data", i))
	claim.Namespace, claim.OwnerReferences = c.Name, []metav1.OwnerReference{c.hold}
	claim.Annotations = map[string]string{
		fixture.Reason: "expiring", fixture.Creator: fmt.Sprintf("run-%d/%s", i, uuid.NewUUID()), fixture.Expires: deadline.Format(time.RFC3339),
		fixture.Hold:   fmt.Sprintf(`{"namespace":{"for":"0"},"since":%d}`, since.Unix()),
		fixture.Record: fmt.Sprintf(`{"announced":%d}`, deadline.Unix()),
	}
	return claim
}

// lateness gives a claim a deadline in a moment, and returns how long after that it was gone.
func (c countdowns) lateness(i int) time.Duration {
	claim := c.claim(i, time.Time{})
	deadline := c.SetDeadline(claim, 3*time.Second)
	c.AwaitGone(claim)
	return time.Since(deadline)
}

var farOff = time.Now().AddDate(1, 0, 0)

// BenchmarkCountdown measures a replica's processor time with none and with 10,000 claims waiting, and how late deadlines are then met.
func BenchmarkCountdown(b *testing.B) {
	claims, watched := shrunk(10_000), shrunk(20*time.Second)
	c := installed(b)
	tn := newCountdowns(b, c)
	busy := func() float64 {
		restart(b, c)
		release(tn.Tenant)
		before := harness.Metric(b, c, "process_cpu_seconds_total")
		<-time.After(watched)
		return 100 * (harness.Metric(b, c, "process_cpu_seconds_total") - before) / watched.Seconds()
	}
	idle := busy()
	harness.Must(b, c.Scale(b.Context(), 0))
	concurrently(b, 8, claims, func(i int) error { return c.Client.Create(b.Context(), tn.claim(i, farOff)) })
	waiting := busy()

	var lateness []time.Duration
	for i := range shrunk(10) {
		lateness = append(lateness, tn.lateness(i))
	}
	report(b, fmt.Sprint("claims=", claims), map[string]float64{"idle-cpu-%": idle, "waiting-cpu-%": waiting, "latest-s": quantile(lateness, 1).Seconds()})
}
