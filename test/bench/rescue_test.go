package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// rescue is one edit of a Namespace that asks for all its claims, just before all its runs are deleted.
type rescue struct {
	runs, claimsEach int
	phase            wfv1.WorkflowPhase
	// key is the annotation that is set to "keep".
	key string
	// headStart is the time from the edit to the first deletion.
	headStart time.Duration
}

// BenchmarkBurst makes 1,000 releases fall due at once, and starts to delete their Workflows a second later.
func BenchmarkBurst(b *testing.B) {
	rescue{runs: shrunk(1000), claimsEach: 1, phase: wfv1.WorkflowFailed, key: fixture.OnFailure, headStart: time.Second}.measure(b)
}

// BenchmarkKeptNamespace puts keep on a Namespace of 10,000 claims, and deletes their Workflows at once.
// Those are left running, since to record their success would only add 10,000 writes to the set-up.
func BenchmarkKeptNamespace(b *testing.B) {
	rescue{runs: shrunk(500), claimsEach: 20, phase: wfv1.WorkflowRunning, key: fixture.Policy}.measure(b)
}

// measure fails if any claim is lost.
func (r rescue) measure(b *testing.B) {
	c := installed(b)
	tn := newTenant(b, c)
	workflows := addRuns(b, []*harness.Tenant{tn}, r.runs, r.claimsEach)
	setPhase(b, c, workflows, r.phase)

	start := time.Now()
	tn.Annotate(tn.Namespace(), r.key, "keep")
	var deleting errgroup.Group
	deleting.Go(func() error {
		<-time.After(r.headStart)
		_, err := deleteSteadily(b.Context(), c, workflows, time.Millisecond)
		return err
	})
	awaitEveryClaim(b, c, released)
	elapsed := time.Since(start)
	harness.Must(b, deleting.Wait())
	tn.SyncCollector()

	claims := r.runs * r.claimsEach
	saved := len(slices.DeleteFunc(tn.Claims(), func(claim corev1.PersistentVolumeClaim) bool { return claim.DeletionTimestamp != nil }))
	report(b, fmt.Sprint("claims=", claims), map[string]float64{"releases/s": float64(saved) / elapsed.Seconds(), "lost": float64(claims - saved)})
	if saved < claims {
		b.Errorf("%d of %d wanted claims were lost", claims-saved, claims)
	}
}
