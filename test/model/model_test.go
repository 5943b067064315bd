// Package model does random things to claims on a real control plane, and
// after each one waits for the cluster to agree with an independent oracle.
package model

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first run's seed")
	runCount  = flag.Uint64("runs", 24, "how many runs to make, each with the next seed")

	cluster *sandbox.Cluster
)

// Runs have a namespace each, but share the controller's restarts, so a batch goes through its phases in step.
const batchSize, concurrentRuns = 100, 12

func TestMain(m *testing.M) { harness.Main(m, sandbox.Options{NoArgoController: true}, &cluster) }

type run struct {
	*harness.Tenant
	world
	seed    uint64
	rand    *rand.Rand
	history []string
	failed  bool
}

func (r *run) note(format string, args ...any) {
	r.history = append(r.history, fmt.Sprintf(format, args...))
}

func TestRandomHistories_ClusterAgreesWithTheOracle(t *testing.T) {
	harness.Must(t, cluster.AddFlags(t.Context(), "--drain-delay=0s"))
	var runs []*run
	for seed := range *runCount {
		seed += *firstSeed
		runs = append(runs, &run{seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), world: world{mode: "enforce"}})
	}
	for batch := range slices.Chunk(runs, batchSize) {
		// Each run draws how many of its actions fall in each phase, so restarts come anywhere in its history.
		for _, up := range []bool{true, false, true, false, true} {
			harness.Must(t, cluster.Scale(t.Context(), map[bool]int{true: 1}[up]))
			each(t, batch, func(r *run) { r.phase(up) })
		}
		each(t, batch, (*run).finish)
	}

	var actions, collected, spared, raced int
	for _, r := range runs {
		actions += len(r.history)
		for _, c := range r.claims {
			switch {
			case c.raced:
				raced++
			case c.collected:
				collected++
			default:
				spared++
			}
		}
	}
	t.Logf("%d runs, %d steps; of the claims at the end, %d were collected, %d spared and %d left to a race", len(runs), actions, collected, spared, raced)
}

func each(t *testing.T, batch []*run, do func(*run)) {
	var group errgroup.Group
	group.SetLimit(concurrentRuns)
	for _, r := range batch {
		group.Go(func() error {
			r.failed = !t.Run(fmt.Sprintf("seed %d", r.seed), func(t *testing.T) {
				if r.Tenant == nil {
					r.Tenant = harness.NewTenant(t, cluster, r.mode)
				}
				r.T = t
				do(r)
			})
			return nil
		})
	}
	_ = group.Wait()
	if i := slices.IndexFunc(batch, func(r *run) bool { return r.failed }); i >= 0 {
		t.Fatalf("to repeat: make test-model SEED=%d RUNS=1\n%s", batch[i].seed, strings.Join(batch[i].history, "\n"))
	}
}

func (r *run) phase(controllerUp bool) {
	r.note("controller up: %t", controllerUp)
	r.controllerUp = controllerUp
	r.settle()
	for range r.rand.IntN(map[bool]int{true: 16, false: 6}[controllerUp]) {
		r.act()
		r.settle()
	}
}

// finish removes every pod and Workflow. What is tethered or held must then be gone for good, and the rest still there.
func (r *run) finish() {
	for _, p := range r.pods {
		r.deletePod(p)
		r.settle()
	}
	for _, w := range r.workflows {
		r.remove(w, metav1.DeletePropagationBackground)
		r.settle()
	}
	for r.settle(); r.passDeadline(); {
		r.settle()
	}
	for _, c := range r.claims {
		if c.collected && !c.raced {
			r.settle()
			r.AwaitGone(c.object)
		}
	}
	r.SyncCollector()
	r.settle()
}

func (r *run) settle() {
	r.catchUp()
	harness.Eventually(r.T, func() error {
		actual := map[types.UID]*corev1.PersistentVolumeClaim{}
		for _, pvc := range r.Claims() {
			actual[pvc.UID] = &pvc
		}
		for _, c := range r.claims {
			if err := r.compare(c, actual[c.object.UID]); err != nil {
				return mismatch(err)
			}
		}
		return nil
	})
}

// compare returns what may yet come right, and fails the run at once on what cannot.
func (r *run) compare(c *claim, actual *corev1.PersistentVolumeClaim) error {
	if actual == nil || actual.DeletionTimestamp != nil {
		if !c.collected {
			r.T.Fatal(mismatch(fmt.Errorf("claim %s was wanted, and has been deleted", c.object.Name)))
		}
		return nil
	}
	for _, ref := range actual.OwnerReferences {
		if ref.Kind != "Namespace" && !slices.ContainsFunc(c.users, func(w *workflow) bool { return w.object.UID == ref.UID }) {
			r.T.Fatal(mismatch(fmt.Errorf("claim %s names %s/%s, which neither made nor used it", actual.Name, ref.Name, ref.UID)))
		}
	}
	switch {
	case c.raced:
		return nil
	case c.collected:
		return fmt.Errorf("claim %s should be gone", actual.Name)
	case c.counting:
		return c.check(actual, "expiring")
	default:
		// Several reasons can hold at once, so only the owners are compared.
		return c.check(actual, actual.Annotations["pvc-tether/reason"])
	}
}

func (c *claim) check(actual *corev1.PersistentVolumeClaim, reason string) error {
	if c.held {
		return harness.CheckHeld(actual, reason, objects(c.owners)...)
	}
	return harness.Check(actual, reason, objects(c.owners)...)
}

// mismatch marks the failures that mutants.sh looks for.
func mismatch(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the cluster differs from the oracle: %w", err)
}

func objects(workflows []*workflow) []*wfv1.Workflow {
	var out []*wfv1.Workflow
	for _, w := range workflows {
		out = append(out, w.object)
	}
	return out
}
