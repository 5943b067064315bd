package bench

import (
	"os"
	"strconv"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/test/harness"
)

// shrunk divides a size by $BENCH_SHRINK, for a quick trial.
func shrunk[T int | time.Duration](size T) T {
	divisor, err := strconv.Atoi(os.Getenv("BENCH_SHRINK"))
	if err != nil || divisor < 1 {
		return size
	}
	return (size + T(divisor) - 1) / T(divisor)
}

// keepFor is for each tenant's Namespace. With 0, a release that holds claims only on request does the same work as one that holds them all.
func keepFor() string { return os.Getenv("BENCH_KEEP_FOR") }

// checkTethered demands the hold, except of an earlier release.
func checkTethered(claim *corev1.PersistentVolumeClaim, owners ...*wfv1.Workflow) error {
	if os.Getenv("SANDBOX_RELEASE") != "" && harness.Check(claim, "tethered", owners...) == nil {
		return nil
	}
	return harness.CheckHeld(claim, "tethered", owners...)
}
