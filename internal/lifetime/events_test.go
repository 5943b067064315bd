package lifetime_test

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// event is something that happens to a world. One that names an object which does not exist does nothing.
type event func(*world)

// atOnce leaves the server no time between its events.
func atOnce(events ...event) event {
	return func(w *world) {
		for _, happen := range events {
			happen(w)
		}
	}
}

func after(length time.Duration) event { return func(w *world) { w.pass(length) } }

func forOnly(value string) ownerref.Retention { return ownerref.Retention{For: value} }

func namespaceSays(r ownerref.Retention) event { return func(w *world) { w.namespace.Retention = r } }

func claimSays(r ownerref.Retention) event { return func(w *world) { w.claim.Retention = r } }

func editRun(uid types.UID, edit func(*ownerref.Workflow)) event {
	return func(w *world) {
		if run, exists := w.runs[uid]; exists {
			edit(&run)
			w.runs[uid] = run
		}
	}
}

func runSays(uid types.UID, r ownerref.Retention) event {
	return editRun(uid, func(run *ownerref.Workflow) { run.Retention = r })
}

// stepSays starts a step that mounts the claim, or edits the one that is there.
func stepSays(run, step types.UID, r ownerref.Retention) event {
	return func(w *world) {
		if wf, exists := w.runs[run]; exists {
			stepGoes(step)(w)
			w.pods = append(w.pods, ownerref.Pod{Identity: ownerref.Identity{UID: step}, Workflow: wf.Identity, Finished: true, Retention: r})
		}
	}
}

func stepGoes(step types.UID) event {
	return func(w *world) {
		w.pods = slices.DeleteFunc(w.pods, func(pod ownerref.Pod) bool { return pod.UID == step })
	}
}

// visits starts a run that names the claim.
func visits(run ownerref.Identity, r ownerref.Retention) event {
	return func(w *world) {
		w.runs[run.UID] = ownerref.Workflow{Identity: run, Names: ownerref.WordsOf(w.claim.Name), Retention: r}
	}
}

// retries starts a true retry of the run that made the claim.
func retries(uid types.UID) event {
	return func(w *world) {
		w.runs[uid] = ownerref.Workflow{Identity: ownerref.Identity{Name: creator.Name, UID: uid}, Continues: []string{creator.Name}}
	}
}

func finishes(uid types.UID, succeeded bool) event {
	return func(w *world) {
		editRun(uid, func(run *ownerref.Workflow) {
			if !run.Terminating {
				run.Finished, run.Succeeded, run.Names, run.Continues = true, succeeded, "", nil
				run.FinishedAt = cmp.Or(run.FinishedAt, w.now.Unix())
			}
		})(w)
	}
}

// restarts retries a run in place.
func restarts(uid types.UID) event {
	return editRun(uid, func(run *ownerref.Workflow) {
		if !run.Terminating {
			run.Finished, run.Succeeded, run.FinishedAt = false, false, 0
		}
	})
}

func countFrom(value string) event { return func(w *world) { w.namespace.CountFrom = set(value) } }

// lingers begins a run's deletion, which a finalizer holds up.
func lingers(uid types.UID) event {
	return editRun(uid, func(run *ownerref.Workflow) { run.Terminating = true })
}

func isDeleted(uid types.UID) event {
	return func(w *world) {
		run, exists := w.runs[uid]
		delete(w.runs, uid)
		w.pods = slices.DeleteFunc(w.pods, func(pod ownerref.Pod) bool { return pod.Workflow.UID == uid })
		if exists && !w.isPaused() {
			run.Terminating, run.Gone = true, true
			w.lastStates[uid] = run
		}
	}
}

func allRunsAreDeleted(w *world) {
	for uid := range w.runs {
		isDeleted(uid)(w)
	}
}

func removesOwner(uid types.UID) event {
	return func(w *world) {
		w.claim.Owners = slices.DeleteFunc(slices.Clone(w.claim.Owners), func(ref metav1.OwnerReference) bool { return ref.UID == uid })
	}
}

func isOrphaned(uid types.UID) event {
	return atOnce(editRun(uid, func(run *ownerref.Workflow) { run.Orphaned = true }), removesOwner(uid), isDeleted(uid))
}

func mode(value string) event { return func(w *world) { w.namespace.Label = set(value) } }

func onFailure(value string) event { return func(w *world) { w.namespace.OnFailure = set(value) } }

func pauses(w *world) {
	w.freeSince = time.Time{}
	clear(w.lastStates)
}

func resumes(w *world) {
	if w.isPaused() {
		w.freeSince = w.now
	}
}

func collectorFreezes(w *world) { w.collectorIsFrozen = true }
func collectorThaws(w *world)   { w.collectorIsFrozen = false }

// clockSteps moves the time, with nothing happening in between.
func clockSteps(by time.Duration) event { return func(w *world) { w.now = w.now.Add(by) } }

func typesDate(in time.Duration) event {
	return func(w *world) { w.claim.Expires, w.claim.ExpiresUnreadable = w.now.Add(in), false }
}

func garblesDate(w *world) { w.claim.Expires, w.claim.ExpiresUnreadable = time.Time{}, true }

// keepsFor is the plugin's command, which reads only the claim and its namespace.
func keepsFor(value string) event {
	return func(w *world) {
		if slices.ContainsFunc(w.claim.Owners, w.claim.IsOurs) {
			f := w.claim.Alone()
			f.Namespace = w.namespace
			w.claim = lifetime.KeepFor(f, value, lifetime.Signature{}, w.now)
		}
	}
}

func saysKeep(w *world) { w.claim.Policy = set(ownerref.Keep) }

func aServiceNamesIt(w *world) { w.consumers = []ownerref.Consumer{{Kind: "Deployment"}} }

// isCloned makes an unbound clone of the claim, and cloneIsBound ends that.
func isCloned(w *world) {
	w.consumers = []ownerref.Consumer{{Kind: "PersistentVolumeClaim", Task: true}}
}
func cloneIsBound(w *world) { w.consumers = nil }

// isCopied goes on with a copy of the claim's YAML.
func isCopied(w *world) { w.claim.UID += "-copy" }

func getsAnotherOwner(w *world) {
	w.claim.Owners = append(slices.Clip(w.claim.Owners), metav1.OwnerReference{Kind: "ConfigMap", UID: "theirs"})
}
