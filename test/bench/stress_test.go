package bench

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
	"github.com/pvc-tether/pvc-tether/test/sandbox/node"
)

// restart gives a fresh replica, whose caches are full.
func restart(b *testing.B, c *sandbox.Cluster) *node.Replica {
	b.Helper()
	harness.Must(b, errors.Join(c.Scale(b.Context(), 0), c.Scale(b.Context(), 1)))
	replica, err := c.Controller(b.Context())
	harness.Must(b, err)
	return replica
}

// release times a keep on a new run. It ends only after the replica has read all that came before.
func release(tn *harness.Tenant) time.Duration {
	wf, claim := tn.Run()
	harness.Create(tn, fixture.StepPod(wf, claim.Name))
	start := time.Now()
	tn.Annotate(wf, fixture.Policy, "keep")
	tn.Await(claim.Name, "kept")
	return time.Since(start)
}

// BenchmarkHostileObjects measures what a tenant's objects cost a running replica, a restarted one, and the plugin.
func BenchmarkHostileObjects(b *testing.B) {
	c := installed(b)
	harness.Must(b, c.InstallCustomKinds(fixture.CustomKindNamed("PyTorchJob")))
	harness.Must(b, c.AddFlags(b.Context(), "--drain-delay=0s"))
	victim := harness.NewTenant(b, c, "enforce")
	for _, kind := range []struct {
		name   string
		create func(*harness.Tenant)
	}{
		{"repeated-keys", func(tn *harness.Tenant) {
			harness.Create(tn, fixture.ResourcePod(harness.Create(tn, fixture.Workflow("keys-", fixture.RepeatedKeys())), fixture.RepeatedKeys()))
		}},
		{"wide-workflow", func(tn *harness.Tenant) {
			_, err := c.Run(b.Context(), fixture.Terse(fixture.WideWorkflow()), c.Tools.Kubectl, "create", "-n", tn.Name, "-f", "-")
			harness.Must(b, err)
		}},
		{"packed-steps,wordy-workflows=20,wide-job", func(tn *harness.Tenant) {
			harness.Create(tn, fixture.StepBomb(fixture.Gzip))
			// Just under the limit, past which no word is kept.
			for range 20 {
				harness.Create(tn, fixture.WordyWorkflow(49_990))
			}
			tn.CreateFrom(fixture.WideJob())
		}},
		{"bombs=gzip,zstd,brotli", func(tn *harness.Tenant) {
			for _, pack := range fixture.Packers {
				harness.Create(tn, fixture.StepBomb(pack))
			}
			harness.Create(tn, fixture.ZstdWindowBomb())
			harness.Create(tn, fixture.BrotliWindowBomb())
		}},
		{"forged-claims=105,wide-pods=65", func(tn *harness.Tenant) {
			for i := range 105 {
				if harness.Create(tn, fixture.ForgedClaim()); i < 65 {
					harness.Create(tn, fixture.WidePod(i))
				}
			}
		}},
	} {
		tn, replica := harness.NewTenant(b, c, ""), restart(b, c)
		harness.Create(tn, fixture.Claim("data"))
		cpu := harness.Metric(b, c, "process_cpu_seconds_total")
		kind.create(tn)
		figures := map[string]float64{"others-release-ms": milliseconds(release(victim))}
		figures["cpu-s"], figures["peak-MiB"] = harness.Metric(b, c, "process_cpu_seconds_total")-cpu, residentMiB(b, replica.PID(), "VmHWM")
		figures["restarted-MiB"] = residentMiB(b, restart(b, c).PID(), "VmHWM")
		_, figures["plugin-MiB"] = measure(b, c.Command(b.Context(), c.Tools.Plugin, "status", "-n", tn.Name), 0)
		report(b, kind.name, figures)
		tn.Kubectl("delete", "workflows,pods,pvc,pytorchjobs", "--all", "--wait=false")
	}
}

// BenchmarkUnrelatedPods restarts a replica among pods that bear on no claim.
func BenchmarkUnrelatedPods(b *testing.B) {
	pods := shrunk(50_000)
	c := installed(b)
	tn := harness.NewTenant(b, c, "enforce")
	idle := residentMiB(b, restart(b, c).PID(), "VmHWM")
	concurrently(b, 8, pods, func(i int) error {
		pod := fixture.Pod()
		pod.Namespace, pod.Name = tn.Name, fmt.Sprint("pod-", i)
		return c.Client.Create(b.Context(), pod)
	})
	report(b, fmt.Sprint("pods=", pods), map[string]float64{"MiB-above-idle": residentMiB(b, restart(b, c).PID(), "VmHWM") - idle})
}

// BenchmarkLargeRunsShareAClaim has 120 runs of 460 KB mount one claim while no replica runs, and times a keep just after one starts.
func BenchmarkLargeRunsShareAClaim(b *testing.B) {
	c := installed(b)
	tn := harness.NewTenant(b, c, "enforce")
	_, claim := tn.Run()
	harness.Must(b, c.Scale(b.Context(), 0))
	runs := shrunk(120)
	for range runs {
		wf := fixture.Workflow("run-", wfv1.Template{Name: "script", Script: &wfv1.ScriptTemplate{Source: strings.Repeat("x", 460<<10)}})
		harness.Create(tn, fixture.StepPod(harness.Create(tn, wf), claim.Name))
	}
	restart(b, c)
	start := time.Now()
	tn.Annotate(claim, fixture.Policy, "keep")
	tn.Await(claim.Name, "kept")
	report(b, fmt.Sprint("runs=", runs), map[string]float64{"release-ms": milliseconds(time.Since(start))})
}

// longestRelease keeps one claim after another for as long as disturb runs, and returns the longest that a release took.
func longestRelease(b *testing.B, tn *harness.Tenant, disturb func() error) time.Duration {
	b.Helper()
	done := make(chan error, 1)
	go func() { done <- disturb() }()
	var longest time.Duration
	for tick := time.Tick(250 * time.Millisecond); ; <-tick {
		// The reference is set by hand, as admission may be what is disturbed.
		wf, claim := harness.Create(tn, fixture.Workflow("run-")), harness.Create(tn, &corev1.PersistentVolumeClaim{ObjectMeta: fixture.Meta("data-"), Spec: fixture.Claim("").Spec})
		patch := `{"metadata":{"annotations":{"pvc-tether/policy":"keep"},"ownerReferences":[` + wfv1.MustMarshallJSON(fixture.OwnerOf(wf)) + `]}}`
		start := time.Now()
		harness.Must(b, tn.Cluster.Client.Patch(b.Context(), claim, client.RawPatch(types.MergePatchType, []byte(patch))))
		tn.Await(claim.Name, "kept")
		longest = max(longest, time.Since(start))
		select {
		case err := <-done:
			harness.Must(b, err)
			return longest
		default:
		}
	}
}

// measureGaps finds how long claims go unguarded when one of two replicas is killed, and in a rolling upgrade.
func measureGaps(b *testing.B, tn *harness.Tenant) map[string]float64 {
	b.Helper()
	c, ctx := tn.Cluster, b.Context()
	harness.Must(b, c.Scale(ctx, 2))
	killed := longestRelease(b, tn, func() error {
		victim := c.Node.Replicas()[0]
		victim.Kill()
		return errors.Join(sandbox.Until(ctx, func() error {
			if victim.Ready() {
				return errors.New("the node has not noticed")
			}
			return nil
		}), c.AwaitRollout(ctx))
	})
	rolled := longestRelease(b, tn, func() error { return c.AddFlags(ctx, "--log-level=info") })
	return map[string]float64{"SIGKILL-ms": milliseconds(killed), "rollout-ms": milliseconds(rolled)}
}
