// Package lifetime says what state a claim is in, when it goes, and what stops its deletion.
// The controller acts on the answer. The plugin and the metrics print it.
//
// A claim without a hold is the garbage collector's to delete. One with a hold goes this way:
//
//	            its last run is deleted              all five checks pass
//	Tethered ---------------------------> Expiring ------------------------> Terminating
//	   |     <---------------------------    |  ^
//	   |           a run wants it            |  | its deadline is raised, or was missed
//	   |                                     +--+
//	   +----> Kept or Released <-------------+
//	          see ownerref.Review
package lifetime

import (
	"cmp"
	"time"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// State is what will become of a claim, in a word.
type State string

// States that the claim and its namespace show. docs/kubectl-tether.md defines them all.
const (
	Tethered    State = "tethered"
	Expiring    State = "expiring"
	Kept        State = "kept"
	Released    State = "released"
	Owned       State = "owned"
	Unowned     State = "unowned"
	Terminating State = "terminating"
)

// States that the plugin finds among the Unowned, by what surrounds them.
const (
	WouldBeTethered State = "would-be-tethered"
	Missed          State = "missed"
	LikelyLeaked    State = "likely-leaked"
	Service         State = "service"
)

// All lists the states in the order in which totals are shown.
func All() []State {
	return []State{Tethered, Expiring, WouldBeTethered, Missed, LikelyLeaked, Kept, Released, Service, Owned, Unowned, Terminating}
}

// Plain lists the states that StateOf gives.
func Plain() []State { return []State{Tethered, Expiring, Kept, Released, Owned, Unowned, Terminating} }

// StateOf is the state that a claim and its namespace show.
func StateOf(claim ownerref.Claim, namespace ownerref.Namespace) State {
	switch {
	case claim.Terminating:
		return Terminating
	case len(claim.Tethers()) > 0:
		return Tethered
	case claim.Held():
		return Expiring
	case len(claim.Owners) > 0:
		return Owned
	case claim.OwnPolicy().Is(ownerref.Keep), namespace.Policy.Is(ownerref.Keep), claim.Reason == ownerref.Kept:
		return Kept
	case claim.Released():
		return Released
	default:
		return Unowned
	}
}

// Doomed reports whether pvc-tether has set a claim up to be deleted.
func (s State) Doomed() bool { return s == Tethered || s == Expiring }

// Blocker is what stops the deletion of a tethered or expiring claim for now.
type Blocker string

// The blockers, in the order of the checks that give them. docs/reference.md defines them all.
const (
	NotEnforced Blocker = "not-enforced"

	Copied Blocker = "copied"

	Wanted     Blocker = "wanted"
	OtherOwner Blocker = "other-owner"

	Mistyped       Blocker = "mistyped"
	NoLength       Blocker = "no-length"
	UnreadableDate Blocker = "unreadable-date"
	Unannounced    Blocker = "unannounced"
	CountingDown   Blocker = "counting-down"
	OutOfTouch     Blocker = "out-of-touch"
	MissedDeadline Blocker = "missed-deadline"

	RunExists  Blocker = "run-exists"
	NotStarted Blocker = "not-started"
)

// Life is what will become of a claim.
type Life struct {
	State State
	// Deadline is when it is expected to go. A fault can make that later, and the early deletion of a run sooner. It is zero if there is no date.
	Deadline time.Time
	// Length is how long a held claim outlives its runs, and LengthOnSuccess how long if they succeed.
	Length, LengthOnSuccess time.Duration
	// Blocker is empty if the claim is to be deleted now, and if it is neither tethered nor expiring.
	Blocker Blocker
	// Cause says what is Mistyped, or what work an expiring claim is Wanted by.
	Cause string
	// Next is what the controller must do.
	Next Step
}

// Of is the one answer to "when does it go?". It trusts its facts; Step says which of them to read live.
func Of(f Facts) Life {
	life := Life{State: StateOf(f.Claim, f.Namespace)}
	if !f.Claim.Watched() {
		return life
	}
	if !f.Claim.Held() {
		return withoutHold(f, life)
	}
	h := assess(f)
	life.Blocker = h.blocker()
	life.Cause = h.cause(life.Blocker)
	life.Length = h.length
	life.LengthOnSuccess, _ = h.terms.Retention(f.Claim).After(true)
	life.Deadline = h.deadline(life.Blocker)
	life.Next = h.next(life.Blocker)
	return life
}

// withoutHold is for a claim that the garbage collector will delete with its runs, unless it is released or held first.
func withoutHold(f Facts, life Life) Life {
	life.Next = firstHold(f, review(f.Usage))
	switch {
	case life.State != Tethered:
	case len(f.Claim.OtherOwners()) > 0:
		life.Blocker = OtherOwner
	default:
		life.Blocker = RunExists
		life.Deadline = f.RunsGoBy
	}
	return life
}

// blocker makes the five checks. The server deletes a claim only if it passes them all.
func (h heldClaim) blocker() Blocker {
	return cmp.Or(
		h.namespaceIsEnforced(),
		h.countdownIsItsOwn(),
		h.nobodyWantsIt(),
		h.deadlineCameAsAnnounced(),
		h.runsHaveEnded(),
	)
}

func (h heldClaim) namespaceIsEnforced() Blocker {
	if h.Namespace.Mode() != ownerref.ModeEnforce {
		return NotEnforced
	}
	return ""
}

func (h heldClaim) countdownIsItsOwn() Blocker {
	if h.isCopy() {
		return Copied
	}
	return ""
}

// nobodyWantsIt leaves the runs that own the claim, and their work, to runsHaveEnded.
func (h heldClaim) nobodyWantsIt() Blocker {
	switch {
	case len(h.Claim.OtherOwners()) > 0:
		return OtherOwner
	case h.review.Release != "":
		return Wanted
	case h.hasRuns():
		return ""
	case len(h.review.Add) > 0, h.Busy() != "":
		return Wanted
	default:
		return ""
	}
}

func (h heldClaim) deadlineCameAsAnnounced() Blocker {
	switch {
	case h.record.Mistake.Problem != "":
		return Mistyped
	case !h.hasLength:
		return NoLength
	case h.Claim.Undated:
		return UnreadableDate
	case !h.isCounting():
		// It has no deadline yet, which runsHaveEnded reports.
		return ""
	case h.Claim.Expires.IsZero():
		return UnreadableDate
	case h.settingsMoveTheDeadline():
		return Unannounced
	case h.record.Void && h.isAnnounced():
		return MissedDeadline
	case h.deadlineIsAhead() && !h.isAnnounced():
		return Unannounced
	case h.deadlineIsAhead():
		return CountingDown
	case h.FreeSince.IsZero():
		return OutOfTouch
	case !h.isAnnounced(), h.Claim.Expires.Before(h.FreeSince):
		return MissedDeadline
	default:
		return ""
	}
}

// runsHaveEnded passes once a countdown has begun. By then assess has counted
// each run whose end was not seen as failed, and start has allowed for that.
func (h heldClaim) runsHaveEnded() Blocker {
	switch {
	case h.hasRuns():
		return RunExists
	case !h.isCounting():
		return NotStarted
	default:
		return ""
	}
}

// next is the way from one state to another.
func (h heldClaim) next(blocker Blocker) Step {
	switch {
	case h.review.Release != "":
		return Step{Change: h.review, Presumed: h.presumed}
	case len(h.review.Add) > 0:
		return h.addOwners()
	case blocker == NotStarted:
		return h.start()
	case blocker == Unannounced && h.settingsMoveTheDeadline():
		return h.setDeadline(*h.bySettings.Terms, h.bySettings.Expires)
	case blocker == Unannounced, blocker == CountingDown && h.reminderIsDue():
		return h.announce()
	case blocker == MissedDeadline:
		return h.giveLastNotice()
	case blocker == OutOfTouch:
		return Step{Change: ownerref.Change{Revisit: h.Now.Add(2 * time.Second)}}
	case blocker == "":
		return Step{Change: ownerref.Change{Delete: true}}
	default:
		return h.wait()
	}
}

// deadline gives no date that the server has yet to choose.
func (h heldClaim) deadline(blocker Blocker) time.Time {
	switch {
	case blocker == RunExists && !h.RunsGoBy.IsZero():
		return later(h.RunsGoBy.Add(h.length), h.Claim.Expires)
	case blocker == Unannounced && h.bySettings.Expires.After(h.Now):
		return h.bySettings.Expires
	case blocker == Unannounced && h.deadlineIsAhead(), blocker == CountingDown, blocker == "":
		return h.Claim.Expires
	default:
		return time.Time{}
	}
}

func (h heldClaim) cause(blocker Blocker) string {
	switch {
	case blocker == Mistyped:
		return h.record.Mistake.Problem
	case blocker == Wanted && len(h.review.Add) > 0:
		return "Workflow " + h.review.Add[0].Name
	case blocker == Wanted:
		return cmp.Or(h.review.By(), h.Busy())
	default:
		return ""
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
