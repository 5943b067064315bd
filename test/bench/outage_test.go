package bench

import (
	"fmt"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

// BenchmarkAPIServerRestart kills the API server while ten Workflows a second are being deleted.
// It counts the claims that stay, because their run went before any replica's watch was back.
func BenchmarkAPIServerRestart(b *testing.B) {
	const interval = time.Second / 10
	runs, killAfter := shrunk(300), shrunk(5*time.Second)
	c := installed(b)
	tenants := newTenants(b, c, 1)
	workflows := addRuns(b, tenants, runs, 1)
	setPhase(b, c, workflows, wfv1.WorkflowSucceeded)

	var deleting errgroup.Group
	deleting.Go(func() error {
		_, err := deleteSteadily(b.Context(), c, workflows, interval)
		return err
	})
	<-time.After(killAfter)
	killed := time.Now()
	harness.Must(b, c.RestartAPIServer(b.Context()))
	outage := time.Since(killed)
	harness.Must(b, deleting.Wait())

	awaitEveryClaim(b, c, func(claim *corev1.PersistentVolumeClaim) bool {
		hasLastNotice := time.Until(harness.Deadline(claim)) > time.Hour
		return released(claim) || hasLastNotice
	})
	figures := map[string]float64{"outage-s": outage.Seconds(), "end-unseen": 0}
	for _, claim := range tenants[0].Claims() {
		if claim.DeletionTimestamp == nil {
			figures[claim.Annotations[fixture.Reason]]++
		}
	}
	report(b, fmt.Sprint("runs=", runs), figures)
}
