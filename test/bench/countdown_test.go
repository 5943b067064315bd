package bench

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// BenchmarkCountdown measures a replica's processor time with none and with 10,000 claims waiting, and how late deadlines are then met.
func BenchmarkCountdown(b *testing.B) {
	const claims, watched = 10_000, 20 * time.Second
	c := installed(b)
	tn := harness.NewTenant(b, c, "enforce")
	namespace := tn.Namespace()
	harness.Must(b, c.Client.Get(b.Context(), client.ObjectKeyFromObject(namespace), namespace))
	expiring := func(i int) *corev1.PersistentVolumeClaim {
		claim := fixture.Claim(fmt.Sprint("data-", i))
		claim.Namespace, claim.OwnerReferences = tn.Name, []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: tn.Name, UID: namespace.UID}}
		claim.Annotations = map[string]string{fixture.Reason: "expiring", fixture.KeepFor: "0", fixture.Expires: "2099-01-01T00:00:00Z"}
		return claim
	}
	busy := func() float64 {
		restart(b, c)
		release(tn)
		before := harness.Metric(b, c, "process_cpu_seconds_total")
		<-time.After(watched)
		return 100 * (harness.Metric(b, c, "process_cpu_seconds_total") - before) / watched.Seconds()
	}
	idle := busy()
	// Admission would take them for copies, and remove their holds.
	harness.Must(b, c.Scale(b.Context(), 0))
	concurrently(b, 8, claims, func(i int) error { return c.Client.Create(b.Context(), expiring(i)) })
	waiting := busy()

	var lateness []time.Duration
	for i := range 10 {
		deadline := time.Now().Add(2 * time.Second).Truncate(time.Second)
		tn.Annotate(expiring(i), fixture.Expires, deadline.Format(time.RFC3339))
		tn.AwaitGone(expiring(i))
		lateness = append(lateness, time.Since(deadline))
	}
	report(b, "claims=10000", map[string]float64{"idle-cpu-%": idle, "waiting-cpu-%": waiting, "latest-s": quantile(lateness, 1).Seconds()})
}
