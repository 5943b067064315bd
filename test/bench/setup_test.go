package bench

import (
	"fmt"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

func installed(b *testing.B) *sandbox.Cluster {
	b.Helper()
	return installedWith(b, sandbox.Options{})
}

// installedWith gives the two shipped replicas, with fresh caches. The benchmarks drive every Workflow by hand.
func installedWith(b *testing.B, opts sandbox.Options) *sandbox.Cluster {
	b.Helper()
	opts.NoArgoController = true
	c := harness.Start(b, opts)
	harness.Must(b, c.Install(b.Context()))
	harness.AwaitEach(b, c, 1, "pvc_tether_caches_fresh")
	return c
}

// newTenant enforces, with default settings unless keepFor gives a length.
func newTenant(b *testing.B, c *sandbox.Cluster) *harness.Tenant {
	b.Helper()
	tn := harness.NewTenant(b, c, "enforce")
	if length := keepFor(); length != "" {
		tn.Annotate(tn.Namespace(), fixture.KeepFor, length)
	}
	return tn
}

func newTenants(b *testing.B, c *sandbox.Cluster, count int) []*harness.Tenant {
	b.Helper()
	tenants := make([]*harness.Tenant, count)
	for i := range tenants {
		tenants[i] = newTenant(b, c)
	}
	return tenants
}

// within lets a part of a benchmark use its parent's tenant, and fail by itself.
func within(b *testing.B, tn *harness.Tenant) *harness.Tenant {
	return &harness.Tenant{T: b, Cluster: tn.Cluster, Name: tn.Name}
}

// runName looks generated, but cannot collide: Kubernetes 1.30 does not retry a generated name that does.
func runName(n int) string {
	const letters = "bcdfghjklmnpqrstvwxz"
	suffix := make([]byte, 5)
	for i := range suffix {
		suffix[i] = letters[n%len(letters)]
		n /= len(letters)
	}
	return "run-" + string(suffix)
}

// claimName is what each run calls its first claim.
func claimName(wf *wfv1.Workflow) string { return wf.Name + "-data" }

// makeClaims stores a run's volume step, and has it make claims through admission. Unlike Tenant.CreateAs, it may be called concurrently.
func makeClaims(tn *harness.Tenant, step *corev1.Pod, names ...string) error {
	ctx := tn.T.Context()
	step.Name = names[0]
	if err := tn.Cluster.Client.Create(ctx, step); err != nil {
		return err
	}
	claims, err := tn.Cluster.Node.ClaimsAs(ctx, step, rest.NoWarnings{})
	if err != nil {
		return err
	}
	for _, name := range names {
		claim, err := claims.Create(ctx, fixture.Claim(name), metav1.CreateOptions{})
		if err != nil {
			return err
		}
		if reason := claim.Annotations[fixture.Reason]; reason != "tethered" {
			return fmt.Errorf("admission gave claim %s the reason %q", name, reason)
		}
	}
	return nil
}

// addRuns spreads small, running Workflows over tenants. Each has one pod, which has made some claims.
func addRuns(b *testing.B, tenants []*harness.Tenant, runs, claimsEach int) []*wfv1.Workflow {
	b.Helper()
	workflows := make([]*wfv1.Workflow, runs)
	concurrently(b, 8, runs, func(i int) error {
		tn, wf := tenants[i%len(tenants)], fixture.Workflow("run-")
		wf.Namespace, wf.Name = tn.Name, runName(i)
		workflows[i] = wf
		if err := tn.Cluster.Client.Create(b.Context(), wf); err != nil {
			return err
		}
		names := append([]string{claimName(wf)}, fixture.Numbered(wf.Name+"-more-", claimsEach-1)...)
		return makeClaims(tn, fixture.VolumePod(wf, claimName(wf)), names...)
	})
	return workflows
}

// setPhase also waits until the replicas have taken that in.
func setPhase(b *testing.B, c *sandbox.Cluster, workflows []*wfv1.Workflow, phase wfv1.WorkflowPhase) {
	b.Helper()
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"phase":%q}}`, phase))
	concurrently(b, 8, len(workflows), func(i int) error { return c.Client.Patch(b.Context(), workflows[i], patch) })
	awaitQuiet(b, c)
}
