package model

import (
	"cmp"
	"slices"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The oracle restates the manual, and shares no code with the product.

const (
	day        = 24 * time.Hour
	lastNotice = day
	// These are the lengths of time that the runs use: on a twin, a Namespace, and a Workflow.
	// A nearer object never says less than a farther one that the claim also hears, so the longest counts.
	twinTime, namespaceTime, runTime, failedRunTime = time.Hour, 7 * day, 30 * day, 60 * day
)

type workflow struct {
	object                    *wfv1.Workflow
	keep, finished, succeeded bool
	// keepFor and keepFailedFor are set once it has that setting.
	keepFor, keepFailedFor bool
	// names are the claims that it has as parameters.
	names []*claim

	// deleted is zero while it exists. unseen is set if the server was paused then.
	deleted          time.Time
	orphaned, unseen bool
}

func (run *workflow) exists() bool { return run.deleted.IsZero() }

func (run *workflow) failed() bool { return (run.finished || !run.exists()) && !run.succeeded }

// sighting is what a claim has on record of one of its runs. Only Deleted is set once the run's end has been seen.
type sighting struct{ Succeeded, KeepOnFailure, Deleted bool }

// pod stands for a Job and a Deployment too, which want a claim just as their pods would.
type pod struct {
	object            client.Object
	claim             *claim
	run               *workflow
	service, finished bool
}

type claim struct {
	object *corev1.PersistentVolumeClaim
	owners []*workflow
	// former is every run that has ever been an owner, and users every run that made, mounted or named the claim.
	former, users []*workflow
	keep, copied  bool
	// twin is a claim with the same history but for its keep-for. ownKeepFor is set on the one that has it.
	twin       *claim
	ownKeepFor bool

	// held is set from admission until a release, and collected once nothing stands in the way of its deletion.
	held, collected bool
	// runs and heard are its record: of its runs, and of the lengths of time that were ever asked for.
	runs  map[*workflow]sighting
	heard sets.Set[time.Duration]

	// counting is set from the start of a countdown until a run joins, and counted is the length that it has been given.
	counting bool
	counted  time.Duration
	// heldBack is set if its runs were all gone while its namespace was not in enforce.
	heldBack bool
	// earliest is the least that its date may be. It is zero if it has none. overdue is set while the date is in the past.
	earliest time.Time
	overdue  bool

	// unseenAs is empty unless a run went without a trace. The claim is then released a minute later, for one of these reasons.
	unseenAs []string
	// mayBeReleased is set if a run that a person had removed from the owners would have saved the claim, and was deleted.
	mayBeReleased bool
}

func newClaim() *claim {
	return &claim{runs: map[*workflow]sighting{}, heard: sets.New[time.Duration]()}
}

func (c *claim) isWatched() bool { return c.held && !c.collected }

func (c *claim) hasAnUnseenEnd() bool { return len(c.unseenAs) > 0 }

// isSteady is true of a watched claim that stays as it is until someone acts.
func (c *claim) isSteady() bool { return c.isWatched() && !c.hasAnUnseenEnd() && !c.mayBeReleased }

func (c *claim) hasADate() bool { return !c.earliest.IsZero() }

func (c *claim) release() {
	c.owners, c.held, c.collected, c.counting = nil, false, false, false
}

// length is how long the claim outlives its runs. A namesake does not make up for a failure.
func (c *claim) length() time.Duration {
	var longest time.Duration
	for length := range c.heard {
		if length != failedRunTime || c.anyRun((*workflow).failed) {
			longest = max(longest, length)
		}
	}
	return longest
}

// anyRun looks at the runs on record, but for those whose last state nobody saw.
func (c *claim) anyRun(is func(*workflow) bool) bool {
	for run := range c.runs {
		if !run.unseen && is(run) {
			return true
		}
	}
	return false
}

func (c *claim) lastEnd() (last time.Time) {
	for run := range c.runs {
		if run.deleted.After(last) {
			last = run.deleted
		}
	}
	return last
}

// keepUntil never brings a date forward.
func (c *claim) keepUntil(date time.Time) {
	if date.After(c.earliest) {
		c.earliest = date
	}
}

// condition is how the server fares during one phase.
type condition string

const (
	healthy condition = "healthy"
	paused  condition = "paused"
	// lateRuns holds back one replica's watch of Workflows, and lateServices both replicas' watch of DaemonSets.
	lateRuns     condition = "late runs"
	lateServices condition = "late services"
	// unreadableKind refuses CronJobs to both.
	unreadableKind condition = "unreadable kind"
)

type world struct {
	mode string
	// relabelled is when mode was last set.
	relabelled          time.Time
	keepFailed, keepFor bool
	server              condition
	workflows           []*workflow
	pods                []*pod
	claims              []*claim
}

func (w *world) mayDelete() bool {
	return w.mode == "enforce" && w.server != paused && w.server != unreadableKind
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}

func (w *world) mounters(c *claim) []*pod {
	return slices.DeleteFunc(slices.Clone(w.pods), func(p *pod) bool { return p.claim != c })
}

// admit is the reason that a volume step's new claim gets.
func (w *world) admit(run *workflow, keep, perRunName bool) string {
	switch {
	case w.server == paused || w.mode == "" || w.mode == "off":
		return ""
	case keep || run.keep:
		return "kept"
	case !perRunName:
		return "shared-name"
	case w.mode == "enforce":
		return "tethered"
	default:
		return "audit"
	}
}

// deleteWorkflow is the garbage collector's part. The hold keeps it from every claim.
func (w *world) deleteWorkflow(run *workflow, orphan bool) {
	run.orphaned, run.unseen = orphan, w.server == paused
	for _, c := range w.claims {
		wasRemoved := slices.Contains(c.former, run) && !slices.Contains(c.owners, run)
		if c.isWatched() && wasRemoved && !run.unseen && w.saves(run) {
			c.mayBeReleased = true
		}
		c.owners = without(c.owners, run)
	}
	w.workflows = without(w.workflows, run)
	for _, p := range w.pods {
		if p.run == run {
			p.run = nil
			if !orphan {
				w.pods = without(w.pods, p)
			}
		}
	}
}

// catchUp is the controller's part.
func (w *world) catchUp() {
	for _, c := range w.claims {
		if w.server != paused && c.isWatched() {
			w.review(c)
		}
	}
}

func (w *world) review(c *claim) {
	disowned := len(c.owners) == 0 && (slices.ContainsFunc(c.former, (*workflow).exists) || c.anyRun(func(run *workflow) bool { return run.orphaned }))
	w.addOwners(c)
	w.hear(c)
	for run := range c.runs {
		if run.exists() && !slices.Contains(c.owners, run) {
			delete(c.runs, run)
		}
	}
	if disowned || c.copied || w.isWanted(c) {
		c.release()
		return
	}
	w.sight(c)
	w.countDown(c)
}

func (w *world) saves(run *workflow) bool { return run.keep || (w.keepFailed && run.failed()) }

func (w *world) isWanted(c *claim) bool {
	served := slices.ContainsFunc(w.mounters(c), func(p *pod) bool { return p.service })
	running := slices.ContainsFunc(c.owners, func(run *workflow) bool { return !run.finished })
	usedByOutsider := slices.ContainsFunc(w.mounters(c), func(p *pod) bool { return !p.finished && !slices.Contains(c.owners, p.run) })
	return c.keep || c.anyRun(w.saves) || served || (usedByOutsider && !running)
}

func (w *world) addOwners(c *claim) {
	for _, run := range w.workflows {
		mounts := slices.ContainsFunc(w.mounters(c), func(p *pod) bool { return p.run == run })
		names := slices.Contains(run.names, c) && !run.finished
		if (mounts || names) && !slices.Contains(c.former, run) {
			c.join(run)
		}
	}
}

// join ends any countdown. A date that is still ahead stands.
func (c *claim) join(run *workflow) {
	c.owners, c.former, c.runs[run] = append(c.owners, run), append(c.former, run), sighting{}
	if c.overdue {
		c.earliest = time.Time{}
	}
	c.counting, c.counted, c.heldBack, c.overdue = false, 0, false, false
}

// hear notes the lengths of time that are in sight. To remove a setting takes no time away.
func (w *world) hear(c *claim) {
	for length, isAskedFor := range map[time.Duration]bool{
		twinTime:      c.ownKeepFor,
		namespaceTime: w.keepFor,
		runTime:       c.anyRun(func(run *workflow) bool { return run.keepFor }),
		failedRunTime: c.anyRun(func(run *workflow) bool { return run.keepFailedFor }),
	} {
		if isAskedFor {
			c.heard.Insert(length)
		}
	}
}

// sight brings the record of each run up to date.
func (w *world) sight(c *claim) {
	unseenAs := ""
	for run, last := range c.runs {
		switch {
		case run.unseen && !last.Succeeded && (last.KeepOnFailure || w.keepFailed):
			unseenAs = "failed-run"
		case run.unseen:
			unseenAs = cmp.Or(unseenAs, "end-unseen")
		case run.orphaned:
			delete(c.runs, run)
		case !run.exists():
			c.runs[run] = sighting{Deleted: true}
		default:
			// A success is written down early only if it matters.
			matters := w.keepFailed || c.heard.Has(failedRunTime)
			c.runs[run] = sighting{Succeeded: run.succeeded && matters, KeepOnFailure: w.keepFailed}
		}
	}
	if unseenAs != "" && !slices.Contains(c.unseenAs, unseenAs) {
		c.unseenAs = append(c.unseenAs, unseenAs)
	}
}

// countDown gives no date to a claim that was asked no time and never held back. That one goes as soon as the server may delete.
func (w *world) countDown(c *claim) {
	if len(c.owners) > 0 || c.hasAnUnseenEnd() {
		return
	}
	if w.mode != "enforce" {
		c.heldBack = true
		return
	}
	if length := c.length(); length > c.counted {
		c.counted = length
		c.keepUntil(c.lastEnd().Add(length))
	}
	if c.heldBack {
		c.keepUntil(w.relabelled.Add(lastNotice))
	}
	c.counting, c.heldBack = true, false
	c.overdue = c.overdue && !w.mayDelete()
	c.collected = !c.hasADate() && w.mayDelete()
}

// blocker is what status must say of a watched claim that has a run or a date.
func (w *world) blocker(c *claim) string {
	switch {
	case w.mode != "enforce":
		return "not-enforced"
	case c.hasAnUnseenEnd():
		return "end-unseen"
	case len(c.owners) > 0:
		return "run-exists"
	default:
		return "counting-down"
	}
}
