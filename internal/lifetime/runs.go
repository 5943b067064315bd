package lifetime

import (
	"slices"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// This file keeps what has become of each of a claim's runs.

// Run is a Workflow that owns the claim, or did until it was deleted.
type Run struct {
	ownerref.Identity
	// Outcome is empty until it is known. It is final once the run is Deleted.
	Outcome Outcome
	// KeepOnFailure is set if on-failure: keep applied to it.
	KeepOnFailure bool
	// Retry is set if it continues an earlier run of the same name, and is not just a namesake.
	Retry bool
	// Deleted is set once a replica has seen its deletion, and has recorded its last state.
	Deleted bool
}

// Outcome is how a run ended.
type Outcome string

// A run has Failed if it has finished or been deleted without succeeding.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
)

// withAllOwners adds the owners that are not on record, as when a person has added one.
func (f Facts) withAllOwners(runs []Run) []Run {
	runs = slices.Clone(runs)
	for _, owner := range f.Claim.Tethers() {
		if !slices.ContainsFunc(runs, func(run Run) bool { return run.UID == owner.UID }) {
			runs = append(runs, Run{Identity: owner})
		}
	}
	return runs
}

// currentRuns brings each run that is in sight up to date.
func (f Facts) currentRuns(r Record) []Run {
	failureAddsTime := r.lengthOf(keepFailedFor) > 0
	var runs []Run
	for _, run := range r.Runs {
		wf := f.Workflows[run.UID]
		switch {
		case wf != nil && f.wasPartedFrom(run, wf):
			continue
		case wf != nil && !run.Deleted:
			run = f.seen(run, wf, failureAddsTime)
		}
		runs = append(runs, run)
	}
	return runs
}

// wasPartedFrom reports whether it was a person who took a run from the owners, and not the garbage collector.
func (f Facts) wasPartedFrom(run Run, wf *ownerref.Workflow) bool {
	lives := !wf.Terminating && !run.Deleted
	return (lives || wf.Orphaned) && !f.isOwnedBy(run.UID)
}

func (f Facts) seen(run Run, wf *ownerref.Workflow, failureAddsTime bool) Run {
	run.KeepOnFailure = f.KeepsOnFailure(wf)
	// Only an unfinished Workflow shows this.
	run.Retry = run.Retry || slices.Contains(wf.Continues, wf.Name)
	run.Deleted = wf.Terminating

	// Before its deletion, a run's outcome is worth a write only if it changes what becomes of the claim.
	outcomeMatters := run.Deleted || run.KeepOnFailure || failureAddsTime
	switch {
	case wf.Succeeded && outcomeMatters:
		run.Outcome = Succeeded
	case run.Deleted:
		run.Outcome = Failed
	default:
		run.Outcome = ""
	}
	return run
}

func (r Record) hasARunLeft() bool {
	return slices.ContainsFunc(r.Runs, func(run Run) bool { return !run.Deleted })
}

// isAFailure reports whether Runs[i] is not known to have succeeded, and no retry has made up for that.
func (r Record) isAFailure(i int) bool {
	run := r.Runs[i]
	makesUp := func(later Run) bool { return later.Name == run.Name && later.Retry && later.Outcome == Succeeded }
	return run.Outcome != Succeeded && !slices.ContainsFunc(r.Runs[i+1:], makesUp)
}

func (r Record) hasAFailure() bool {
	for i := range r.Runs {
		if r.isAFailure(i) {
			return true
		}
	}
	return r.EarlierFailure
}

// ifRunsSucceed is the record as it would be if each run that is left succeeded.
func (r Record) ifRunsSucceed() Record {
	r.Runs = slices.Clone(r.Runs)
	for i, run := range r.Runs {
		if !run.Deleted {
			r.Runs[i].Outcome = Succeeded
		}
	}
	return r
}

func (r Record) endedRuns() []ownerref.EndedRun {
	var ended []ownerref.EndedRun
	for i, run := range r.Runs {
		if run.Deleted {
			ended = append(ended, ownerref.EndedRun{UID: run.UID, Failed: run.Outcome == Failed && r.isAFailure(i)})
		}
	}
	return ended
}

// unseenRuns have gone, and left neither a last state nor a record of their end.
func (a assessment) unseenRuns() []Run {
	var unseen []Run
	for _, run := range a.record.Runs {
		mayExist := a.Workflows[run.UID] != nil || (a.Partial && a.isOwnedBy(run.UID))
		if !run.Deleted && !mayExist {
			unseen = append(unseen, run)
		}
	}
	return unseen
}
