// Package model does random things to claims on a real control plane, and
// after each one waits for the cluster to agree with an independent oracle.
//
// Runs start, mount claims, fail and are deleted. People edit settings, owners, deadlines and labels, and copy claims.
// Meanwhile two replicas are paused, have a watch held back, or are refused one kind. The oracle leaves races open.
// Each run also checks three properties:
//
//   - More time never loses a claim. Claims come in pairs, with and without keep-for. If the one without survives,
//     so must the other, unless its Workflow went without a trace.
//   - Faults only add time. No deadline is earlier than the settings and outcomes that the server has seen call for.
//   - What is printed is what happens. status gives every held claim the oracle's blocker and the controller's date.
//
// "make test-model SEED=7 RUNS=1" repeats one run.
package model

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first run's seed")
	runCount  = flag.Uint64("runs", 24, "how many runs to make, each with the next seed")

	cluster *sandbox.Cluster
)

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

	var actions, collected, spared, raced, twins int
	for _, r := range runs {
		actions += len(r.history)
		twins += r.survivingTwins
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
		r.serveAtTheLastMoment()
	case unreadableKind:
		r.moveDeadline(aMoment)
	}
	r.settle()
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
	r.mode = "enforce"
	r.SetMode(r.mode)
	r.settle()
	for _, c := range r.claims {
		if isCounting(c) {
			r.hasten(c)
		}
	}
	for _, c := range r.claims {
		if c.collected && !c.raced {
			r.settle()
			r.AwaitGone(c.object)
		}
	}
	r.SyncCollector()
	r.settle()
	r.survivingTwins = r.checkMoreTimeLosesNothing()
}

func (r *run) settle() {
	r.catchUp()
	harness.Eventually(r.T, r.compareAll)
}

func (r *run) compareAll() error {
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
		return cmp.Or(c.check(actual, "expiring"), c.checkFaultsOnlyAddTime(actual))
	case c.held:
		return cmp.Or(c.check(actual, "tethered"), c.checkRecord(actual))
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

// checkRecord waits for what the oracle takes to have been seen, since a pause may come next.
func (c *claim) checkRecord(actual *corev1.PersistentVolumeClaim) error {
	var record struct {
		Runs []struct {
			sighting
			UID      types.UID
			Presumed bool
		}
	}
	if err := json.Unmarshal([]byte(actual.Annotations[fixture.Record]), &record); err != nil {
		return fmt.Errorf("the record of %s: %w", actual.Name, err)
	}
	got, want := map[types.UID]sighting{}, map[types.UID]sighting{}
	for _, run := range record.Runs {
		if !run.Presumed {
			got[run.UID] = run.sighting
		}
	}
	terms := actual.Annotations[fixture.Hold]
	complete := c.length != runTime || strings.Contains(terms, runTime.String())
	for run, seen := range c.seen {
		want[run.object.UID] = sighting{Succeeded: seen.Succeeded, KeepOnFailure: seen.KeepOnFailure}
		complete = complete && (!seen.keepFailedFor || strings.Contains(terms, failedRunTime.String()))
	}
	if !complete || !maps.Equal(got, want) {
		return fmt.Errorf("claim %s should have %s and the runs %v on record, and has %v", actual.Name, c.length, want, actual.Annotations)
	}
	return nil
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
