package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
)

const podsPerRun = 4

// largeWorkflow takes 50 KB, as a pipeline of some dozens of steps does.
func largeWorkflow() *wfv1.Workflow {
	wf := fixture.Workflow("run-", fixture.VolumeTemplate("{{workflow.name}}-data"))
	for i := range 50 {
		wf.Spec.Templates = append(wf.Spec.Templates, wfv1.Template{
			Name: fmt.Sprintf("step-%d", i), Metadata: wfv1.Metadata{Labels: map[string]string{fixture.CacheEnabled: "true"}},
			Container: &corev1.Container{Image: "busybox", Args: strings.Fields(strings.Repeat("--some-argument=a-value-of-some-length ", 21))},
		})
	}
	return wf
}

// enlarge adds 10 KB to a pod.
func enlarge(pod *corev1.Pod) *corev1.Pod {
	for i := range 10 {
		pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, corev1.EnvVar{Name: fmt.Sprintf("V%d", i), Value: strings.Repeat("x", 1000)})
	}
	return pod
}

// crowd fills a namespace with 2,000 pods of 10 KB, which a live reading of it must list.
func crowd(b *testing.B, tn *harness.Tenant) {
	b.Helper()
	concurrently(b, 8, shrunk(2000), func(i int) error {
		pod := enlarge(fixture.Pod(fmt.Sprint("other-", i)))
		pod.Namespace, pod.Name = tn.Name, fmt.Sprint("pod-", i)
		return tn.Cluster.Client.Create(b.Context(), pod)
	})
}

// addLargeRun stores one Workflow, its claim, the step that made it and three that mount it. Each step has outputs.
func addLargeRun(tn *harness.Tenant, n int) error {
	wf := largeWorkflow()
	wf.Namespace, wf.Name = tn.Name, runName(n)
	wf.Status.Nodes = fixture.FinishedSteps(fixture.Numbered(wf.Name+"-part-", podsPerRun))
	if err := tn.Cluster.Client.Create(tn.T.Context(), wf); err != nil {
		return err
	}
	claim := claimName(wf)
	if err := makeClaims(tn, enlarge(fixture.VolumePod(wf, claim)), claim); err != nil {
		return err
	}
	for i := 1; i < podsPerRun; i++ {
		pod := enlarge(fixture.StepPod(wf, claim))
		pod.Name = fmt.Sprintf("%s-%d", wf.Name, i)
		if err := tn.Cluster.Client.Create(tn.T.Context(), pod); err != nil {
			return err
		}
	}
	return nil
}

// BenchmarkScale starts a fresh replica on an ever fuller cluster. "Scale/pods=20000" measures only the fullest.
func BenchmarkScale(b *testing.B) {
	c := installed(b)
	harness.Must(b, c.Scale(b.Context(), 1))
	tenants := newTenants(b, c, 10)
	stored := 0
	for _, runs := range []int{0, shrunk(500), shrunk(2500), shrunk(5000)} {
		// A replica admits these, so they carry whatever it writes on a claim.
		concurrently(b, 8, runs-stored, func(i int) error { return addLargeRun(tenants[i%len(tenants)], stored+i) })
		stored = runs
		part(b, fmt.Sprintf("pods=%d,workflows=%d,claims=%[2]d", runs*podsPerRun, runs), func(b *testing.B) map[string]float64 {
			return measureStart(b, within(b, tenants[0]))
		})
	}
	part(b, "longest-release", func(b *testing.B) map[string]float64 { return measureGaps(b, within(b, tenants[0])) })
}

// measureStart follows a new replica until it has reviewed every claim, and one has gone.
func measureStart(b *testing.B, tn *harness.Tenant) map[string]float64 {
	c := tn.Cluster
	admittingPeak := peakMiB(b, c)
	harness.Must(b, c.Scale(b.Context(), 0))

	start := time.Now()
	harness.Must(b, c.Scale(b.Context(), 1))
	ready := time.Since(start)
	replica, err := c.Controller(b.Context())
	harness.Must(b, err)
	synced := time.Since(start)
	// Namespaces of equal size take turns in the queue, so this release comes after the first pass.
	_, claim := tn.Run()
	tn.Annotate(claim, fixture.Policy, "keep")
	tn.Await(claim.Name, "kept")
	cpu := processorTime(b, replica)

	// A deletion takes a live reading of the namespace, which counts towards the peak.
	wf, claim := tn.Run()
	tn.Delete(wf)
	tn.AwaitGone(claim)

	return map[string]float64{
		"ready-s": ready.Seconds(), "synced-s": synced.Seconds(), "cpu-s": cpu.Seconds(), "admitting-peak-MiB": admittingPeak,
		"resident-MiB": residentMiB(b, replica.PID(), "VmRSS"), "peak-MiB": residentMiB(b, replica.PID(), "VmHWM"),
	}
}

// BenchmarkStatus times "kubectl tether status -A" over 10,000 claims, of which 500 have a live run as above.
func BenchmarkStatus(b *testing.B) {
	claims, runs := shrunk(10_000), shrunk(500)
	c := installed(b)
	tenants := newTenants(b, c, 20)
	concurrently(b, 8, claims, func(i int) error {
		tn := tenants[i%len(tenants)]
		if i < runs {
			return addLargeRun(tn, i)
		}
		claim := fixture.Claim(fmt.Sprintf("old-%d-scratch", 1_700_000_000+i))
		claim.Namespace = tn.Name
		return c.Client.Create(b.Context(), claim)
	})
	if totals := harness.ReadStatus(b, c, "-A").Totals.ByState; totals["tethered"].Claims != runs || totals["likely-leaked"].Claims != claims-runs {
		b.Fatalf("wrong totals: %+v", totals)
	}
	var times []time.Duration
	for range 5 {
		start := time.Now()
		harness.Kubectl(b, c, "tether", "status", "-A")
		times = append(times, time.Since(start))
	}
	report(b, fmt.Sprint("claims=", claims), map[string]float64{"median-s": quantile(times, .5).Seconds(), "max-s": quantile(times, 1).Seconds()})
}
