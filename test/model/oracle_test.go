package model

import (
	"slices"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The oracle restates the manual, and shares no code with the product.

const (
	day        = 24 * time.Hour
	lastNotice = day
	// These are the lengths of time that the runs use: on a twin, a Namespace, and a Workflow.
	twinTime, namespaceTime, runTime, failedRunTime = time.Hour, 7 * day, 30 * day, 60 * day
)

type workflow struct {
	object                 *wfv1.Workflow
	keep, finished, failed bool
	// keepFor and keepFailedFor are set once it has that setting.
	keepFor, keepFailedFor bool
	// names is the claim that it has as a parameter, if any.
	names *claim

	// deleted is zero while it exists. unseen is set if the server was paused then.
	deleted          time.Time
	orphaned, unseen bool
}

// sighting is what the server last saw of a run that owns a held claim.
type sighting struct {
	Succeeded, KeepOnFailure bool
	keepFailedFor            bool
}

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
	keep          bool
	collected     bool
	// twin is a claim with the same history but for its keep-for. ownKeepFor is set on the one that has it.
	twin       *claim
	ownKeepFor bool

	// held is set while its Namespace is an owner too, counting once it has a deadline, and overdue while that is in the past.
	held, counting, overdue bool
	copied                  bool
	seen                    map[*workflow]sighting
	// length is the longest keep-for seen, and failure the name of a run whose keep-failed-for applies.
	length  time.Duration
	failure string
	// lastEnd is when its last run was deleted. missedAnEnd is set if the server did not see some run go.
	lastEnd     time.Time
	missedAnEnd bool
	// earliest is the least that its deadline may be.
	earliest time.Time
	// untiedUnseen is set if it lost a run during a pause in a way that, afterwards, looks like any deletion.
	untiedUnseen bool

	// raced is set when the last owner was deleted under a foreign pod. Then the collector and the controller race, and either may win.
	raced bool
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
	mode                string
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

func (w *world) usedByOutsider(c *claim) bool {
	return slices.ContainsFunc(w.mounters(c), func(p *pod) bool { return !p.finished && !slices.Contains(c.owners, p.run) })
}

// deleteWorkflow is the garbage collector's part.
func (w *world) deleteWorkflow(run *workflow, orphan bool) {
	run.orphaned, run.unseen = orphan, w.server == paused
	for _, c := range w.claims {
		isOwner := slices.Contains(c.owners, run)
		if !orphan && !c.held && slices.Equal(c.owners, []*workflow{run}) {
			c.collected, c.raced = true, w.server != paused && w.usedByOutsider(c)
		}
		// A replica that hears of this late takes it for a run that a person has just removed, and may release the claim.
		if w.server == lateRuns && c.held && !isOwner && slices.Contains(c.former, run) {
			c.raced = true
		}
		c.untiedUnseen = c.untiedUnseen || (isOwner && orphan && run.unseen)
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
		if w.server != paused && isWatched(c) {
			w.review(c)
		}
	}
}

func (w *world) review(c *claim) {
	disowned := len(c.owners) == 0 && slices.ContainsFunc(w.workflows, func(run *workflow) bool { return slices.Contains(c.former, run) })
	savedByAnEnd := w.noteEnds(c)
	served := slices.ContainsFunc(w.mounters(c), func(p *pod) bool { return p.service })
	w.addOwners(c)
	kept, running, failed := c.keep, false, false
	for _, run := range c.owners {
		kept, running, failed = kept || run.keep, running || !run.finished, failed || run.failed
	}
	outlived := !running && w.usedByOutsider(c)
	if kept || served || disowned || savedByAnEnd || c.copied || outlived || (failed && w.keepFailed) {
		c.owners, c.held, c.counting = nil, false, false
		return
	}
	w.noteSettings(c)
	w.countDown(c)
}

// noteEnds takes account of the runs that have left a held claim, and reports whether that releases it.
func (w *world) noteEnds(c *claim) (released bool) {
	for run, last := range c.seen {
		if run.deleted.IsZero() {
			continue
		}
		if run.deleted.After(c.lastEnd) {
			c.lastEnd = run.deleted
		}
		if last.keepFailedFor && !last.Succeeded {
			c.failure = run.object.Name
		}
		if run.unseen {
			c.missedAnEnd = true
			released = released || (!last.Succeeded && (last.KeepOnFailure || w.keepFailed))
		} else {
			released = released || (run.orphaned && len(c.owners) == 0)
		}
	}
	return released
}

func (w *world) addOwners(c *claim) {
	for _, run := range w.workflows {
		mounts := slices.ContainsFunc(w.mounters(c), func(p *pod) bool { return p.run == run })
		names := run.names != nil && (run.names == c || run.names.twin == c) && !run.finished
		if (mounts || names) && !slices.Contains(c.former, run) {
			c.owners, c.former = append(c.owners, run), append(c.former, run)
			c.counting, c.overdue = false, false
		}
	}
}

func (w *world) noteSettings(c *claim) {
	if w.keepFor {
		c.length = max(c.length, namespaceTime)
	}
	for _, run := range c.owners {
		if run.keepFor {
			c.length = runTime
		}
		// A retry may make up for the failure.
		if run.object.Name == c.failure {
			c.failure = ""
		}
	}
	c.held = c.length > 0
	c.seen = map[*workflow]sighting{}
	for _, run := range c.owners {
		if c.held {
			c.seen[run] = sighting{Succeeded: run.finished && !run.failed, KeepOnFailure: w.keepFailed, keepFailedFor: run.keepFailedFor}
		}
	}
}

func (w *world) countDown(c *claim) {
	if c.overdue && w.mayDelete() {
		c.overdue = false
	}
	if !c.held || c.counting || len(c.owners) > 0 || w.mode != "enforce" {
		return
	}
	length := c.length
	if c.failure != "" {
		length = failedRunTime
	}
	if c.missedAnEnd {
		length = max(length, lastNotice)
	}
	c.counting, c.missedAnEnd, c.earliest = true, false, c.lastEnd.Add(length)
}

// blocker is what status must say of a held claim.
func (w *world) blocker(c *claim) string {
	switch {
	case w.mode != "enforce":
		return "not-enforced"
	case len(c.owners) > 0:
		return "run-exists"
	default:
		return "counting-down"
	}
}
