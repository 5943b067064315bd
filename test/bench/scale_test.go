package bench

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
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

// addRun stores one Workflow, its tethered claim, the step that made it and three that mount it. Each step has outputs.
// It numbers the names, since Kubernetes 1.30 does not retry a generated one that collides.
func addRun(tn *harness.Tenant, n int) error {
	ctx, c, wf := tn.T.Context(), tn.Cluster.Client, largeWorkflow()
	wf.Namespace, wf.Name = tn.Name, fmt.Sprintf("run-%05d", n)
	wf.Status.Nodes = fixture.FinishedSteps(fixture.Numbered(wf.Name+"-part-", podsPerRun))
	if err := c.Create(ctx, wf); err != nil {
		return err
	}
	claim := fixture.Claim(wf.Name + "-data")
	claim.Namespace, claim.OwnerReferences = tn.Name, []metav1.OwnerReference{fixture.OwnerOf(wf)}
	claim.Annotations[fixture.Reason], claim.Annotations[fixture.Creator] = "tethered", wf.Name+"/"+string(wf.UID)
	err := c.Create(ctx, claim)
	for i := range podsPerRun {
		pod := fixture.StepPod(wf, claim.Name)
		if i == 0 {
			pod = fixture.VolumePod(wf, claim.Name)
		}
		pod.Name = fmt.Sprintf("%s-%d", wf.Name, i)
		err = errors.Join(err, c.Create(ctx, enlarge(pod)))
	}
	return err
}

// residentMiB reads VmRSS, or its peak VmHWM, from Linux's /proc. It is 0 for a process that has ended.
func residentMiB(b *testing.B, pid int, field string) float64 {
	b.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, found := strings.Cut(string(status), field+":")
	if !found {
		return 0
	}
	kib, err := strconv.ParseFloat(strings.Fields(line)[0], 64)
	harness.Must(b, err)
	return kib / 1024
}

// BenchmarkScale starts a fresh replica on an ever fuller cluster, and follows it until it has reviewed every claim.
func BenchmarkScale(b *testing.B) {
	c := harness.Start(b, sandbox.Options{NoArgoController: true})
	harness.Must(b, c.Install(b.Context()))
	var tenants []*harness.Tenant
	for range 10 {
		tenants = append(tenants, harness.NewTenant(b, c, "enforce"))
	}
	stored := 0
	for _, runs := range []int{0, 500, 2500, 5000} {
		harness.Must(b, c.Scale(b.Context(), 0))
		concurrently(b, 8, runs-stored, func(i int) error { return addRun(tenants[i%len(tenants)], stored+i) })
		stored = runs

		start := time.Now()
		harness.Must(b, c.Scale(b.Context(), 1))
		ready := time.Since(start)
		replica, err := c.Controller(b.Context())
		harness.Must(b, err)
		synced := time.Since(start)
		// Namespaces of equal size take turns in the queue, so this release comes after the first pass.
		_, claim := tenants[0].Run()
		tenants[0].Annotate(claim, fixture.Policy, "keep")
		tenants[0].Await(claim.Name, "kept")

		cpu := harness.Metric(b, c, "process_cpu_seconds_total")
		report(b, fmt.Sprintf("pods=%d,workflows=%d,claims=%[2]d", runs*podsPerRun, runs), map[string]float64{
			"ready-s": ready.Seconds(), "synced-s": synced.Seconds(), "cpu-s": cpu,
			"resident-MiB": residentMiB(b, replica.PID(), "VmRSS"), "peak-MiB": residentMiB(b, replica.PID(), "VmHWM"),
		})
	}
	reportGaps(b, tenants[0])
}

// BenchmarkStatus times "kubectl tether status -A" over 10,000 claims, of which 500 have a live run as above.
func BenchmarkStatus(b *testing.B) {
	const claims, runs = 10_000, 500
	c := harness.Start(b, sandbox.Options{NoArgoController: true})
	var tenants []*harness.Tenant
	for range 20 {
		tenants = append(tenants, harness.NewTenant(b, c, "enforce"))
	}
	concurrently(b, 8, claims, func(i int) error {
		tn := tenants[i%len(tenants)]
		if i < runs {
			return addRun(tn, i)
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
	report(b, "claims=10000", map[string]float64{"median-s": quantile(times, .5).Seconds(), "max-s": quantile(times, 1).Seconds()})
}
