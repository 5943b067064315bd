// Package model does random things to claims on a real control plane, and
// after each one waits for the cluster to agree with an independent oracle.
//
// Runs start, mount claims, fail and are deleted. People edit settings, owners, deadlines and labels, and copy claims.
// Meanwhile two replicas are paused, have a watch held back, or are refused one kind. The oracle leaves races open.
// Each run also checks three properties:
//
//   - More time never loses a claim. Claims come in pairs, with and without keep-for. If the one without survives,
//     so must the other.
//   - Faults only add time. No deadline is earlier than the settings and outcomes that the server has seen call for,
//     nor than one that was announced, unless a person has typed it.
//   - What is printed is what happens. status gives every held claim the oracle's blocker and the controller's date.
//
// "make test-model SEED=7 RUNS=1" repeats one run.
package model

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first run's seed")
	runCount  = flag.Uint64("runs", quickRuns, "how many runs to make, each with the next seed")

	cluster *sandbox.Cluster
)

// quickRuns is how many "make test" makes.
const quickRuns = 24

// Runs have a namespace each, but share the server's faults, so a batch goes through its phases in step.
const batchSize, concurrentRuns = 100, 12

func TestMain(m *testing.M) {
	harness.Main(m, sandbox.Options{NoArgoController: true, Faulty: true}, &cluster)
}

type run struct {
	*harness.Tenant
	world
	seed    uint64
	rand    *rand.Rand
	history []string
	failed  bool
	// survivingTwins counts the pairs that the end of the run has compared.
	survivingTwins int
	// namesReused counts the collected claims that have been dropped from the oracle.
	namesReused int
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
	printed := 0
	for batch := range slices.Chunk(runs, batchSize) {
		// Each run draws how many of its actions fall in each phase, so faults come anywhere in its history.
		for _, server := range []condition{healthy, paused, lateRuns, unreadableKind, lateServices, paused, healthy} {
			enter(t, server)
			each(t, batch, func(r *run) { r.phase(server) })
			if server != paused {
				printed += checkWhatIsPrintedHappens(t, batch)
			}
		}
		each(t, batch, (*run).finish)
	}
	// That takes a minute, which the end-to-end tests of "make test" sit out already.
	if len(runs) != quickRuns {
		each(t, runs, (*run).awaitUnseenReleases)
	}

	var actions, collected, spared, unseen, open, twins int
	for _, r := range runs {
		actions += len(r.history)
		twins += r.survivingTwins
		collected += r.namesReused
		for _, c := range r.claims {
			switch {
			case c.mayBeReleased:
				open++
			case c.hasAnUnseenEnd():
				unseen++
			case c.collected:
				collected++
			default:
				spared++
			}
		}
	}
	t.Logf("%d runs, %d steps; of the claims, %d were collected, %d spared, %d had an unseen end and %d were left open",
		len(runs), actions, collected, spared, unseen, open)
	t.Logf("%d claims survived with and without keep-for; status was checked for a held claim %d times", twins, printed)
}

// enter waits until two replicas fare as a phase asks, or none runs.
func enter(t *testing.T, server condition) {
	cluster.Faults.Set(sandbox.Fault{})
	if server == paused {
		harness.Must(t, cluster.Scale(t.Context(), 0))
		return
	}
	harness.Must(t, cluster.Scale(t.Context(), 2))
	harness.AwaitMetric(t, cluster, "pvc_tether_caches_fresh", 2)
	switch server {
	case lateRuns:
		cluster.Faults.SetQuietly(sandbox.Fault{Silent: true, Only: "/v1alpha1/workflows", Replica: cluster.Node.Replicas()[0].Pod.Name})
	case lateServices:
		cluster.Faults.SetQuietly(sandbox.Fault{Silent: true, Only: "/v1/daemonsets"})
	case unreadableKind:
		cluster.Faults.Set(sandbox.Fault{Status: http.StatusForbidden, Only: "/cronjobs"})
		harness.AwaitMetric(t, cluster, "pvc_tether_caches_fresh", 0)
	}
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

func (r *run) phase(server condition) {
	r.note("the server: %s", server)
	r.server = server
	r.settle()
	mostActions := 12
	if server == paused {
		mostActions = 6
	}
	for range r.rand.IntN(mostActions) {
		r.act()
		r.settle()
	}
	// Chance seldom brings a countdown and the fault that bears on it together, so a phase ends with that.
	switch server {
	case lateServices:
		_ = r.serveAsTheRunGoes() || r.serveAtTheLastMoment()
	case unreadableKind:
		r.moveDeadline(aMoment)
	}
	r.settleFully()
}

// finish removes every pod and Workflow. What is still held must then be gone for good, and the rest still there.
func (r *run) finish() {
	for _, p := range r.pods {
		r.deletePod(p)
		r.settle()
	}
	for _, w := range r.workflows {
		r.remove(w, metav1.DeletePropagationBackground)
		r.settle()
	}
	r.relabel("enforce")
	r.settle()
	r.hasten(slices.DeleteFunc(slices.Clone(r.claims), func(c *claim) bool { return !isCounting(c) })...)
	r.settleFully()
	for _, c := range r.claims {
		if c.collected {
			r.AwaitGone(c.object)
		}
	}
	r.SyncCollector()
	r.settle()
	r.survivingTwins = r.checkMoreTimeLosesNothing()
}
