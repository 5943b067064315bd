package lifetime_test

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

const (
	hour, day, week = time.Hour, 24 * time.Hour, 7 * 24 * time.Hour
	lastNotice      = lifetime.DefaultLastNotice
)

var (
	epoch   = time.Unix(1_800_000_000, 0)
	creator = ownerref.Identity{Name: "run", UID: "run-0"}
)

func set(value string) ownerref.Setting { return ownerref.Setting{Value: value, Set: true} }

// world is one claim, the objects around it, a server that takes each action, and the garbage collector.
type world struct {
	now       time.Time
	namespace ownerref.Namespace
	claim     lifetime.Claim
	// runs exist. lastStates are those that were deleted while the server watched.
	runs, lastStates map[types.UID]ownerref.Workflow
	pods             []ownerref.Pod
	consumers        []ownerref.Consumer

	// freeSince is zero while the server is paused.
	freeSince         time.Time
	collectorIsFrozen bool

	// goneAt is when the claim was deleted, if it was.
	goneAt   time.Time
	warnings []warning
	// gotTheLastNotice is set once it has missed a deadline.
	gotTheLastNotice bool
	// watch is told of each action that the server takes.
	watch func(w *world, before lifetime.Claim, action lifetime.Action)
}

type warning struct{ at, date time.Time }

// newWorld has a claim as admission leaves it. Its run is running, and nothing sets a length of time.
func newWorld() *world {
	run := ownerref.Workflow{Identity: creator}
	w := &world{
		now:        epoch,
		namespace:  ownerref.Namespace{Identity: ownerref.Identity{Name: "team", UID: "team-uid"}, Label: set("enforce")},
		runs:       map[types.UID]ownerref.Workflow{run.UID: run},
		lastStates: map[types.UID]ownerref.Workflow{},
		freeSince:  epoch,
	}
	claim := ownerref.Claim{Identity: ownerref.Identity{Name: "data"}, Namespace: w.namespace.Name}
	creation := ownerref.Creation{Namespace: w.namespace, Claim: claim, Pod: &ownerref.Pod{Workflow: creator}, Workflow: &run}
	w.claim = lifetime.Admitted(creation, lifetime.Stored{}).Whole()
	w.claim.UID = "claim-uid"
	return w
}

func (w *world) isGone() bool   { return !w.goneAt.IsZero() }
func (w *world) isPaused() bool { return w.freeSince.IsZero() }

func (w *world) facts() lifetime.Facts {
	f := w.claim.Alone()
	f.Partial = false
	f.Namespace, f.Pods, f.Consumers = w.namespace, w.pods, w.consumers
	f.Now, f.LastNotice, f.FreeSince = w.now, lastNotice, w.freeSince
	for _, recorded := range w.claim.RecordedRuns() {
		if last, wasSeen := w.lastStates[recorded.UID]; wasSeen {
			f.Add(&last)
		}
	}
	for _, run := range w.runs {
		f.Add(&run)
	}
	return f
}

func (w *world) life() lifetime.Life { return lifetime.Of(w.facts()) }

// settle lets the server and the collector act until both wait. It returns when the server wants to look again.
func (w *world) settle() time.Time {
	const mostActions = 20
	for range mostActions {
		w.collect()
		if w.isGone() || w.isPaused() {
			return time.Time{}
		}
		f := w.facts()
		life := lifetime.Of(f)
		action := life.Next
		w.gotTheLastNotice = w.gotTheLastNotice || life.Blocker == lifetime.MissedDeadline
		if wait, ok := action.(lifetime.Wait); ok {
			return wait.Until
		}
		w.take(f, action)
	}
	panic(fmt.Sprintf("the claim does not settle: %#v", w.life().Next))
}

func (w *world) take(f lifetime.Facts, action lifetime.Action) {
	if _, ok := action.(lifetime.Warn); ok {
		w.warnings = append(w.warnings, warning{at: w.now, date: w.claim.Expires})
	}
	w.claim = action.Apply(f)
	// The annotation holds whole seconds.
	w.claim.Expires = w.claim.Expires.Truncate(time.Second)
	if w.watch != nil {
		w.watch(w, f.Whole(), action)
	}
	if w.claim.Terminating {
		w.goneAt = w.now
	}
}

// collect does what Kubernetes does: it deletes a claim whose owners are all gone, and otherwise drops the references to those.
func (w *world) collect() {
	if w.collectorIsFrozen || w.isGone() || len(w.claim.Owners) == 0 {
		return
	}
	isDangling := func(ref metav1.OwnerReference) bool {
		_, exists := w.runs[ref.UID]
		return ownerref.IsWorkflow(ref) && !exists
	}
	if solid := slices.DeleteFunc(slices.Clone(w.claim.Owners), isDangling); len(solid) > 0 {
		w.claim.Owners = solid
	} else {
		w.goneAt = w.now
	}
}

// pass lets time go by.
func (w *world) pass(length time.Duration) {
	end := w.now.Add(length)
	for next := w.settle(); !next.IsZero() && !next.After(end); next = w.settle() {
		if !next.After(w.now) {
			panic("the server would wait for a time that has passed")
		}
		w.now = next
	}
	w.now = end
}

// play lets the world settle after each event.
func (w *world) play(events ...event) *world {
	for _, happen := range events {
		if !w.isGone() {
			happen(w)
			w.settle()
		}
	}
	return w
}
