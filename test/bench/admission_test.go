package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

const warmUp, rounds, clients = 64, 3, 32

var serialRequests, roundRequests = shrunk(400), shrunk(256)

// side is one way of admitting claims, with a namespace to itself.
type side struct {
	*harness.Tenant
	name string
	// large sides have Workflows of 50 KB and pods of 10 KB; the others, 4 KB and 1 KB.
	large bool
	// rivalPath is where benchhook answers for this side, if it does.
	rivalPath string
	// conditions puts benchhook behind the matchConditions of the shipped webhooks.
	conditions bool
	// owner is who should own the claim of a run.
	owner func(*wfv1.Workflow) *wfv1.Workflow
	// callers are used once each.
	callers   []caller
	latencies []time.Duration
	rates     []float64
}

type caller struct {
	wf     *wfv1.Workflow
	claims corev1client.PersistentVolumeClaimInterface
}

func (s *side) prepare(b *testing.B, pipeline *wfv1.Workflow) {
	s.callers = make([]caller, warmUp+serialRequests+rounds*roundRequests)
	concurrently(b, 8, len(s.callers), func(i int) (err error) {
		wf := fixture.Workflow("run-", pipeline.DeepCopy().Spec.Templates...)
		if s.large {
			wf = largeWorkflow()
		}
		wf.Namespace = s.Name
		if err := s.Cluster.Client.Create(b.Context(), wf); err != nil {
			return err
		}
		pod := fixture.VolumePod(wf, wf.Name+"-data")
		if s.large {
			enlarge(pod)
		}
		if err := s.Cluster.Client.Create(b.Context(), pod); err != nil {
			return err
		}
		s.callers[i].wf = &wfv1.Workflow{ObjectMeta: wf.ObjectMeta}
		s.callers[i].claims, err = s.Cluster.Node.ClaimsAs(b.Context(), pod, rest.NoWarnings{})
		return err
	})
}

func (s *side) take(n int) []caller {
	taken := s.callers[:n]
	s.callers = s.callers[n:]
	return taken
}

func (s *side) create(c caller, opts metav1.CreateOptions) (time.Duration, error) {
	claim := fixture.Claim(c.wf.Name + "-data")
	start := time.Now()
	created, err := c.claims.Create(s.T.Context(), claim, opts)
	elapsed := time.Since(start)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", s.name, err)
	}
	return elapsed, s.check(c, created)
}

func (s *side) check(c caller, claim *corev1.PersistentVolumeClaim) error {
	if s.owner == nil {
		return harness.Check(claim, "")
	}
	return checkTethered(claim, s.owner(c.wf))
}

// burst returns claims per second.
func (s *side) burst(b *testing.B, n int) float64 {
	// One cycle of the API server's Go collector takes as long as a whole burst, and would fall on a side at random.
	harness.Must(b, s.Cluster.Kube.Discovery().RESTClient().Get().AbsPath("/debug/pprof/heap").Param("gc", "1").Do(b.Context()).Error())
	callers, start := s.take(n), time.Now()
	concurrently(b, clients, n, func(i int) error {
		_, err := s.create(callers[i], metav1.CreateOptions{})
		return err
	})
	return float64(n) / time.Since(start).Seconds()
}

// median is in milliseconds.
func (s *side) median() float64 { return milliseconds(quantile(s.latencies, .5)) }

func (s *side) throughput() float64 { return quantile(s.rates, .5) }

// newFloor is a side whose webhook gives every claim the same owners and record.
func newFloor(b *testing.B, c *sandbox.Cluster, name string) *side {
	floor := &side{name: name, Tenant: harness.NewTenant(b, c, ""), rivalPath: "/floor"}
	constant := harness.Create(floor.Tenant, fixture.Workflow("floor"))
	floor.owner = func(*wfv1.Workflow) *wfv1.Workflow { return constant }
	return floor
}

// lineUp holds the sides that are compared with each other.
type lineUp struct {
	none, floor, conditionedFloor, live, small, large *side
}

func (l lineUp) all() []*side {
	return []*side{l.none, l.floor, l.conditionedFloor, l.live, l.small, l.large}
}

func newLineUp(b *testing.B) lineUp {
	c := harness.Start(b, sandbox.Options{NoArgoController: true, NoServiceProxy: true})
	installDirect(b, c)
	itself := func(wf *wfv1.Workflow) *wfv1.Workflow { return wf }
	l := lineUp{
		none:             &side{name: "no-webhook", Tenant: harness.NewTenant(b, c, "")},
		floor:            newFloor(b, c, "floor"),
		conditionedFloor: newFloor(b, c, "floor,conditions"),
		live:             &side{name: "live-reads,small", Tenant: harness.NewTenant(b, c, ""), owner: itself, rivalPath: "/live"},
		small:            &side{name: "pvc-tether,small", Tenant: newTenant(b, c), owner: itself},
		large:            &side{name: "pvc-tether,large", Tenant: newTenant(b, c), owner: itself, large: true},
	}
	l.conditionedFloor.conditions = true
	sides := l.all()
	installRivals(b, c, sides)

	pipeline, err := c.LoadWorkflow("examples/kfp-v1/pipeline.yaml")
	harness.Must(b, err)
	for _, s := range sides {
		harness.Must(b, c.GrantFinalizers(b.Context(), s.Name))
		s.prepare(b, pipeline)
	}
	for _, s := range sides {
		harness.Eventually(b, func() error {
			_, err := s.create(s.callers[0], metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			return err
		})
		s.burst(b, warmUp)
	}
	return l
}

// BenchmarkAdmission creates real claims, each from a pod and Workflow of its own, and checks every owner.
func BenchmarkAdmission(b *testing.B) {
	l := newLineUp(b)
	sides := l.all()
	// The sides take turns, in changing order, so that drift and leftover work fall on all alike.
	turns := func(n int, do func(*side)) {
		order := rand.New(rand.NewPCG(1, 0))
		for range n {
			for _, i := range order.Perm(len(sides)) {
				do(sides[i])
			}
		}
	}
	turns(serialRequests, func(s *side) {
		elapsed, err := s.create(s.take(1)[0], metav1.CreateOptions{})
		harness.Must(b, err)
		s.latencies = append(s.latencies, elapsed)
	})
	turns(rounds, func(s *side) { s.rates = append(s.rates, s.burst(b, roundRequests)) })

	for _, s := range sides {
		report(b, s.name, map[string]float64{
			"median-ms": s.median(), "p99-ms": milliseconds(quantile(s.latencies, .99)), "claims/s": s.throughput(),
		})
	}
	for _, ours := range []*side{l.small, l.large} {
		report(b, ours.name+",ratios", map[string]float64{
			"median/floor":             ours.median() / l.floor.median(),
			"median/conditioned-floor": ours.median() / l.conditionedFloor.median(),
			"throughput/floor":         ours.throughput() / l.floor.throughput(),
			"throughput/live":          ours.throughput() / l.live.throughput(),
		})
	}
}
